"""What a move does to each reference."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import attrs
import numpy as np

from port.core.address import BUS_MASK
from port.core.masks import Ints, Mask
from port.measure.rebase.model import Site, Why
from port.measure.rebase.moves import Moves
from port.measure.survey import blocks
from port.measure.survey.model import WIDTHS, Form, Kind, References, Survey
from port.measure.survey.rules import Rule
from port.rom.image import View

_TAKES_ADDRESS = (Kind.ADDRESS, Kind.IMMEDIATE_ADDRESS, Kind.POINTER, Kind.TABLE)
_REACH = 0x8000  # a base may lie this far from what it serves


class _Row(NamedTuple):
    source: int
    target: int
    kind: int
    view: int
    size: int
    form: int
    operand: int
    operand_view: int
    origin: int
    rule: int
    # After the move.
    operand_moves: bool
    target_moves: bool
    new_target: int
    new_origin: int


def reference_sites(
    survey: Survey, moves: Moves, mapping: Mapping[int, int], *, to_host: bool
) -> Iterator[Site]:
    refs = References.joined(survey.references, survey.doubts)
    homes = _homes(survey, refs)
    target_home = _at_home(refs.target, homes)
    new_target = refs.target + moves.shift(target_home)
    new_origin = refs.origin + moves.shift(_at_home(refs.origin, homes))
    operand_moves, target_moves = moves.moved(refs.operand), moves.moved(target_home)
    absolute = refs.form <= Form.SHORT
    changes = new_target - refs.target != np.where(absolute, 0, new_origin - refs.origin)
    edge = _just_outside(survey, refs, moves) & ~target_moves
    mapped = np.isin(refs.target, list(mapping)) & operand_moves & ~target_moves
    crosses = (operand_moves != target_moves) if to_host else mapped
    chosen = np.flatnonzero(changes | crosses | edge)
    columns = (
        *attrs.astuple(refs, recurse=False),
        operand_moves,
        target_moves,
        new_target,
        new_origin,
    )
    rows = map(_Row._make, zip(*(column[chosen].tolist() for column in columns), strict=True))
    for row, at_edge in zip(rows, edge[chosen].tolist(), strict=True):
        if site := _site(survey, row, mapping, to_host=to_host, at_edge=at_edge):
            yield site


def _homes(survey: Survey, refs: References) -> dict[int, int]:
    """Bases that lie outside what they are the base of, and so move with that instead."""
    based = (refs.rule == Rule.GLOBAL_BASE) & blocks.inside(refs.target, [survey.program.range])
    homes = {
        base: int(refs.target[based & (refs.origin == base)].min())
        for base in np.unique(refs.origin[based]).tolist()
        if base not in survey.program.range
    }
    if not survey.program.has_vectors:  # on a board, hardware may start where the program ends
        homes[survey.program.range.end] = survey.program.range.end - 1
    return homes


def _at_home(addresses: Ints, homes: Mapping[int, int]) -> Ints:
    for base, home in homes.items():
        addresses = np.where(addresses == base, home, addresses)
    return addresses


def _just_outside(survey: Survey, refs: References, moves: Moves) -> Mask:
    """Addresses that lie outside a block but may be its end, or a base for it."""
    whole, near = survey.program.range, np.zeros(len(refs), dtype=np.bool_)
    from_block, target = moves.moved(refs.operand), refs.target
    # Beyond a bare image there is nothing else that an address could mean.
    beyond = (refs.form == Form.LONG) & (not survey.program.has_vectors)
    for move in moves.all:
        start, end = move.range.start, move.range.end
        if end == whole.end:
            near |= (target == end) | (beyond & (target > end) & (target <= end + _REACH))
        # If code starts there, or the rest of the program names it, it is the next thing.
        elif not survey.code[end - whole.start] and from_block[target == end].all():
            near |= (target == end) & (refs.size == 0)
        if start == whole.start:
            near |= beyond & (target < start) & (target >= start - _REACH) & (target >= _REACH)
        elif not survey.code[start - whole.start]:  # a table's base inside the code before it
            before = (target < start) & (target >= max(start - 8, whole.start))
            before[before] = survey.code[target[before] - whole.start]
            near |= before & ~np.isin(target, survey.functions)
    return near & np.isin(refs.kind, _TAKES_ADDRESS) & (refs.rule < Rule.LOOKALIKE)


def _site(
    survey: Survey, row: _Row, mapping: Mapping[int, int], *, to_host: bool, at_edge: bool
) -> Site | None:
    program, rule = survey.program, Rule(row.rule)
    view: View = "opcode" if row.operand_view else "data"
    old = program.read(row.operand, int(WIDTHS[row.form]), view)
    why: Why = "moved"
    target: int | None = row.new_target
    origin = row.new_origin
    leaves = row.operand_moves and not row.target_moves
    if rule is Rule.REGISTER:  # the instruction that loads the register is the site
        return None
    if leaves and row.target in mapping:
        why, target = "mapped", mapping[row.target]
        origin = mapping.get(row.origin, origin) if rule is Rule.GLOBAL_BASE else origin
    elif at_edge:
        why, target = "just_outside", None
    elif leaves and to_host:
        if row.target not in program.range and row.target not in program.ram:
            return None  # a hardware register, which is in the same place in every game
        why, target = "unmapped", None
    elif to_host and not row.operand_moves:
        why = "host_needs_entry"
    new = None if target is None else _encode(row, old, target, origin)
    if rule >= Rule.LOOKALIKE:
        why = "pointer_or_number"
    elif new is None and why in ("moved", "mapped"):
        why = "fixed_distance" if row.form == Form.IMPLIED else "out_of_reach"
    elif new == old and why != "host_needs_entry":
        return None
    guessed = rule.evidence == "measured" and survey.is_inferred(row.source)
    return Site(
        address=row.operand,
        action="rewrite" if why in ("moved", "mapped") else "review",
        why=why,
        inside=row.operand_moves,
        source=row.source,
        target=row.target,
        new_target=target,
        old=old,
        new=new,
        view=view,
        evidence="inferred" if guessed else rule.evidence,
    )


def _encode(row: _Row, old: bytes, target: int, origin: int) -> bytes | None:
    """The operand that names `target` in the same form, or None if none can."""
    if row.form == Form.LONG:
        return old[:1] + (target & BUS_MASK).to_bytes(3)  # the top byte may hold flags
    if row.form == Form.SHORT:
        return (target & 0xFFFF).to_bytes(2) if not 0x8000 <= target < 0xFF8000 else None
    was, now = (_signed24(a - b) for a, b in ((row.target, row.origin), (target, origin)))
    if row.form == Form.IMPLIED:
        return old if was == now else None
    half = 1 << (8 * len(old) - 1)
    low, high = -half, half
    # A stored offset may be read signed or unsigned. Trust only what its old value shows.
    if row.rule == Rule.DECLARED_POINTER or (row.rule == Rule.JUMP_TABLE and len(old) == 1):
        low, high = (0, 2 * half) if was >= half else (low if was < 0 else 0, half)
    short_branch = (
        row.form == Form.BYTE_OFFSET and row.rule == Rule.OPERAND and row.kind <= Kind.BRANCH
    )
    if not low <= now < high or (short_branch and now == 0):  # 0 selects the word form
        return None
    return (now % (2 * half)).to_bytes(len(old))


def _signed24(value: int) -> int:
    return ((value & BUS_MASK) ^ 0x800000) - 0x800000


def edge_sites(survey: Survey, moves: Moves) -> Iterator[Site]:
    """What breaks at the blocks' edges, and inside them, though no operand shows it."""
    whole, refs = survey.program.range, survey.references

    def site(at: int, why: Why, target: int) -> Site:
        inside = moves.holding(at) is not None
        return Site(at, "review", why, inside, at, target, None, b"", None, "opcode", "measured")

    for seam in moves.seams():
        if not whole.start < seam < whole.end:
            continue
        reads = (refs.target < seam) & (refs.target + refs.size > seam)
        stored = (refs.operand < seam) & (refs.operand + WIDTHS[refs.form] > seam)
        if cut := blocks.cut_by(survey, seam):
            yield site(cut[1].start, "cut", seam)
        elif (reads | stored).any():
            yield site(int(refs.source[reads | stored][0]), "cut", seam)
        elif (source := blocks.runs_into(survey, seam)) is not None:
            yield site(source, "falls_through", seam)
        elif not survey.code[seam - whole.start] and seam not in refs.target:
            for table in survey.data_tables:
                end = table.address + (table.count or 0) * (table.stride or table.size)
                between = (refs.target > table.address) & (refs.target < seam)
                if table.address < seam < end and table.bound == "check":
                    yield site(table.reader, "cut", seam)
                elif table.address < seam and not _ends_before(
                    survey, table.address, end, seam, between.any()
                ):
                    yield site(table.reader, "open_table", table.address)
    open_bases = (refs.kind == Kind.TABLE) & np.isin(refs.source, survey.unresolved)
    for row in np.flatnonzero(open_bases & moves.moved(refs.source)).tolist():
        if moves.all[0].range != whole:
            yield site(int(refs.source[row]), "unresolved_table", int(refs.target[row]))


def _ends_before(survey: Survey, start: int, end: int, seam: int, labelled: object) -> bool:
    base = survey.program.base
    return bool(labelled or start < end <= seam or survey.code[start - base : seam - base].any())
