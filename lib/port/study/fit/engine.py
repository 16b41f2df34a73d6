"""The host's side of all that a fighter asks of the donor's engine."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

import attrs

from port.analysis.match.model import FieldTwin
from port.analysis.match.run import EngineMatch
from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.result import Finding
from port.core.words import counted, some
from port.fighters.footprint.model import Footprint, Need
from port.study.fit.model import Change, Counterpart, EngineCounts

_MAP = "Compare the two, then give the twin with --map or in the port's `map`."


class Engine:
    """Only a `sure` twin is used unasked. A wrong one would fail silently in the host."""

    def __init__(self, match: EngineMatch, own: Footprint, given: Mapping[int, int]) -> None:
        self._match, self._own, self._given = match, own, given
        self.twins = [
            *(self._counterpart(need, "routine") for need in own.routines),
            *(self._counterpart(need, "table") for need in own.tables),
            *(self._counterpart(need, "variable") for need in own.variables),
        ]
        self._fields = [
            pair for use in own.fields for pair in field_twins(match, use.offset, use.sites)
        ]
        self.changes = [*self._field_changes(), *self._differences()]

    @property
    def mapping(self) -> dict[int, int]:
        derived = (twin for twin in self.twins if twin.source == "derived")
        return {**{t.donor: t.host for t in derived if t.host is not None}, **self._given}

    def _counterpart(
        self, need: Need, kind: Literal["routine", "table", "variable"]
    ) -> Counterpart:
        what, references = (need.address, kind, need.label), len(need.sites)
        if need.address in self._given:
            return Counterpart(*what, self._given[need.address], "given", None, references)
        twin = self._match.twin(need.address)
        source: Literal["derived", "candidate", "none"] = "candidate"
        if twin.host is None or twin.confidence == "sure":
            source = "none" if twin.host is None else "derived"
        rivals = tuple(rival.host for rival in twin.rivals)
        return Counterpart(*what, twin.host, source, twin.confidence, references, rivals)

    def _field_changes(self) -> Iterator[Change]:
        for site, twin in self._fields:
            if twin.host != twin.donor or twin.confidence != "sure":
                there = None if twin.host is None else _offset(twin.host)
                yield Change("field", site, None, _offset(twin.donor), there, twin.confidence)

    def _differences(self) -> Iterator[Change]:
        """In the routines that the fighter calls, where the match's own twin is the one used."""
        found = dict.fromkeys(
            difference
            for twin in self.twins
            if twin.kind == "routine" and twin.source in ("given", "derived")
            if twin.host == self._match.twin(twin.donor).host
            for difference in self._match.differences_in(twin.donor)
        )
        for d in found:
            yield Change(d.kind, d.donor, d.routine, d.in_donor, d.in_host, d.confidence)

    def _shifted(self) -> list[FieldTwin]:
        return [t for _, t in self._fields if t.settled not in (None, t.donor)]

    def _unsettled(self) -> dict[int, tuple[int, FieldTwin]]:
        unsure = ((site, twin) for site, twin in self._fields if twin.confidence != "sure")
        return {twin.donor: (site, twin) for site, twin in unsure}

    @property
    def counts(self) -> EngineCounts:
        sources = [twin.source for twin in self.twins]
        return EngineCounts(
            needed=len(sources),
            given=sources.count("given"),
            derived=sources.count("derived"),
            fields=len(self._own.fields),
            fields_shifted=len({twin.donor for twin in self._shifted()}),
            fields_unsettled=len(self._unsettled()),
            shifted_operands=len(self._shifted()),
            routines_differing=len({change.routine for change in self.changes} - {None}),
        )

    def findings(self) -> Iterator[Finding]:
        for twin in self.twins:
            what = f"The donor's {twin.kind} {twin.label or hex_address(twin.donor)}"
            place = f"donor {hex_address(twin.donor)}"
            if twin.source == "none":
                step = "Give its twin with --map, or move it with the fighter."
                yield Finding("twin_missing", "blocker", place, f"{what} has no twin.", step)
            elif twin.source == "candidate" and twin.host is not None:
                rivals = some([hex_address(rival) for rival in twin.rivals], 3)
                message = f"{what} may be the host's {hex_address(twin.host)} ({twin.confidence})"
                message += f", or {rivals}" * bool(rivals)
                yield Finding("twin_unsure", "blocker", place, f"{message}.", _MAP)
        yield from self._field_findings()
        differing = defaultdict(list)
        for change in self.changes:
            if change.routine is not None:
                differing[change.routine].append(change)
        for routine, (first, *more) in differing.items():
            yield Finding(
                "twin_differs",
                "review",
                f"donor {hex_address(routine)}",
                f"the fighter calls this routine, which has `{first.in_donor}` where the host's "
                f"has `{first.in_host}`{f', and {len(more)} more' * bool(more)}",
                "If the fighter needs the donor's behaviour, give it a copy. See the list changes.",
            )

    def _field_findings(self) -> Iterator[Finding]:
        if shifted := self._shifted():
            moves = dict.fromkeys(f"{_offset(t.donor)} to {_offset(t.host or 0)}" for t in shifted)
            yield Finding(
                "fields_shift",
                "warning",
                "the fighter's code",
                f"The host keeps fields elsewhere, for {counted(len(shifted), 'operand')}: "
                f"{some(list(moves), 4)}.",
                "Rewrite each; the list changes has them. They are not among the sites.",
            )
        for offset, (site, twin) in self._unsettled().items():
            guess = f"may be the host's {_offset(twin.host or 0)} ({twin.confidence})"
            yield Finding(
                "field_unsure",
                "review",
                f"donor {hex_address(site)}",
                f"field {_offset(offset)} {'has no known twin' if twin.host is None else guess}",
                "Read how the host uses it. A field that it lacks needs a free offset.",
            )


def field_twins(
    match: EngineMatch, offset: int, sites: Iterable[int]
) -> Iterator[tuple[int, FieldTwin]]:
    """The whole engine's verdict holds for a fighter's operand only if they mean one struct."""
    anywhere = match.field(offset)
    return ((site, _field(match, anywhere, site)) for site in sites)


def _field(match: EngineMatch, anywhere: FieldTwin, site: int) -> FieldTwin:
    offset = anywhere.donor
    if anywhere.confidence == "sure" and anywhere.host == offset == 0:
        return anywhere  # any pointer is read this way, and there is nothing to rewrite
    try:
        here = match.field(offset, at=site)
    except ArgumentError:  # the match takes it for no field, so its struct is unknown
        settled = anywhere.settled is not None
        return attrs.evolve(anywhere, confidence="ambiguous") if settled else anywhere
    agreed = anywhere.confidence == "sure" and anywhere.host == here.host
    return anywhere if agreed and match.same_struct(offset, site) else here


def _offset(offset: int) -> str:
    return f"{offset:+#05x}"
