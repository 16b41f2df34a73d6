"""Find the relocations in a fighter's blocks, and what is in doubt at their edges."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal

import attrs
import numpy as np

from port.analysis.padding import not_blank
from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Xref
from port.analysis.rom import Rom
from port.analysis.xrefs.groups import grouped
from port.core import masks
from port.core.address import BUS_MASK, hex_address
from port.core.ranges import Range
from port.core.result import Evidence
from port.fighters.dataflow import layouts_of
from port.fighters.discovery.run import id_tables
from port.fighters.ownership import Material, Ownership
from port.games.layout import extent
from port.games.records import CODE
from port.relocate.rebase import bases, views
from port.relocate.rebase.address_map import Moves
from port.relocate.rebase.edges import edge_sites
from port.relocate.rebase.model import Move, RebaseSite
from port.relocate.rebase.plan import global_bases
from port.relocate.rebase.sites import candidates
from port.relocate.relocation import Relocation
from port.rom.image import View
from port.study.fighter.extent import Extent
from port.study.fighter.missed_code import unread_routines
from port.study.fighter.model import Doubt, Unsure

_WIDER = 'Take in all of it with bring = ["START:END"]'
_HINT = "Give its targets as hints.entries or hints.tables of the donor in port.toml"
_EDGES = {
    "cut": ("The edge of a block, at {}, cuts what this instruction is or reads", _WIDER),
    "open_table": ("The table at {} has no known length, and may run past a block's end", _WIDER),
    "unresolved_table": ("The jump table at {} could not be read", _HINT),
    "computed_target": ("It jumps to {}, an address that it works out", _WIDER),
}


class References:
    def __init__(
        self, donor: Rom, host: Rom, own: Material, ownership: Ownership, taken: Extent
    ) -> None:
        blocks, self._contents = taken.blocks, taken.contents
        self._survey, self._program, self._host = donor.survey, donor.program, host
        self._own, self._ownership, self._layouts = own, ownership, layouts_of(donor)
        # Each block gets a shift of its own, and lands where the cipher applies.
        self._moves = Moves(donor.program, [Move(span, 0) for span in blocks], apart=False)
        self._inside = masks.from_ranges(blocks, donor.program.range)
        refs = candidates(donor, self._moves)
        self._all = refs.where(refs.rule != Rule.REGISTER)  # mended where the register is loaded
        held = self._all.where(self._moves.moved(self._all.operand))
        slack, judged = (
            masks.from_ranges(spans, donor.program.range)[held.operand - donor.program.base]
            for spans in (taken.slack, self._contents.judged)
        )
        # The readers of the data have said which of its longs may be addresses.
        asked = np.isin(held.operand, [at for own in self._contents.unsure.values() for at in own])
        self._held = held.where(~slack & ~asked & ~(judged & ~held.proven))
        loose = {edge for span in taken.slack for edge in (span.start, span.end)}
        self._edges = [
            site
            for site in edge_sites(self._survey, self._moves, id_tables(donor))
            if not (site.why == "cut" and site.target in loose)
            if not (site.why == "open_table" and site.target in self._contents.named)
        ]
        fetched = (piece.range for piece in own.private if piece.view == "opcode")
        self._mask = views.decrypted(self._survey) | masks.from_ranges(fetched, donor.program.range)

    def holds(self, address: int) -> bool:
        return self._program.holds(address) and bool(self._inside[address - self._program.base])

    def decrypted(self) -> tuple[Range, ...]:
        """Whole words, as the cipher takes them."""
        return tuple(
            Range(span.start & ~1, (span.end + 1) & ~1)
            for span in masks.to_ranges(self._mask & self._inside, self._program.base)
        )

    def links(self, given: Collection[int]) -> list[Relocation]:
        """All but the offsets within one block. The porter has `given` some places as pointers."""
        game = self._ownership.cast.game
        values = [extent(game, table) for table in game.tables if table.kind == "value"]
        base = self._host_bases()
        found = [
            self._link(ref, base)
            for ref in self._held
            if not ref.is_doubt or not any(ref.operand in span for span in values)
        ]
        sure = {link.operand for link in found if not link.doubt}
        for more in (self._walked(), self._read()):
            found += (link for link in more if link.operand not in sure)
            sure |= {link.operand for link in found if not link.doubt}
        listed = {link.operand for link in found}
        asked = sorted({*given, *self._contents.short} - listed)
        found += (self._stored(at) for at in asked if self.holds(at + 3))
        found += (
            Relocation(site.address, site.address, 0, "falls", site.target, "go")
            for site in self._edges
            if site.why == "falls_through" and site.inside
        )
        kept = (k for k in found if not self._is_local(k) and not (k.doubt and k.operand in sure))
        # Several jumps can share one table.
        unique = {(link.operand, link.form, link.target): link for link in kept}
        return [unique[key] for key in sorted(unique)]

    def _host_bases(self) -> dict[int, int]:
        refs = self._host.survey.references
        theirs = np.unique(refs.origin[refs.rule == Rule.GLOBAL_BASE]).tolist()
        return {base: base for base in theirs} | global_bases(self._survey, self._host.survey)

    def _link(self, ref: Xref, host_bases: dict[int, int]) -> Relocation:
        found = Relocation.of(self._survey, ref)
        is_global = found.form == "global"
        return attrs.evolve(found, origin=host_bases.get(ref.origin)) if is_global else found

    def _walked(self) -> Iterator[Relocation]:
        """The rows of a discovered table in the fighter's own bytes are unknown to the survey."""
        for link in (*self._ownership.walk_of(self._own.id).links, *self._contents.records.links):
            if not self.holds(link.operand):
                continue
            use: Literal["go", "other"] = "go" if link.to == CODE else "other"
            at, origin = link.operand, link.origin
            if origin is None:
                yield Relocation(at, at, 4, "long", link.target, use)
            else:
                low = -0x8000 if link.signed else 0
                offsets = low, low + 0x10000
                yield Relocation(
                    at, at, 2, "offset", link.target, use, False, False, origin, origin, offsets
                )

    def _read(self) -> Iterator[Relocation]:
        """The addresses in data of no format."""
        for at, size, target, runs, _ in self._contents.pointers:
            yield Relocation(
                at, at, size, "long" if size == 4 else "short", target, "go" if runs else "other"
            )

    def _stored(self, at: int) -> Relocation:
        view: View = "opcode" if self._mask[at - self._program.base] else "data"
        if at in self._contents.short:
            target = self._program.number(at, 2, view, signed=True) & BUS_MASK
            return Relocation(at, at, 2, "short", target, doubt=True)
        return Relocation(
            at, at, 4, "long", self._program.number(at, 4, view) & BUS_MASK, doubt=True
        )

    def evidence(self) -> dict[int, Evidence]:
        """By operand, for the references that are not measured."""
        found: dict[int, Evidence] = {link.operand: "declared" for link in self._walked()}
        for ref in self._held.where(self._held.proven):
            found[ref.operand] = self._survey.evidence(Rule(ref.rule), ref.source)
        return {at: evidence for at, evidence in found.items() if evidence != "measured"}

    def rows_into_blocks(self) -> Iterator[RebaseSite]:
        """The fighter's rows of the engine's tables that lead to its blocks."""
        for row in self._ownership.cast.rows_of(self._own.id):
            if row.target is not None and self.holds(row.target) and not self.holds(row.address):
                yield RebaseSite.remark(
                    row.address,
                    "host_needs_entry",
                    row.target,
                    inside=False,
                    old=row.content,
                    view=row.table.view,
                )

    def unsure(self, links: Sequence[Relocation]) -> Iterator[Unsure]:
        """One for each table or field."""
        proven = {link.operand for link in links if not link.doubt}
        for start, operands in self._contents.unsure.items():
            if own := tuple(at for at in operands if at not in proven and self.holds(at + 3)):
                yield Unsure(f"the data at {hex_address(start)}", own, is_table=True)
        surveyed = set(self._held.operand.tolist())
        doubted = (link.operand for link in links if link.doubt and link.operand in surveyed)
        for what, operands in grouped(self._survey, doubted):
            yield Unsure(what, operands, not self._ownership.xref_graph.is_code(operands[0]))

    def _is_local(self, link: Relocation) -> bool:
        if link.home is None:
            return False
        block = self._moves.holding(link.home)
        return block is not None and link.target in block.range

    def doubts(self) -> Iterator[Doubt]:
        # Data that was traced ends where something else is proven to start.
        tables = self._ownership.xref_graph.tables | {
            span.start for span, _ in self._contents.read_as
        }
        for site in self._edges:
            if site.why in _EDGES and site.inside and site.target not in tables:
                message, advice = _EDGES[site.why]
                yield Doubt(
                    site.why, site.address, message.format(hex_address(site.target)), advice
                )
        for site in views.clashes(self._survey, self._mask, self._moves, self._host.program):
            if site.inside:
                message = f"It reads the stored bytes at {hex_address(site.target)}, which are "
                message += "also read decrypted, and will be encrypted anew"
                yield Doubt("both_views", site.address, message, "Hook it to read a plain copy")
        other = bases.across_edges(self._survey, self._held, self._moves)
        for ref, across in zip(self._held.where(other >= 0), other[other >= 0], strict=True):
            if across == ref.target - 1 and self._is_read_forward(ref):
                continue
            message = f"{hex_address(ref.target)} may be meant as the end or the base of what "
            message += "lies across the edge of a block"
            yield Doubt("just_outside", ref.source, message, _WIDER)
        yield from self._entries()
        yield from self._unread()

    def _is_read_forward(self, ref: Xref) -> bool:
        """Are all uses of the address reads of what follows it? Then it is no end."""
        own = (each for each in self._layouts.naming(ref.target) if each.start.at == ref.source)
        layout = self._layouts.of(frozenset(own))
        ahead = [read.offset >= 0 and not read.below for read in layout.reads]
        return layout.is_whole and layout.meaning == "address" and bool(ahead) and all(ahead)

    def _entries(self) -> Iterator[Doubt]:
        """Ways from the engine into the fighter, other than the tables that a build fills."""
        game, private = self._ownership.cast.game, self._own.ranges
        tables = [extent(game, table) for table in game.tables]
        tables += (row.range for row in self._ownership.cast.rows_of(self._own.id))
        refs = self._all.where(self._moves.moved(self._all.target))
        refs = refs.where(~self._moves.moved(refs.operand) & (refs.rule != Rule.JUMP_TABLE))
        for ref in refs.where(refs.proven):
            filled_in = any(ref.operand in span for span in tables)
            leads_in = any(ref.target in span for span in private)
            if leads_in and not filled_in and self._ownership.is_engine(ref.operand):
                message = f"The donor's engine names {hex_address(ref.target)} in the fighter, "
                message += "and the host's does not"
                yield Doubt("host_needs_entry", ref.source, message, "Add a hook that does")

    def _unread(self) -> Iterator[Doubt]:
        near = (p.range for p in self._own.private if p.rule == "stretch" and p.kind == "data")
        chosen = masks.from_ranges(near, self._program.range) & ~self._survey.data
        # A mask only limits a table, but rows that fit before the next instruction are its own.
        for table in (each for each in self._survey.data_tables if each.count):
            start = table.address - self._program.base
            rows = slice(start, start + table.reach(table.count or 1))
            chosen[rows] &= self._survey.code[rows].any()
        for span in masks.to_ranges(not_blank(self._program, chosen), self._program.base):
            advice = "Give the code that reads it as hints.entries of the donor in port.toml"
            if self._program.has_two_views(span.start):
                message = f"Nothing is known to read {span}, so whether to encrypt it is a guess. "
                message += "If it is code, its fields and addresses stay the donor's"
                yield Doubt("view_guessed", span.start, message, advice, blocks=False)
            else:
                yield from unread_routines(self._survey, span)
