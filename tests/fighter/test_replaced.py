"""A ported fighter calls what `replaces` puts in a routine's stead, as the host's own do."""

import pytest

pytestmark = pytest.mark.toolchain

NEW = "move.w #0x77, 0x40(a6); rts"
LINES = """id = 5
map."{own}" = "0x%x"
[binaries.new]
file = "new.bin"
view = "opcode"
replaces = "0x%x"
"""
HELPER = {"end": "own: move.w #1, 0x40(a6); rts", "bob": "jsr (own).l; rts"}


@pytest.mark.parametrize("calls", ["jsr (own).l", "bsr.w own", "jsr (own).w"])
def test_in_every_form(port, calls):
    ann = f"{calls}; moveq #5, d2; rts"
    old = port(ann, **HELPER, host=HELPER).host.own
    file = bytes.fromhex("3d7c 0077 0040 4e75")
    made = port(ann, LINES % (old, old), **HELPER, host=HELPER, file=file)
    assert made.run() == made.linked("jsr (own).l; moveq #5, d2; rts", end=f"own: {NEW}")
