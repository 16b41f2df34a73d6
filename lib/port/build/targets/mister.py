"""A MiSTer MRA for the jtcps2 core: the host's own files, and the changed ones from the set.

It has no patches: they cannot copy, so they would spell out a game's bytes.
The elements are those of Main_MiSTer's support/arcade/mra_loader.cpp. The order of the regions
and the header are those of jtcores' cores/cps2/cfg/mame2mra.toml.
"""

import struct
from collections.abc import Mapping
from xml.sax.saxutils import escape, quoteattr

from port.boards.cps2.catalogue import QSOUND_NAME
from port.build.built_set import Made
from port.build.targets.common import MARK, Described, Names, Unsupported, groups
from port.rom.catalogue import KnownSet
from port.rom.layout import STEPS, Part, Region

_ORDER: tuple[Region, ...] = ("key", "program", "audio", "samples", "graphics")
_HEADER_SIZE = 44
_CPS_B = bytes.fromhex("32ff 0002 0406 2628 2a2c 2e00 0030 0204 0830")  # its registers' places
_SIX_BUTTONS = (
    "dstlk hsf2 msh mshvsf mvsc nwarr ringdest sfa sfa2 sfa3 sfz2al ssf2 ssf2t vhunt2 vsav vsav2 "
    "xmcota xmvsf"
)
_OTHER_CABINETS = ("19xx", "dimahoo", "ecofghtr", "pzloop2")  # upright screens, and spinners
_FIRMWARE = f'<part name="{QSOUND_NAME}" crc="d6cf5ef5" length="0x2000"/>'
# Of a file on its own: whether the core wants each pair of its bytes exchanged.
_TURNED = {
    ("key", "plain"): False,
    ("program", "swapped"): False,
    ("program", "plain"): True,
    ("audio", "banked"): False,
    ("audio", "plain"): False,
    ("samples", "swapped"): True,
    ("samples", "plain"): False,
    ("graphics", "plain"): False,
}


def mra(made: Made, names: Names) -> Described:
    layout, known = made.layout, made.known
    if layout is None or known is None or made.board != "cps2":
        raise Unsupported("the jtcps2 core is a stock board, for the games that MAME lists")
    if known.family in _OTHER_CABINETS:
        raise Unsupported(f"the settings for {known.family}'s screen or spinner are not known")
    rom, starts = _Rom(made, names), []
    for region in _ORDER:
        starts.append(start := rom.size)
        for group in groups(layout, region):
            if region != "audio":  # the core takes the Z80's files end to end
                rom.pad_to(start + group[0].start, group[0])
            rom.add(group)
    lines = [_data(_header(known, [*starts[2:], rom.size])), *rom.lines, _FIRMWARE]
    use = f"put this in _Arcade, and the host in games/mame as {known.name}.zip"
    use += f", beside a copy of the set as {names.archive}.zip" if rom.borrows else ""
    return Described(_document(known, names, lines), use)


class _Rom:
    """The bytes that the loader sends to the core, as elements."""

    def __init__(self, made: Made, names: Names) -> None:
        self._made, self._names = made, names
        self.lines: list[str] = []
        self.size = 0  # after the header
        self.borrows = False

    def pad_to(self, offset: int, part: Part) -> None:
        if offset < self.size:
            raise Unsupported(f"{part.name} lies over another file")
        if offset > self.size:
            self.lines.append(f'<part repeat="{offset - self.size:#x}">FF</part>')
        self.size = offset

    def add(self, group: list[Part]) -> None:
        made, maps = self._made, _maps(group)
        source = ""
        if any(made.files[part.name] != made.before.get(part.name) for part in group):
            source = f" zip={quoteattr(self._names.archive + '.zip')}"
            self.borrows = True
        parts = [
            f'<part{source} name={quoteattr(part.name)} crc="{made.crc32[part.name]:08x}"'
            + (f' map="{maps[part]}"/>' if maps else "/>")
            for part in group
        ]
        if maps:
            bits = 8 * len(maps[group[0]])
            parts = [f'<interleave output="{bits}">', *(f"  {p}" for p in parts), "</interleave>"]
        self.lines += parts
        self.size += sum(part.size for part in group)


def _maps(group: list[Part]) -> Mapping[Part, str]:
    """A map has a digit for each byte of the output, last first: which byte of the file it is."""
    first = group[0]
    if (turned := _TURNED.get((first.region, first.load))) is not None and len(group) == 1:
        return {first: "12"} if turned else {}
    width, stride = STEPS[first.load]
    alike = all((part.load, part.size) == (first.load, first.size) for part in group)
    if first.region != "graphics" or stride != 8 or width * len(group) != stride or not alike:
        raise Unsupported(f"it is not known how the core takes {first.name}")
    return {p: ("21"[-width:] + "0" * (p.offset - p.start)).zfill(stride) for p in group}


def _header(known: KnownSet, starts: list[int]) -> bytes:
    """Where sound, samples, graphics and firmware start, in KiB; the registers; the joystick."""
    header = struct.pack("<4H", *(start >> 10 for start in starts)).ljust(16, b"\xff") + _CPS_B
    joystick = b"\xfc" if known.family in _SIX_BUTTONS.split() else b"\xff"
    return (header.ljust(40, b"\xff") + joystick).ljust(_HEADER_SIZE, b"\xff")


def _data(data: bytes) -> str:
    return f"<part>{data.hex(' ').upper()}</part>"


def _document(known: KnownSet, names: Names, rom: list[str]) -> str:
    zips = "|".join(f"{name}.zip" for name in dict.fromkeys((known.name, known.family, "qsound")))
    buttons = ",".join(f"Button {number}" for number in range(1, 7))
    lines = [
        f"<name>{escape(names.plain_title)}</name>",
        f"<setname>{escape(names.archive)}</setname>",
        "<rbf>jtcps2</rbf>",
        f'<rom index="0" zip="{zips}" md5="None" address="0x30000000">',
        *(f"  {line}" for line in rom),
        "</rom>",
        '<rom index="1"><part>00 80</part></rom>',
        '<nvram index="2" size="128"/>',
        f'<buttons names="{buttons},Start,Coin,Core credits" '
        'default="A,B,X,Y,L,R,Start,Select,-" count="6"/>',
    ]
    body = "".join(f"  {line}\n" for line in lines)
    head = f"<!-- {MARK}. Not run on a MiSTer. -->"
    return f"{head}\n<misterromdescription>\n{body}</misterromdescription>\n"
