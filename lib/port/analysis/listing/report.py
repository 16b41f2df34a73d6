"""The answers of `read`: a listing, the references to an address, or search hits."""

from collections.abc import Iterator
from typing import Literal, TypeVar

from port.analysis.listing import search, values
from port.analysis.listing.byte_source import ByteSource, views_agree
from port.analysis.listing.disassembly import LONGEST_LINE, Lister
from port.analysis.listing.model import DataValue, ListingLine, ReadReport
from port.analysis.listing.names import PlaceNames
from port.analysis.listing.referrers import references_to, referrers
from port.analysis.results.survey import Survey
from port.analysis.rom import Rom
from port.analysis.survey_report.findings import key_findings
from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.ranges import Range, without
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.rom.image import Program, View

Item = TypeVar("Item", ListingLine, DataValue)


def read_lines(
    rom: Rom,
    place: int | Range,
    *,
    forced: bool = False,
    count: int | None = None,
    view: View | None = None,
    surveyed: bool = True,
) -> Result[ReadReport]:
    span, room = _extent(rom.program, place, count and count * LONGEST_LINE)
    survey = rom.survey if surveyed else None
    source = ByteSource(rom.program, view or ("opcode" if forced else None), survey)
    lister = Lister(source, PlaceNames(rom, survey), survey)
    if forced and span.start & 1:
        raise ArgumentError(f"{hex_address(span.start)} is odd", "Code is at even addresses.")
    if forced:
        lines = lister.forced(span, room)
    elif survey:
        lines = lister.surveyed(survey, span)
    else:
        raise ArgumentError("a listing needs the survey", "Use --type code, or drop --no-survey.")
    lines, shown = _counted(lines, count)
    findings = list(key_findings(survey)) if survey else []
    if shown.start < span.start:
        message = f"it lies inside what starts at {hex_address(shown.start)}"
        remedy = "--type code decodes from exactly this address."
        findings.append(Finding("inside", "note", hex_address(span.start), message, remedy))
    chooser = "given" if forced else _chooser(rom.program, shown, view)
    reading = ReadReport(shown, "code" if forced else "listing", chooser, lines=lines)
    scope = f"{shown} as instructions" if forced else f"the listing of {shown}"
    return conclude(reading, findings, Coverage(scope), rom.inputs)


def read_values(
    rom: Rom,
    place: int | Range,
    type: str,
    *,
    count: int | None = None,
    view: View | None = None,
    surveyed: bool = True,
) -> Result[ReadReport]:
    """The survey is asked only to choose between views that differ."""
    size = values.SIZES[type]
    span, _ = _extent(rom.program, place, count and count * size)
    whole_items = isinstance(place, Range) or span.size < size
    if type not in values.RUNS and span.size % size and whole_items:
        raise ArgumentError(f"{span} does not hold a whole number of {type}", "Change the range.")
    chooser = _chooser(rom.program, span, view)
    if chooser == "survey" and not surveyed:
        raise ArgumentError(f"the two views of {span} differ", "Give --view, or drop --no-survey.")
    survey = rom.survey if chooser == "survey" else None
    lister = values.runs if type in values.RUNS else values.numbers
    items = lister(ByteSource(rom.program, view, survey), PlaceNames(rom, None), span, type)
    items, shown = _counted(items, count)
    findings = list(_view_findings(survey, span.start)) if survey else []
    if span.start & 1 and type not in values.RUNS and size > 1:
        message = "a 68000 cannot read a word or a long at an odd address"
        findings.append(Finding("odd", "warning", hex_address(span.start), message, ""))
    how = {
        "given": f"in the {view} view",
        "survey": "in the view that the survey says each is read in",
        "same": "which are the same in both views",
    }
    coverage = Coverage(f"the {type} items of {shown}, {how[chooser]}")
    return conclude(ReadReport(shown, type, chooser, values=items), findings, coverage, rom.inputs)


def read_references(rom: Rom, place: int | Range) -> Result[ReadReport]:
    span = place if isinstance(place, Range) else Range(place, place + 1)
    survey = rom.survey
    sure, doubts = references_to(survey, span)
    findings = list(key_findings(survey))
    if len(doubts):
        message = f"{len(doubts):,} of these may be numbers that only look like its address"
        remedy = "Settle each with the hint pointers or not_pointers."
        findings.append(Finding("doubts", "review", str(span), message, remedy))
    computed = "an index into a table, or an offset from a pointer, refers only to its base"
    gaps = [Gap("addresses that are computed", computed, needed=False)]
    if survey.unresolved:
        first, last = survey.starts.searchsorted((span.start, span.end))
        what = f"unresolved jumps ({len(survey.unresolved):,})"
        gaps.append(Gap(what, "their targets are not all known", needed=bool(last > first)))
    found = referrers(survey, PlaceNames(rom, survey), sure, doubts)
    reading = ReadReport(span, None, None, references=found)
    return conclude(reading, findings, Coverage(f"references to {span}", (), (*gaps,)), rom.inputs)


def read_hits(
    rom: Rom, place: int | Range | None, find: str, *, view: View | None, surveyed: bool = True
) -> Result[ReadReport]:
    """The survey is asked only to class what was found."""
    pattern, span = search.parse_pattern(find), rom.program.range
    if isinstance(place, int):
        span = Range(_extent(rom.program, place, None)[0].start, span.end)
    elif place is not None and not span.covers(span := place):
        raise _outside(rom.program, str(place))
    found, views = search.search(rom.program, pattern, span, view)
    survey = rom.survey if surveyed and len(found) else None
    hits = search.hits(found, views, len(pattern.value), PlaceNames(rom, survey), survey)
    where = f"the {view} view" if view else "both views"
    coverage = Coverage(f"the search of {span} in {where} for {find.strip()[:80]}")
    findings = key_findings(survey) if survey else ()
    return conclude(
        ReadReport(span, None, view and "given", hits=hits), findings, coverage, rom.inputs
    )


def _extent(program: Program, place: int | Range, most: int | None) -> tuple[Range, Range]:
    """What to read, and the unbroken piece of ROM that it lies in."""
    span = place if isinstance(place, Range) else Range(place, place + 1)
    if not span.size:
        raise ArgumentError(f"the range {span} is empty", "Its end is not part of it.")
    room = next((r for r in without([program.range], program.holes) if r.covers(span)), None)
    if room is None:
        raise _outside(program, str(span) if span is place else hex_address(span.start))
    end = span.end if span is place else room.end
    return Range(span.start, min(end, span.start + most) if most else end), room


def _outside(program: Program, place: str) -> ArgumentError:
    spans = ", ".join(map(str, without([program.range], program.holes)))
    return ArgumentError(
        f"{place} lies outside the program",
        f"It spans {spans}. RAM and hardware have only --references.",
    )


def _chooser(
    program: Program, span: Range, view: View | None
) -> Literal["given", "survey", "same"]:
    return "given" if view else "same" if views_agree(program, span) else "survey"


def _counted(items: Listing[Item], count: int | None) -> tuple[Listing[Item], Range]:
    """The first `count` items, and the range that they cover."""
    items = Listing(min(len(items), count or len(items)), items.__getitem__)
    last = items[-1]
    return items, Range(items[0].address, last.address + len(last.bytes_))


def _view_findings(survey: Survey, address: int) -> Iterator[Finding]:
    yield from key_findings(survey)
    offset = address - survey.program.base
    if not (survey.code[offset] or survey.data[offset]):
        message = "nothing is known to read this byte, so its view is a guess"
        remedy = "Give --view data, or --view opcode if it is read pc-relative."
        yield Finding("view_guessed", "review", hex_address(address), message, remedy)
