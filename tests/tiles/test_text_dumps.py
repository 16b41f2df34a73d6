"""Dumps as text. MAME writes both forms of the same memory."""

import pytest

import port
from port.rig import mame, probes
from port.rom.dumps import dump_bytes
from port_controls import samples
from port_controls.checks.support.loaded import sample_rom

SPRITE = bytes.fromhex("e080 0040 3000 0000  0000 8000 0000 ff00").ljust(0x40, b"\0")
TEXT = "".join(
    f"{0x708000 + at:06X}:  {SPRITE[at : at + 16].hex(' ', 2).upper()}  ................\r\n"
    for at in range(0, len(SPRITE), 16)
)


@pytest.mark.mame
def test_each_form_of_mames_dump_gives_the_bytes_that_it_saves():
    memory = b"AB CD 12 34  EF  " + bytes(range(17, 256))
    forms = ("100", "100,1", "100,4,0", "100,2,1,20", "16")

    def dump(form):
        command = f'machine.debugger:command("dump " .. output .. ",0xff8000,{form}")'
        return probes.Probe(
            f"at(0, function() {command} end)", lambda path: path.read_bytes(), debugger=True
        )

    dumps = [dump(form) for form in forms]
    machine = mame.cps2("mvsc", samples.files(samples.HOST))
    seen = mame.run(machine, [probes.write(0xFF8000, memory, frame=0), *dumps])
    for probe, form in zip(dumps, forms, strict=True):
        assert dump_bytes(seen[probe], "dump") == memory[: int(form.split(",")[0], 16)]


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_every_option_reads_the_text_as_the_bytes(encoding):
    host, text = sample_rom(samples.HOST), TEXT.encode(encoding)
    assert port.tiles(object_ram=text).result.count == 1
    for option, more in (("object_ram", {}), ("palette_ram", {"swatches": True})):
        pictures = {port.picture(host, **{option: d}, **more).result.png for d in (text, SPRITE)}
        assert len(pictures) == 1


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (SPRITE.hex().encode(), "is text"),
        (TEXT.replace("708020", "708040").encode(), "does not follow"),
        (TEXT.replace("3000", "****").encode(), "is text"),
        (b"\x89PNG\r\n\x1a\n".ljust(64), "PNG"),
    ],
)
def test_other_files_are_refused(data, why):
    with pytest.raises(port.PortError, match=why):
        port.tiles(object_ram=data)


def test_a_text_dump_is_no_raw_image(tmp_path):
    (tmp_path / "code.txt").write_text(TEXT)
    with pytest.raises(port.PortError, match="as text"):
        port.load(tmp_path / "code.txt", board="raw", base=0x1000)
