"""A study applied to a host: the fighter's blocks laid out and linked, and each site listed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

import attrs

from port.analysis.rom import Rom
from port.core.result import Listing
from port.relocate.layout import BlockLayout
from port.relocate.linker import LinkedBlocks
from port.relocate.rebase.model import (
    BLOCKERS,
    Addition,
    RebasePlan,
    RebaseSite,
    Stretch,
    Unmapped,
    Why,
)
from port.relocate.relocation import Relocation
from port.study.fighter.model import FighterStudy

_WHYS: dict[str, Why] = {why: why for why in get_args(Why)}


@attrs.frozen
class Relocated:
    donor: Rom
    study: FighterStudy
    twins: Mapping[int, int]  # the host's place for what stays behind
    layout: BlockLayout
    linked: LinkedBlocks | None  # None if the host has no room

    def rebase_plan(self) -> RebasePlan | None:
        """As `rebase` and `measure` list it, for a config that settles nothing but twins."""
        if (linked := self.linked) is None:
            return None
        sites = [*map(self._with_evidence, linked.sites()), *self._open_sites()]
        sites += self._remarks(linked)
        sites.sort(key=lambda site: site.address)
        rewrites = sum(site.action == "rewrite" for site in sites)
        chunks = list(linked.chunks())
        landed = [move.destination for move in linked.moves]
        veneers = (c for c in chunks if not any(c.address in span for span in landed))
        return RebasePlan(
            moves=linked.moves,
            rewrites=rewrites,
            reviews=len(sites) - rewrites,
            blockers=sum(site.why in BLOCKERS for site in sites),
            sites=Listing.of(sites),
            unmapped=Listing.of(self._unmapped(sites)),
            views=Listing.of(Stretch(c.address, c.address + len(c.data), c.view) for c in chunks),
            witnessed=Listing.of(()),
            repairs=Listing.of(()),
            additions=Listing.of(Addition(chunk.address, chunk.data, None) for chunk in veneers),
            to_host=True,
        )

    def _open_sites(self) -> Iterator[RebaseSite]:
        """What the linker was not given: references with no twin, and values in doubt."""
        study, copy = self.study, self.layout.copy
        for link in study.links:
            leaves = copy.block_at(link.target) is None
            if leaves and not link.doubt and link.target not in self.twins:
                yield self._with_evidence(self._site(link, "unmapped"))
        doubted = {link.operand: link for link in study.links if link.doubt}
        for at in (at for group in study.unsure for at in group.operands):
            link = doubted.get(at) or Relocation(
                at, at, 4, "long", int.from_bytes(copy.get(at + 1, 3))
            )
            yield attrs.evolve(self._site(link, "pointer_or_number"), evidence="inferred")

    def _site(self, link: Relocation, why: Why) -> RebaseSite:
        at, copy = link.operand, self.layout.copy
        old, view = copy.get(at, link.width), copy.view(at)
        site = RebaseSite.remark(at, why, link.target, inside=True, old=old, view=view)
        return attrs.evolve(site, source=link.source)

    def _remarks(self, linked: LinkedBlocks) -> Iterator[RebaseSite]:
        copy = self.layout.copy
        for doubt in self.study.doubts:
            if why := _WHYS.get(doubt.code):
                inside = copy.block_at(doubt.at) is not None
                yield RebaseSite.remark(doubt.at, why, doubt.at, inside=inside)
        for row in self.study.rows_into_blocks:
            yield attrs.evolve(row, new_target=linked.place(row.target))

    def _with_evidence(self, site: RebaseSite) -> RebaseSite:
        evidence = self.study.evidence.get(site.address)
        return attrs.evolve(site, evidence=evidence) if evidence else site

    def _unmapped(self, sites: Sequence[RebaseSite]) -> Iterator[Unmapped]:
        labels = {need.address: need.label for need in self.study.needs}
        counts = Counter(site.target for site in sites if site.why == "unmapped")
        counts.update(at for at in self.study.row_targets.values() if at not in self.twins)
        for at, count in sorted(counts.items()):
            in_rom = self.donor.program.holds(at)
            yield Unmapped(at, "program" if in_rom else "ram", labels.get(at), count)
