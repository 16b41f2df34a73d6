"""Report findings about one fighter, each with the line of config that would settle it."""

from port.core.address import hex_address
from port.core.result import Finding, Severity
from port.plan.draft import Draft
from port.plan.model import unused_line
from port.plan.newcomer import Newcomer


class Reporter:
    def __init__(self, draft: Draft, newcomer: Newcomer) -> None:
        self._draft, self._newcomer, self.key = draft, newcomer, newcomer.key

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
        sites: tuple[int, ...] = (),
    ) -> None:
        """The place is the donor's address `at`, or else a `line` of the entry."""
        place = self.key if at is None else f"{self.key}, donor {hex_address(at)}"
        place = f"{self.key}.{line}" if line else place
        remedy = remedy and f"{remedy[0].upper()}{remedy[1:]}."
        self._draft.report(Finding(code, severity, place, f"{message}.", remedy, sites))

    def ask(
        self, code: str, severity: Severity, at: int, message: str, advice: str, line: str = ""
    ) -> None:
        """As `say`, for what a porter may look at and leave."""
        if self._draft.accepts.take(self._newcomer, code, at):
            self.say(code, "note", at, f"Accepted: {message}", "", line)
        else:
            accept = self.add(f'"{code}@{hex_address(at)}" to accept = [...]')
            self.say(
                code, severity, at, message, f"{advice}. If it is right as it is: {accept}", line
            )

    def unused(self, key: str, item: str, why: str) -> None:
        self._draft.report(unused_line(self.key, key, item, why))
