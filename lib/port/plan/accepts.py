"""Apply a config's `accept` lines to findings. Nothing else reads them."""

import json
import re
import zlib
from collections.abc import Sequence

import attrs

from port.core.address import hex_address
from port.core.result import Finding
from port.plan.model import unused_line
from port.plan.newcomer import Newcomer

_ADDRESS = re.compile(r"0x[0-9a-f]{6}\b")
_FIGHTER = re.compile(r"fighters\.[^.,: ]+")
_OFFERS_A_LINE = re.compile(r"\S = [\"\[{]")


class Accepts:
    """A fighter's line names a finding by code and address. One at the top names a review by code
    and place."""

    def __init__(self, top: Sequence[str]) -> None:
        self._top = top
        # By a fighter's key: each code and address, and whether it has named a finding.
        self._fighters: dict[str, dict[tuple[str, int | None], bool]] = {}
        self._planned: list[str] = []
        self.unchecked: set[str] = set()  # codes whose checks have not run

    def take(self, newcomer: Newcomer, code: str, at: int) -> bool:
        """Does the fighter's entry accept this finding?"""
        lines = self._lines(newcomer)
        if (code, at) in lines:
            lines[code, at] = True
        return (code, at) in lines

    def planned(self, newcomer: Newcomer) -> None:
        """Every step has seen this fighter, so a line that names no finding is unused."""
        self._lines(newcomer)
        self._planned.append(newcomer.key)

    def settle(self, findings: Sequence[Finding]) -> list[Finding]:
        """With accepted reviews as notes, a line on offer in the rest, and the unused lines."""
        named = {_item(finding) for finding in findings if finding.severity == "review"}
        settled = [self._review(f) if f.severity == "review" else f for f in findings]
        settled += (line for key in self._planned for line in self._unused(key))
        idle = (item for item in self._top if item not in named)
        return [*settled, *(unused_line("accept", "accept", i, "names no review") for i in idle)]

    def _lines(self, newcomer: Newcomer) -> dict[tuple[str, int | None], bool]:
        if newcomer.key not in self._fighters:
            items = (item.partition("@") for item in newcomer.entry.accept)
            lines = ((code, newcomer.site(place)) for code, _, place in items)
            self._fighters[newcomer.key] = dict.fromkeys(lines, False)
        return self._fighters[newcomer.key]

    def _review(self, review: Finding) -> Finding:
        if self._take_by_place(review) or _item(review) in self._top:
            return accepted(review)
        if _OFFERS_A_LINE.search(review.next):
            return review
        item = json.dumps(_item(review), ensure_ascii=False)  # a TOML string too
        offer = f"If it is right as it is: at the top of the config, add {item} to accept = [...]."
        return attrs.evolve(review, next=f"{review.next} {offer}".lstrip())

    def _take_by_place(self, review: Finding) -> bool:
        """Any fighter's entry may accept a review whose place names no fighter."""
        about = _FIGHTER.match(review.place)
        named = [(review.code, int(at, 16)) for at in _ADDRESS.findall(review.place)]
        found = False
        for key, lines in self._fighters.items():
            for line in named if about is None or about[0] == key else ():
                if line in lines:
                    lines[line] = found = True
        return found

    def _unused(self, key: str) -> list[Finding]:
        found = []
        for (code, at), used in sorted(self._fighters[key].items(), key=str):
            if at is None:
                why = "accepts nothing without a place. Each finding offers its own CODE@ADDRESS"
                found.append(unused_line(key, "accept", code, why))
            elif not used and code not in self.unchecked:
                item = f"{code}@{hex_address(at)}"
                found.append(unused_line(key, "accept", item, "names no finding"))
        return found


def accepted(finding: Finding) -> Finding:
    return attrs.evolve(finding, severity="note", message=f"Accepted: {finding.message}", next="")


def _item(finding: Finding) -> str:
    """The line at the top of the config. Sites within one place differ only in their message."""
    key = f"{finding.code}@{finding.place}"
    if _ADDRESS.search(finding.place):
        return key
    unplaced = _ADDRESS.sub("", finding.message)  # so that the line outlives a move
    return f"{key}#{zlib.crc32(unplaced.encode()) & 0xFFFFFF:06x}"
