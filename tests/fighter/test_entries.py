"""`[fighters.NAME]` beside the ports of port.toml."""

from pathlib import Path

import pytest

from port.core.errors import FormatError
from port.core.read import Snapshot
from port.plan.config.build import parse_config
from port.workspace.port_toml import PortEntry, SetEntry, Workspace

PORTS = {
    "ann": PortEntry("d", "h", "Ann", "0x08", map={"0x10": "0x20", "0x30": "0x40"}),
    "bob": PortEntry("d", "h", "Bob", map={"0x30": "0x44", "0x50": "0x60"}),
    "back": PortEntry("h", "d", "Di", "0x08", map={"0x70": "0x80"}),
}


def entry(lines):
    text = f'format = 1\nhost = "h"\n[fighters.x]\n{lines}'
    workspace = Workspace(Path(), dict.fromkeys("dh", SetEntry("")), PORTS)
    return parse_config(Snapshot("x.toml", text.encode()), workspace).fighters["x"]


def test_a_port_fills_in_what_the_entry_leaves_out():
    found = entry('port = "ann"\nmap."0x10" = "0x22"')
    assert (found.donor, found.fighter, found.id) == ("d", "Ann", "0x08")
    assert found.map == {"0x10": "0x22", "0x30": "0x40", "0x50": "0x60"}
    assert entry('port = "ann"\nreplace = "Di"').id is None


def test_twins_on_which_the_ports_agree_hold_for_any_fighter():
    assert entry('donor = "d"\nfighter = 4\nid = 8').map == {"0x10": "0x20", "0x50": "0x60"}


@pytest.mark.parametrize(
    ("lines", "keys"),
    [
        ('fields.x = "0x10"', ("donor", "fighter", "id", 'fields."x"')),
        ('port = "typo"', ("port",)),
        ('port = "back"', ("port",)),
        (
            'port = "ann"\nid = 8\nreplace = 2\npointers = [4]\nnot_pointers = [4]',
            ("id", "not_pointers"),
        ),
    ],
)
def test_every_fault_is_named_at_once(lines, keys):
    with pytest.raises(FormatError) as error:
        entry(lines)
    assert all(f"fighters.x.{key}:" in error.value.cause for key in keys)


def test_a_malformed_key_hides_no_fault_of_another_and_makes_up_none():
    with pytest.raises(FormatError) as error:
        entry('donr = "d"\nfighter = 4\nreplace = 1.5\nhost_bank = 9\nfields.zz = 3')
    for part in ("perhaps for 'donor'", "x.replace:", "x.host_bank:", 'x.fields."zz":'):
        assert part in error.value.cause
    assert "x.donor:" not in error.value.cause and "x.id:" not in error.value.cause
