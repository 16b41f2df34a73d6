"""The diff on the sample host with only its plugin's tables. The linker says what the rest are."""

import attrs
import pytest

from port.fighters.table_diff import diff_tables
from port_controls.checks.support.table_inputs import _linked_sample, patched
from port_controls.samples import HOST, REVISED_ROWS, truth


@pytest.fixture(scope="module")
def host():
    return _linked_sample(HOST, None, False)


def linker_names(answer):
    at = {table.address: name for name, table in truth(HOST).id_tables.items()}
    return {table.name: at[table.old_address] for table in answer.result.tables}


def edits(answer):
    names = linker_names(answer)
    return {(names[row.table], row.id): row.verdict for row in answer.result.changes}


def test_edits_to_an_uncounted_and_an_undeclared_table_are_seen(host):
    vitality, boxes = (truth(HOST).id_tables[name] for name in ("vitality", "hit_boxes"))
    spare = HOST.spare // 2
    changes = {
        (vitality.address + 2 * spare, "data"): b"\0\x99",
        (boxes.address + 4 * spare, "data"): host.program.read(boxes.address + 8, 4, "data"),
    }
    answer = diff_tables(host, patched(host, changes, HOST))
    assert edits(answer) == {(name, HOST.spare): "changed" for name in ("vitality", "hit_boxes")}
    assert answer.status == "blocked"
    only = diff_tables(host, host, tables=[f"table_{boxes.address:06x}"])
    assert (only.status, only.result.verdicts) == ("pass", {"same": len(boxes.rows)})


def test_discovered_tables_pair_across_a_relink(host):
    bare = attrs.evolve(host.game, tables=(), bank_table=None)
    old, new = (
        attrs.evolve(rom, game=bare) for rom in (host, _linked_sample(HOST, "revised", False))
    )
    answer = diff_tables(old, new)
    names, after = linker_names(answer), truth(HOST, "revised").id_tables
    moved = {names[table.name]: table.new_address for table in answer.result.tables}
    assert moved == {name: after[name].address for name in moved}
    assert any(table.old_address != table.new_address for table in answer.result.tables)
    assert {name for name, _ in REVISED_ROWS} <= moved.keys()
    assert answer.status == "blocked"
