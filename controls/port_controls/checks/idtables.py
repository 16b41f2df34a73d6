"""The id-table diff, on programs that were linked twice."""

import functools
from collections.abc import Iterator

from port.analysis.rom import Rom
from port.fighters.table_diff import RowDiff, diff_tables
from port.rom.image import View
from port_controls.checks.second_engine.idtables import second_engine
from port_controls.checks.support.table_inputs import linked_sample, lua_pointers, lua_rom, patched
from port_controls.control import Figure, Trial, control, holds, none_of, same, share
from port_controls.inputs.compiled import HIGH, LOW, link
from port_controls.samples import HOST, REVISED_ROWS, truth


@control(
    tier="sample",
    truth="the linker's rows in the host and its revised build, and the source's list of edits",
    twin="a constant in Marlin's projectile routine differs too",
)
def sample_diff(trial: Trial) -> Iterator[Figure]:
    old, new = linked_sample(trial, HOST), linked_sample(trial, HOST, "revised")
    before, after = truth(HOST), truth(HOST, "revised")
    if trial.damaged:
        start = after.symbols["cast_marlin"]
        code = new.program.read(start, 0x60, "opcode")
        height = start + code.index(bytes.fromhex("397c 0034")) + 2  # move.w #52, o_y(a4)
        new = patched(new, {(height, "opcode"): (53).to_bytes(2)}, HOST)
    expected = {}
    for name, table in after.id_tables.items():
        targets = {row.id: row.target for row in before.id_tables[name].rows}
        for row in table.rows:
            moved = "same" if targets.get(row.id) == row.target else "relocated"
            edit = REVISED_ROWS.get((name, row.id))
            expected[name, row.id] = "added" if edit == "added" else "changed" if edit else moved
    answer = diff_tables(old, new)
    found = {(row.table, row.id): row.verdict for row in answer.result.rows}
    yield same("rows with the right verdict", sorted(found.items()), sorted(expected.items()))
    rows = answer.result.rows
    yield none_of("rows compared to the end", sum(row.undecided for row in rows), len(rows))
    aliases = [
        (name, row.id, row.aliases)
        for name, table in after.id_tables.items()
        for row in table.rows
        if row.target is not None and row.aliases is not None
    ]
    listed = [(alias.table, alias.id, alias.of) for alias in answer.result.aliases]
    yield same("aliasing rows", sorted(listed), sorted(aliases))
    yield holds("the half-filled spare id blocks", answer.status == "blocked")
    back = {(row.table, row.id): row.verdict for row in diff_tables(new, old).result.rows}
    mirrored = {key: "missing" if was == "added" else was for key, was in expected.items()}
    yield same("rows right in reverse", sorted(back.items()), sorted(mirrored.items()))
    itself = diff_tables(old, old)
    unchanged = itself.status == "pass" and list(itself.result.verdicts) == ["same"]
    yield holds("a build is the same as itself", unchanged)


def _lua_edits() -> dict[tuple[int, View], bytes]:
    """In six libraries of the high link, the first two names and functions are swapped."""
    pointers, edits = lua_pointers(HIGH), dict[tuple[int, View], bytes]()
    for symbol in link("lua", HIGH).truth.symbols:
        if symbol.name in ("base_funcs", "strlib", "tab_funcs", "syslib", "dblib", "co_funcs"):
            for first in (symbol.address, symbol.address + 4):
                edits[first, "data"] = pointers[first + 8].to_bytes(4)
                edits[first + 8, "data"] = pointers[first].to_bytes(4)
    return edits


@functools.cache
def _lua_rows(old: Rom, new: Rom, edited: bool) -> list[RowDiff]:
    return diff_tables(old, patched(new, _lua_edits()) if edited else new).result.rows[:]


@control(
    tier="third_party",
    truth="Lua linked at two addresses: every pointer moves, and nothing that it points at changes",
    twin="pointers of the second link are swapped",
)
def lua_diff(trial: Trial) -> Iterator[Figure]:
    old, new = lua_rom(trial, LOW), lua_rom(trial, HIGH)
    assert new.game
    swapped, pointers = {address for address, _ in _lua_edits()}, lua_pointers(HIGH)
    slots = {
        (table.name, id): table.address + table.stride * id
        for table in new.game.tables
        for id in range(table.count or 0)
    }
    rows = _lua_rows(old, new, trial.damaged)
    moved = [row for row in rows if slots[row.table, row.id] in pointers]
    wrong = sum(row.verdict != "relocated" and not row.undecided for row in moved)
    yield none_of("moved pointers not said to differ", wrong, len(moved))
    relocated = sum(row.verdict == "relocated" for row in moved)
    yield share(
        "moved pointers shown to be relocated", relocated, len(pointers.keys() & slots.values())
    )
    nulls = [row.verdict == "same" for row in rows if slots[row.table, row.id] not in pointers]
    yield share("null rows that are the same", sum(nulls), len(nulls))
    rows = _lua_rows(old, new, True)
    changed = {slots[r.table, r.id] for r in rows if r.verdict == "changed" and not r.undecided}
    yield share("swapped pointers found changed", len(changed & swapped), len(swapped))


CONTROLS = [sample_diff, lua_diff, second_engine]
