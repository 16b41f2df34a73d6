"""A finding as the porter reads it, and how the truth grades it."""

import re
from collections.abc import Callable
from typing import Literal

from attrs import frozen

from port.core.result import Finding
from port_controls.second_engine.generator.truth import Truth
from port_controls.second_engine.pair import Pair
from port_controls.second_engine.porter.port_files import PortFiles

# `false_alarm`: the answer is "no change", or the finding's own guess. `misled`: it guessed wrong.
Grade = Literal["real", "false_alarm", "misled"]
_ADDRESS = re.compile(r"(?<![0-9a-z])0x([0-9a-f]{6})\b")


def addresses_in(text: str) -> list[int]:
    return [int(digits, 16) for digits in _ADDRESS.findall(text)]


def real_if(condition: object) -> Grade:
    return "real" if condition else "false_alarm"


@frozen
class Question:
    finding: Finding
    files: PortFiles

    @property
    def pair(self) -> Pair:
        return self.files.pair

    @property
    def donor(self) -> Truth:
        return self.pair.donor.truth

    @property
    def host(self) -> Truth:
        return self.pair.host.truth

    @property
    def at(self) -> int:
        return addresses_in(self.finding.place)[-1]

    def offered(self, table: str) -> list[tuple[str, str]]:
        """The key and value of each line `table."KEY" = "VALUE"` that the finding offers."""
        return re.findall(rf'\b{table}\."([^"]+)" = "([^"]+)"', self.finding.next)

    def set(self, table: str, key: str, value: str) -> None:
        self.files.lines[f'{table}."{key}"'] = f'"{value}"'

    def add(self, key: str, value: str) -> None:
        self.files.lists[key].append(value)

    def accept(self) -> bool:
        """False if the finding does not offer it."""
        offers = re.findall(r'"(\w+@[^"]+)" to accept', self.finding.next)
        for offer in offers:
            self.add("accept", offer)
        return bool(offers)


# None if the truth gives no answer, so that the finding stays open.
Answer = Callable[[Question], Grade | None]
