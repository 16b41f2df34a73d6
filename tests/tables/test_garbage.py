"""Wrong declarations over damaged programs must give answers, never a crash."""

import random
import typing

import pytest

from port.fighters.ownership import material
from port.fighters.rows import directory_rows
from port.fighters.table_diff import diff_tables
from port.games.records import LINK_SIZES, RowKind


def damaged(build, rng, tables):
    def long():
        return f"{rng.choice([rng.randrange(0x1008), rng.getrandbits(32), 0xFFE, 0xFFF]):08x}"

    places = [0x0, 0x400, 0x600, 0x620, 0x640, 0x800, 0x820, 0xA00, 0xB00, 0xFDE]
    changes = {rng.choice(places) + 2 * rng.randrange(16): long() for _ in range(30)}
    return build(changes, tables=tables)


@pytest.mark.parametrize("seed", range(12))
def test_garbage(build, seed):
    rng = random.Random(seed)
    tables = [
        {
            "name": kind,
            "address": rng.choice([2 * rng.randrange(0x810), 0x600, 0xFF8, 0x2000]),
            "stride": LINK_SIZES.get(kind, 6),
            "kind": kind,
            "view": "data",
            "count": rng.choice([None, 1, 6]),
            "record": "look" if kind in ("record", "data_offset") else None,
        }
        for kind in typing.get_args(RowKind)
    ]
    old, new = damaged(build, rng, tables), damaged(build, rng, tables)
    for id in (0, 3, 40):
        assert len(directory_rows(new, id).result.rows) == len(new.game.tables)
    pieces = [piece.range for id in range(3) for piece in material(new, id).private]
    assert all(new.program.range.covers(piece) for piece in pieces)
    assert not any(a.overlaps(b) for i, a in enumerate(pieces) for b in pieces[:i])
    assert not any(
        r.undecided and r.verdict == "relocated" for r in diff_tables(old, new).result.rows
    )
    assert set(diff_tables(new, new).result.verdicts) == {"same"}


@pytest.mark.parametrize("fill", ["00", "ff"])
def test_a_program_with_no_code(build, fill):
    rom = build({0: fill * 0x1000})
    assert directory_rows(rom, 3, new=True).status != "pass"
    assert not material(rom, 0).private
