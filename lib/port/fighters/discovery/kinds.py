"""Classify a table's rows as values, pointers or offsets, by what is done with them."""

from collections.abc import Iterable

import attrs
import numpy as np

from port.analysis.components import unrelated_code
from port.analysis.dataflow.forward_transfer import VALUE_OF, How, Start
from port.analysis.extents.id_tables import IdTableExtents
from port.analysis.field_accesses import Place
from port.analysis.results.xrefs import Kind
from port.fighters.discovery.columns import Column
from port.fighters.numbers.flow import Follower
from port.games.records import IdTable, RowKind
from port.m68k.forms import Access

_SAMPLED_ROWS = 4
_MOST_MOVES = 64  # of one field


class Kinds:
    def __init__(self, follower: Follower, layout: IdTableExtents, readers: Iterable[int]) -> None:
        self._follower, self._layout = follower, layout
        survey = follower.graph.survey
        refs = survey.references
        stored = np.isin(refs.kind, (Kind.CALL, Kind.JUMP, Kind.POINTER))
        self._pointer_sites = frozenset(refs.operand[stored].tolist())
        self._proven_sites = frozenset(refs.operand[stored & refs.proven].tolist())
        self._doubted_sites = frozenset(survey.doubts.operand.tolist())
        self._unrelated = unrelated_code(survey, readers)
        self._functions = frozenset(follower.graph.functions)
        self._fates: dict[Place, set[str]] = {}

    def of(self, column: Column) -> RowKind:
        uses = column.uses
        if not column.size or ("loose" in uses and column.size < column.stride):
            return "record"
        if column.size == 2 and column.start in uses:
            return "code_offset" if "jump" in uses else "data_offset"
        if column.size != 4:
            return "value"
        if "jump" in uses:
            return "code_pointer"
        table = IdTable("", column.start, column.stride, "data_pointer", column.view)
        rows = range(_SAMPLED_ROWS)
        targets = [target for row in rows if (target := self._layout.target(table, row))]
        if "follow" not in uses:
            fates = uses.union(*(self._fate(use) for use in uses if isinstance(use, Place)))
            places = [column.start + row * column.stride for row in rows]
            known = sum(at in self._pointer_sites for at in places)
            if {"follow", "number"} <= fates and not self._proven_sites.intersection(places):
                # Another struct may have this offset. In a record, a doubted long is asked about.
                return "record" if known or self._doubted_sites.intersection(places) else "value"
            sound = sum(self._layout.is_sound(table, row) for row in rows)
            seems = "follow" in fates or ("number" not in fates and 2 * known > len(targets))
            if not (targets and seems and 2 * sound >= len(rows)):
                return "value"
        code = attrs.evolve(table, kind="code_pointer")
        entries = sum(t in self._functions for t in targets)
        leads_to_code = sum(self._layout.is_sound(code, row) for row in rows) >= len(targets)
        return "code_pointer" if leads_to_code and 2 * entries > len(targets) else "data_pointer"

    def _fate(self, place: Place) -> set[str]:
        """What readers do with the field or variable that a row is stored in."""
        if place not in self._fates:
            graph, chains = self._follower.graph, self._follower.values.chains[4]
            readers = [
                graph.at(touch.address)
                for touch in self._follower.accesses.exactly(place)
                if touch.access is not Access.WRITE
                if not self._unrelated[graph.row(touch.address)]
            ]
            names = {reader.name for reader in readers}
            moves = [Start(it.address, VALUE_OF) for it in readers if it.name == "move"]
            uses = (use for start in moves[:_MOST_MOVES] for use in chains.before_return(start))
            counted = names & {"add", "sub", "neg"} or any(u.how is How.ACCUMULATED for u in uses)
            fates = {"follow"} if "movea" in names else set()
            self._fates[place] = fates | ({"number"} if counted else set())
        return self._fates[place]
