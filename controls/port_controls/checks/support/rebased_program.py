"""A whole program after a rebase, stored as a board needs it, so that it can be run."""

from collections.abc import Iterator

import numpy as np

from port.analysis.rom import Rom
from port.boards.cps2.cipher import store
from port.boards.cps2.key import decode_key
from port.core import masks
from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.core.words import counted
from port.relocate.rebase.apply import moved_stretches
from port.relocate.rebase.model import RebasePlan, RebaseSite
from port.rom.image import Program, View


def stored_program(rom: Rom, plan: RebasePlan, *, fill: bytes | None = b"\xff") -> bytes:
    """The whole program after a move within its own game, as stored, in 68000 byte order.

    The places that the blocks leave are covered with `fill`, repeated, or kept if it is None.
    Sites for review are left as they are, and the plan's findings are the caller's to heed.
    """
    program, base = rom.program, rom.program.base
    _check(program, plan)
    old: dict[View, bytearray] = {
        view: bytearray(program.view(view)) for view in ("opcode", "data")
    }
    for site in _rewrites(plan):
        _put(old[site.view], site.address - base, site.new or b"")
    plain, encrypted = bytearray(old["data"]), np.zeros(len(program.data), np.bool_)

    def put(address: int, data: bytes | bytearray, view: View) -> None:
        _put(plain, address - base, data)
        encrypted[address - base : address - base + len(data)] = view == "opcode"

    def copy(span: Range, to: int, view: View) -> None:
        if view == "opcode" and program.limit is not None:  # the cipher works on whole words
            span, to = Range(span.start & ~1, (span.end + 1) & ~1), to - span.start % 2
        put(to, old[view][span.start - base : span.end - base], view)

    for site in _rewrites(plan):
        copy(site.range, site.address, site.view)
    for move in plan.moves if fill else ():
        put(move.range.start, np.resize(bytearray(fill or b""), move.range.size).tobytes(), "data")
    for stretch, span in sorted(moved_stretches(plan), key=lambda pair: pair[0].view == "opcode"):
        copy(span, stretch.start, stretch.view)
    for addition in plan.additions:
        padding = addition.address % 2  # after a block of odd length; its last byte keeps its view
        put(addition.address + padding, addition.new[padding:], "opcode")
    if rom.image.key is None:
        return bytes(plain)
    return store(bytes(plain), decode_key(rom.image.key), masks.to_ranges(encrypted, base), base)


def _check(program: Program, plan: RebasePlan) -> None:
    if plan.to_host:
        raise ArgumentError("the plan moves blocks to another game", "Use moved_blocks for it.")
    if plan.blockers:
        raise ArgumentError(
            f"{counted(plan.blockers, 'site blocks', 'sites block')} the move",
            "Settle them, or plan it with repairs.",
        )
    for span in (*(m.destination for m in plan.moves), *(a.range for a in plan.additions)):
        if not program.range.covers(span):
            raise ArgumentError(f"{span} is not all in the program", f"It spans {program.range}.")


def _rewrites(plan: RebasePlan) -> Iterator[RebaseSite]:
    return (site for site in plan.sites if site.action == "rewrite")


def _put(image: bytearray, at: int, data: bytes | bytearray) -> None:
    image[at : at + len(data)] = data
