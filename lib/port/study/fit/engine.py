"""Summarise what a fighter needs of the engine: its twins, and what differs in the host."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Literal

from port.core.result import Finding
from port.core.words import counted, some
from port.study.fighter.model import FighterStudy
from port.study.fit.model import Counterpart, EngineChange, EngineCounts


class EngineNeeds:
    def __init__(self, study: FighterStudy, given: Mapping[int, int]) -> None:
        self._study = study
        self.twins = list(_counterparts(study, given))
        sure = (site for site in study.fields if site.confidence == "sure")
        self._shifted = [site for site in sure if site.host not in (None, site.offset)]
        self.changes = [*self._field_changes(), *self._differences()]

    def _field_changes(self) -> Iterator[EngineChange]:
        for site in self._study.fields:
            if site.host != site.offset or site.confidence != "sure":
                there = None if site.host is None else _offset(site.host)
                yield EngineChange(
                    "field", site.at, None, _offset(site.offset), there, site.confidence
                )

    def _differences(self) -> Iterator[EngineChange]:
        """In the routines that the fighter calls, where the match's own twin is the one used."""
        used = {(t.donor, t.host) for t in self.twins if t.source in ("given", "derived")}
        needs = (need for need in self._study.needs if (need.address, need.host) in used)
        found = dict.fromkeys(place for need in needs for place in need.places)
        for d in found:
            yield EngineChange(d.kind, d.donor, d.routine, d.in_donor, d.in_host, d.confidence)

    @property
    def counts(self) -> EngineCounts:
        sources, fields = [twin.source for twin in self.twins], self._study.fields
        return EngineCounts(
            needed=len(sources),
            given=sources.count("given"),
            derived=sources.count("derived"),
            fields=len({site.offset for site in fields}),
            fields_shifted=len({site.offset for site in self._shifted}),
            fields_unsettled=len({site.offset for site in fields if site.confidence != "sure"}),
            shifted_operands=len(self._shifted),
            routines_differing=len({change.routine for change in self.changes} - {None}),
        )

    def findings(self) -> Iterator[Finding]:
        if shifted := self._shifted:
            moves = dict.fromkeys(f"{_offset(s.offset)} to {_offset(s.host or 0)}" for s in shifted)
            yield Finding(
                "fields_shift",
                "warning",
                "the fighter's code",
                f"The host keeps fields elsewhere, for {counted(len(shifted), 'operand')}: "
                f"{some(list(moves), 4)}.",
                "A build rewrites them. They are in the list changes, and not among the sites.",
            )


def _counterparts(study: FighterStudy, given: Mapping[int, int]) -> Iterator[Counterpart]:
    uses = Counter(link.target for link in study.links if not link.doubt)
    uses.update(study.row_targets.values())
    for need in study.needs:
        if need.kind == "hardware" or not (references := uses[need.address]):
            continue
        what = need.address, need.kind, need.label
        if need.address in given:
            yield Counterpart(*what, given[need.address], "given", None, references)
            continue
        source: Literal["derived", "candidate", "none"] = "none"
        if need.host is not None:
            source = "derived" if need.confidence == "sure" else "candidate"
        yield Counterpart(*what, need.host, source, need.confidence, references, need.rivals)


def _offset(offset: int) -> str:
    return f"{offset:+#05x}"
