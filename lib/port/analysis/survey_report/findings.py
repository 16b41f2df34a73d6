"""The survey's findings: a wrong key, unresolved jumps, doubts and paths that stop."""

from collections.abc import Iterator, Sequence

from port.analysis.results.survey import Survey
from port.analysis.survey_report.items import SurveyReport
from port.boards.cps2.reset import RESET_VECTOR, WRONG_KEY
from port.core.address import BUS_MASK, hex_address
from port.core.result import Finding, Severity
from port.core.words import counted

_FEW = 200  # instructions: less than any game has


def key_findings(survey: Survey) -> Iterator[Finding]:
    """Under a wrong key the reset vector and all the code decrypt to noise."""
    program = survey.program
    # A board with entries of its own starts in its BIOS.
    if program.entries or not program.has_vectors or not program.holds(program.base, 8):
        return
    reset = program.number(program.base + 4, 4, "opcode")
    if reset & BUS_MASK in survey.functions:
        return
    encrypted = program.limit is not None
    below = survey.starts < (program.limit or program.range.end)
    if below.sum() >= _FEW:
        message = f"the reset vector reads {reset:#010x}, which is not code"
        yield Finding("bad_reset_vector", "review", RESET_VECTOR, message, "Check the first file.")
        return
    plain = encrypted and program.holds(program.number(program.base + 4, 4, "data"))
    yield Finding(
        WRONG_KEY,
        "blocker",
        RESET_VECTOR,
        f"the reset vector reads {reset:#010x} and almost nothing reads as code",
        "The stored reset vector is plain: this set is already decrypted and needs the dead key."
        if plain
        else "Use the key of exactly this set and revision."
        if encrypted
        else "If the program is encrypted, it needs its own key. If not, check its byte order.",
    )


def open_findings(survey: Survey, report: SurveyReport) -> Iterator[Finding]:
    odd = [at for at in survey.odd_accesses if at in report.range]
    yield from _if_any(
        "unresolved_jump", "review", [item.address for item in report.unresolved[:1]],
        counted(len(report.unresolved), "jump or call goes", "jumps or calls go")
        + " through a register to targets not all known",
        "See --list unresolved. Give code that they reach with --entry, or as a hint.",
    )  # fmt: skip
    yield from _if_any(
        "pointer_or_number", "review", [item.from_ for item in report.doubts[:1]],
        f"{counted(len(report.doubts), 'value')} could be an address or a number",
        "See --list doubts. Settle each with the hint pointers or not_pointers.",
    )  # fmt: skip
    yield from _if_any(
        "path_stops", "review", [stop.at for stop in report.stops[:1]],
        counted(len(report.stops), "path runs", "paths run") + " into something that is not code",
        "See --list stops, and --why for each. A wrong entry or table length is the usual cause.",
    )  # fmt: skip
    yield from _if_any(
        "odd_address", "warning", odd,
        counted(len(odd), "instruction uses", "instructions use") + " an odd address for a word",
        "If one ever runs, the 68000 raises an address error.",
    )  # fmt: skip
    if not report.instructions and report.range == survey.program.range:
        message = "no code was found"
        yield Finding("no_code", "review", str(report.range), message, "Give an --entry.")


def _if_any(
    code: str, severity: Severity, places: Sequence[int], message: str, then: str
) -> Iterator[Finding]:
    if places:
        yield Finding(code, severity, hex_address(places[0]), message, then)
