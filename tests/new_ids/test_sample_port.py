"""Slips in Vesper's config that only the planned result shows."""

import pytest

from port_controls.checks.support import ported
from port_controls.samples import HOST

VESPER = ported.entry("vesper", HOST.spare)


def left_open(config):
    planned = ported.planned(config)
    found = [f for f in planned.findings if f.severity in ("blocker", "review")]
    assert planned.result.complete == (not found)
    return found


@pytest.mark.parametrize("table", ["animations", "init_code", "palettes"])
def test_another_fighters_row_blocks_until_it_is_accepted(table):
    config = f'{VESPER}rows.{table} = {{ like = "Ember" }}\n'
    (finding,) = left_open(config)
    assert (finding.code, finding.place) == ("row_alias", f"fighters.vesper.rows.{table}")
    item = f'"row_alias@{ported.workspace().rom("host").labels[table]:#08x}"'
    assert item in finding.next
    assert left_open(f"{config}accept = [{item}]\n") == []


def test_a_lost_id_is_a_finding_with_its_line():
    line = 'tests."0x0006c0" = "leave"'
    (finding,) = left_open(VESPER.replace(line, ""))
    assert (finding.code, f"`{line}`" in finding.next) == ("id_lost", True)


def test_a_bank_that_lacks_her_tiles():
    patch = '[patches.bank]\ntable = "tile_banks"\nid = 8\nvalue = 0x6000\n'
    assert [f.code for f in left_open(VESPER + patch)] == ["tiles_misdrawn"]
