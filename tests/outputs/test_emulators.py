"""The files for FBNeo and MiSTer, read by the rules in those projects' loaders."""

import re
import zlib
from xml.etree import ElementTree

import attrs
import numpy as np
import pytest

from port.boards.cps2.catalogue import known_set
from port.boards.words import swapped
from port.build.built_set import Made
from port.build.targets import fbneo, mame, mister
from port.build.targets.common import Names, Unsupported

NAMES = Names("A hack", "hack")


def sent_to_the_core(text, zips):
    """The bytes of ROM 0."""

    def read(part):
        if "name" not in part.attrib:
            return bytes.fromhex(part.text) * int(part.get("repeat", "1"), 0)
        if part.get("name") == "dl-1425.bin":
            return b""
        data = zips[part.get("zip")][part.get("name")]
        assert zlib.crc32(data) == int(part.get("crc"), 16)
        return data

    rom = bytearray()
    for element in ElementTree.fromstring(text).find("rom"):
        if element.tag == "interleave":
            lanes = {}
            for part in element:
                digits = part.get("map")[::-1]
                file = np.frombuffer(read(part), np.uint8).reshape(-1, int(max(digits)))
                lanes |= {n: file[:, int(d) - 1] for n, d in enumerate(digits) if d != "0"}
            rom += np.stack([lanes[n] for n in range(int(element.get("output")) // 8)], 1).tobytes()
        else:
            rom += read(element)
    return bytes(rom)


def expected_stream(files):
    lanes = [np.frombuffer(files[f"t.{number}m"], "u2") for number in (13, 15, 17, 19)]
    sound = files["t.01"] + swapped(files["t.11m"])
    return files["t.key"] + files["t.03"] + files["t.04"] + sound + np.stack(lanes, 1).tobytes()


def test_the_mra_loads_the_built_set_and_spells_out_none_of_it(project):
    project.config("hack", 'title = "Tom & \\"Jerry\\" <3 --"')
    result = project.build(
        project.poke(0x1001, bytes(range(256)) * 9, "opcode"),
        project.poke(0x7FFF, b"z"),
        lambda draft: draft.write_tiles("art", 0x1FFF, bytes(range(128)) * 3),
    )
    text, built = (project.root / "out/mvsc.mra").read_text(), project.built()
    stream = sent_to_the_core(text, {None: project.files, "mvsc_hack.zip": built})
    assert stream[44:] == expected_stream(built)
    assert (
        len(re.findall(r"\b[0-9A-F]{2}\b", text.partition("</part>")[2])) < 20
    )  # after the header
    assert {"FBNeo", "MiSTer"} < {gap.what for gap in result.coverage.not_examined}

    lines = (project.root / "out/mvsc.dat").read_text().splitlines()
    assert lines[1:4] == ["ZipName: mvsc_hack", "DrvName: mvsc", 'FullName: "Tom & Jerry <3 --"']
    rows = [re.split(r'[", |]+', line)[1:5] for line in lines[5:]]
    listed = {name: (int(size, 16), int(crc32, 16)) for name, size, crc32, _ in rows}
    assert listed == {name: (len(data), zlib.crc32(data)) for name, data in built.items()}
    kinds = [kind.removeprefix("CPS2_") for *_, kind in rows]
    assert kinds == ["PRG_68K"] * 2 + ["GFX"] * 4 + ["PRG_Z80", "QSND", "ENCRYPTION_KEY"]


def unchanged(name):
    known = known_set(name)
    files = {part.name: b"" for part in known.files}
    return Made("cps2", files, files, known.layout, known)


@pytest.mark.parametrize(
    ("name", "starts", "joystick", "element"),
    [  # as in the MRAs that the core's author publishes
        ("mvsc", "00 10 00 11 00 31 00 B1", "FC", r'"mvc.17m" \S+ map="00210000"'),
        ("sfa", "00 08 00 09 00 19 00 59", "FC", 'repeat="0x800000">FF'),
        ("ssf2t", "00 0E 00 0F 00 1F 00 5F", "FC", r'"sfx.12m" \S+ map="12"'),
        ("progear", "00 04 80 04 80 24 80 64", "FF", r'"pga-simm.03c" \S+ map="00010000"'),
    ],
)
def test_the_header_is_the_published_one(name, starts, joystick, element):
    text = mister.mra(unchanged(name), NAMES).text
    header = ElementTree.fromstring(text).find("rom/part").text.split()
    assert (header[:8], header[40], len(header)) == (starts.split(), joystick, 44)
    assert re.search(element, text)


@pytest.mark.parametrize("name", ["sfa", "progear"])
def test_a_set_that_a_list_cannot_place_gets_no_romdata(name):
    with pytest.raises(Unsupported):
        fbneo.romdata(unchanged(name), NAMES)


def test_a_definition_reads_as_mames_own():
    text = mame.rom_definition(attrs.evolve(unchanged("vsavj"), board="cps2-wide"), NAMES).text
    assert 'ROM_REGION( 0x600000, "maincpu", 0 )' in text
    assert 'ROM_LOAD64_WORD( "vm3.16m", 0x1000002, 0x400000, CRC(' in text
    assert re.search(r'"vm3.01", 0x0, 0x8000, .*\n\tROM_CONTINUE\( 0x10000, 0x18000 \)', text)


def test_files_for_an_earlier_board_go_and_a_users_own_stay(project):
    project.build()
    (project.root / "out/mvsc.dat").write_text("mine")
    project.config("hack", 'board = "cps2-wide"')
    result = project.build()
    assert sorted(path.suffix for path in project.out.parent.iterdir()) == [".dat", ".inc", ".zip"]
    assert (project.root / "out/mvsc.dat").read_text() == "mine"
    assert result.result.launch is None
