"""Findings about one fighter, each with the line of config that would settle it."""

from collections.abc import Iterable

import attrs

from port.core.address import hex_address
from port.core.result import Finding, Severity
from port.plan.draft import Draft
from port.plan.newcomer import Newcomer


def unused_line(fighter: str, key: str, item: str, why: str) -> Finding:
    return Finding(
        "setting_unused", "warning", fighter, f"In {key}, {item} {why}.", "Check or drop it."
    )


def accepted(finding: Finding) -> Finding:
    return attrs.evolve(finding, severity="note", message=f"Accepted: {finding.message}", next="")


class Voice:
    def __init__(self, draft: Draft, newcomer: Newcomer) -> None:
        self._draft, self.key = draft, newcomer.key
        self._accepted = {
            (code, newcomer.site(place))
            for code, _, place in (item.partition("@") for item in newcomer.entry.accept)
        }
        self._used = newcomer.used

    def add(self, *lines: str) -> str:
        """Ways to settle something, as a clause."""
        return f"under [{self.key}], add {', or '.join(lines)}"

    def say(
        self,
        code: str,
        severity: Severity,
        at: int | None,
        message: str,
        remedy: str,
        line: str = "",
    ) -> None:
        """The place is the donor's address `at`, or else a `line` of the entry."""
        place = self.key if at is None else f"{self.key}, donor {hex_address(at)}"
        place = f"{self.key}.{line}" if line else place
        remedy = remedy and f"{remedy[0].upper()}{remedy[1:]}."
        self._draft.report(Finding(code, severity, place, f"{message}.", remedy))

    def ask(
        self, code: str, severity: Severity, at: int, message: str, advice: str, line: str = ""
    ) -> None:
        """As `say`, for what a porter may look at and leave."""
        if self._takes({(code, at)}):
            self.say(code, "note", at, f"Accepted: {message}", "", line)
        else:
            accept = self.add(f'"{code}@{hex_address(at)}" to accept = [...]')
            self.say(
                code, severity, at, message, f"{advice}. If it is right as it is: {accept}", line
            )

    def accepting(self, findings: Iterable[Finding]) -> list[Finding]:
        """`findings`, with the reviews that `accept` names turned into notes."""
        return [
            accepted(f) if f.severity == "review" and self._takes(self._naming(f)) else f
            for f in findings
        ]

    def unused(self, key: str, item: str, why: str) -> None:
        self._draft.report(unused_line(self.key, key, item, why))

    def finish(self) -> None:
        left = (each for each in self._accepted if ("accept", *each) not in self._used)
        for code, at in sorted(left, key=str):
            if at is None:
                why = "accepts nothing without a place. Each finding offers its own CODE@ADDRESS"
                self.unused("accept", code, why)
            else:
                self.unused("accept", f"{code}@{hex_address(at)}", "names no finding")

    def _naming(self, finding: Finding) -> set[tuple[str, int | None]]:
        if finding.place.startswith("fighters.") and not self._is_mine(finding.place):
            return set()
        return {
            (code, at)
            for code, at in self._accepted
            if code == finding.code and at is not None and hex_address(at) in finding.place
        }

    def _is_mine(self, place: str) -> bool:
        return place.startswith(self.key) and place[len(self.key) :][:1] in ("", ".", ",", " ", ":")

    def _takes(self, wanted: set[tuple[str, int | None]]) -> bool:
        found = wanted & self._accepted
        self._used.update(("accept", *each) for each in found)
        return bool(found)
