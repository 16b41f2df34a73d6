"""Findings about one fighter, each with the line of config that would settle it."""

from collections.abc import Iterable

import attrs

from port.core.address import hex_address, parse_address
from port.core.result import Finding, Severity
from port.plan.draft import Draft
from port.plan.fighter.newcomer import Newcomer


class Voice:
    def __init__(self, draft: Draft, newcomer: Newcomer) -> None:
        self._draft, self.key = draft, newcomer.key
        self._accepted = {
            (code, parse_address(place, newcomer.donor.labels) if place else None)
            for code, _, place in (item.partition("@") for item in newcomer.entry.accept)
        }
        self._used: set[tuple[str, int | None]] = set()

    def add(self, *lines: str) -> str:
        """Ways to settle something, as a clause."""
        return f"under [{self.key}], add {', or '.join(lines)}"

    def say(self, code: str, severity: Severity, at: int | None, message: str, remedy: str) -> None:
        place = self.key if at is None else f"{self.key}, donor {hex_address(at)}"
        remedy = remedy and f"{remedy[0].upper()}{remedy[1:]}."
        self._draft.report(Finding(code, severity, place, f"{message}.", remedy))

    def ask(self, code: str, severity: Severity, at: int, message: str, advice: str) -> None:
        """As `say`, for what a porter may look at and leave. A blocker needs its address."""
        if self._takes({(code, at)} if severity == "blocker" else {(code, at), (code, None)}):
            self.say(code, "note", at, f"Accepted: {message}", "")
        else:
            line = self.add(f'"{code}@{hex_address(at)}" to accept = [...]')
            self.say(code, severity, at, message, f"{advice}. If it is right as it is: {line}")

    def accepting(self, findings: Iterable[Finding]) -> list[Finding]:
        """`findings`, with the reviews that `accept` names turned into notes."""
        return [
            attrs.evolve(f, severity="note", message=f"Accepted: {f.message}", next="")
            if f.severity == "review" and self._takes(self._naming(f))
            else f
            for f in findings
        ]

    def unused(self, key: str, item: str, why: str) -> None:
        self.say("setting_unused", "warning", None, f"In {key}, {item} {why}", "check or drop it")

    def finish(self) -> None:
        for code, at in sorted(self._accepted - self._used, key=str):
            item = code if at is None else f"{code}@{hex_address(at)}"
            self.unused("accept", item, "names nothing that can be accepted so")

    def _naming(self, finding: Finding) -> set[tuple[str, int | None]]:
        if finding.place.startswith("fighters.") and not self._is_mine(finding.place):
            return set()
        return {
            (code, at)
            for code, at in self._accepted
            if code == finding.code and (at is None or hex_address(at) in finding.place)
        }

    def _is_mine(self, place: str) -> bool:
        return place.startswith(self.key) and place[len(self.key) :][:1] in ("", ".", ",", " ", ":")

    def _takes(self, wanted: set[tuple[str, int | None]]) -> bool:
        self._used |= (found := wanted & self._accepted)
        return bool(found)
