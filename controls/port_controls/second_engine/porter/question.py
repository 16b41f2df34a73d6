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


class NotOffered(Exception):
    """The right line is not one that the finding offers, so the finding stays open."""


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

    @property
    def sites(self) -> list[int]:
        """Every address that the finding lists, also those that its message leaves out."""
        return list(self.finding.sites) or addresses_in(self.finding.message)

    def offered(self, table: str) -> list[tuple[str, str]]:
        """The key and value of each line `table."KEY" = "VALUE"` that the finding offers."""
        return re.findall(rf'\b{table}\."([^"]+)" = "([^"]+)"', self.finding.next)

    def needs(self, *words: str) -> None:
        """Raises `NotOffered` unless the finding's remedy has all of these."""
        if not all(word in self.finding.next for word in words):
            raise NotOffered

    def write(self, key: str, toml: str) -> None:
        self.needs(f"{key} = ")
        self.files.lines[key] = toml

    def set(self, table: str, key: str, value: str) -> None:
        self.needs(table, f'"{key}" = ')
        self.files.lines[f'{table}."{key}"'] = f'"{value}"'

    def add(self, key: str, value: str) -> None:
        self.needs(f"to {key} = [")
        self.files.lists[key].append(value)

    def accept(self) -> None:
        """Under the fighter or at the top of the config, as the finding says."""
        self.needs("to accept")
        at_top = "at the top of the config" in self.finding.next
        lines = self.files.accepted if at_top else self.files.lists["accept"]
        lines += re.findall(r'"(\w+@[^"]+)" to accept', self.finding.next)


# None if the truth gives no answer, so that the finding stays open.
Answer = Callable[[Question], Grade | None]


def as_it_is(q: Question) -> Grade:
    """The answer to a doubt that the truth does not share."""
    q.accept()
    return "false_alarm"
