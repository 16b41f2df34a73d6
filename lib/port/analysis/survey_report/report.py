"""The survey as an answer: counts, lists, and for a range what enters and leaves it."""

from typing import cast

import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.range_edges import byte_counts, cut_by
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind, Xrefs
from port.analysis.rom import Rom
from port.analysis.survey_report import findings, items
from port.analysis.survey_report.evidence_chain import why as explain
from port.analysis.survey_report.items import Found, ReferenceItem, ReferenceKind, SurveyReport
from port.core import masks
from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.masks import Ints
from port.core.ranges import Range
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.m68k.decode import decode
from port.m68k.text import text


def survey_report(
    rom: Rom, *, within: Range | None = None, why: int | None = None
) -> Result[SurveyReport]:
    whole = rom.program.range
    span = within or whole
    if not whole.covers(span):
        raise ArgumentError(f"the range {span} is not all in the program", f"It spans {whole}.")
    if why is not None and why not in whole:
        raise ArgumentError(f"{hex_address(why)} is not in the program", f"It spans {whole}.")
    survey = rom.survey
    report = _report(survey, span, {address: name for name, address in rom.labels.items()}, why)
    found = [*findings.key_findings(survey), *findings.open_findings(survey, report)]
    for edge in (span.start, span.end) if within else ():
        if cut := cut_by(survey, edge):
            message = f"the range's edge cuts the {cut[0]} at {cut[1]}"
            found.append(Finding("cut", "warning", hex_address(edge), message, "Widen the range."))
    unknown = Gap(
        f"{report.unknown_bytes:,} bytes",
        "they are not code, and no instruction is known to read them",
        needed=within is not None,
    )
    coverage = Coverage(
        f"the code and references of {span}",
        (
            f"{report.reached:,} instructions reached from an entry point",
            f"{report.inferred:,} instructions inferred from how they read",
        ),
        (unknown,) if report.unknown_bytes else (),
    )
    return conclude(report, found, coverage, rom.inputs)


def reference_items(survey: Survey, refs: Xrefs, *more: ReferenceItem) -> Listing[ReferenceItem]:
    def make(row: int) -> ReferenceItem:
        if row >= len(refs):
            return more[row - len(refs)]
        source, rule = refs.source.item(row), Rule(refs.rule.item(row))
        return ReferenceItem(
            source,
            refs.target.item(row),
            cast(ReferenceKind, Kind(refs.kind.item(row)).name.lower()),
            "opcode" if refs.view.item(row) else "data",
            survey.evidence(rule, source),
            rule.name.lower(),
        )

    return Listing(len(refs) + len(more), make)


def _report(survey: Survey, span: Range, labels: dict[int, str], why: int | None) -> SurveyReport:
    program, starts = survey.program, survey.starts

    def found(index: int) -> Found:
        return "inferred" if survey.inferred[index] else "reached"

    def spelled(address: int) -> str:
        instruction = decode(program.opcodes, address, program.base)
        return text(instruction, labels) if instruction else ""

    def within(addresses: Ints) -> Ints:
        return np.flatnonzero(masks.inside(addresses, [span]))

    def instruction(n: int) -> items.InstructionItem:
        at = starts.item(index := chosen.item(n))
        return items.InstructionItem(at, survey.lengths.item(index), found(index), spelled(at))

    def block(n: int) -> items.BlockItem:
        head, tail = heads[chosen_blocks[n]], tails[chosen_blocks[n]]
        end = int(starts[tail] + survey.lengths[tail])
        return items.BlockItem(int(starts[head]), end, found(head))

    def function(n: int) -> items.FunctionItem:
        at = int(functions[n])
        callers = int(np.searchsorted(called, at, side="right") - np.searchsorted(called, at))
        return items.FunctionItem(at, labels.get(at), callers, found(int(starts.searchsorted(at))))

    chosen = within(starts)
    heads, tails = graph_of(survey).blocks()
    chosen_blocks, functions = within(starts[heads]), survey.functions[within(survey.functions)]
    refs = survey.references.where(survey.references.kind != Kind.ANCHOR)
    called = np.sort(refs.target[refs.kind == Kind.CALL])
    from_here, to_here = masks.inside(refs.source, [span]), masks.inside(refs.target, [span])
    leaving = refs.where(from_here & ~to_here)
    doubts = survey.unproven.where(within(survey.unproven.source))
    unresolved = [at for at in survey.unresolved if at in span]
    runs_in, runs_out = (_falls_through(survey, edge) for edge in (span.start, span.end))

    def elsewhere(some: Xrefs) -> bool:
        in_program = masks.inside(some.target, [program.range])
        return bool((in_program & ~masks.inside(some.target, [span])).any())

    counts = byte_counts(survey, span)
    # Bytes of unknown format may hold offsets, or code that was missed.
    contained: bool | None = None if unresolved or elsewhere(doubts) or counts[2] else True
    if (
        elsewhere(leaving.where(leaving.proven))
        or runs_out
        or any(cut_by(survey, e) for e in (span.start, span.end))
    ):
        contained = False
    inferred = int(survey.inferred[chosen].sum())
    return SurveyReport(
        span,
        *counts,
        reached=len(chosen) - inferred,
        inferred=inferred,
        self_contained=contained,
        why=() if why is None else explain(survey, why),
        instructions=Listing(len(chosen), instruction),
        references=reference_items(survey, refs.where(from_here & refs.proven)),
        blocks=Listing(len(chosen_blocks), block),
        functions=Listing(len(functions), function),
        jump_tables=Listing.of(t for t in survey.jump_tables if t.site in span or t.table in span),
        tables=Listing.of(t for t in survey.data_tables if t.reader in span or t.address in span),
        unresolved=Listing(
            len(unresolved),
            lambda n: items.UnresolvedItem(
                unresolved[n], spelled(unresolved[n]), survey.handlers.get(unresolved[n], ())
            ),
        ),
        doubts=reference_items(survey, doubts),
        stops=Listing.of(stop for stop in survey.stops if span.start <= stop.at <= span.end),
        entering=reference_items(survey, refs.where(~from_here & to_here), *runs_in),
        leaving=reference_items(survey, leaving, *runs_out),
    )


def _falls_through(survey: Survey, edge: int) -> tuple[ReferenceItem, ...]:
    if (source := graph_of(survey).runs_into(edge)) is None:
        return ()
    return (ReferenceItem(source, edge, "falls_through", "opcode", "measured", "flow"),)
