"""Regenerate a bundled catalogue from MAME. `python -m port.build.catalogue` does CPS-2's."""

import json
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree

import port.boards
from port.core.errors import PortError
from port.rig.programs import MAME, run_program
from port.rom.layout import Load, Region
from port.store.atomic import write_bytes

_REGIONS: Mapping[str, Region] = {
    "maincpu": "program",
    "gfx": "graphics",
    "audiocpu": "audio",
    "qsound": "samples",
    "key": "key",
}

# What MAME's driver does and its listing leaves out. A parent's name stands for its clones too.
_UNSWAPPED_SAMPLES = {"ssf2", "mpangu"}
_BIG_ENDIAN = {"dm-17.7j"}
_EXCEPTIONS: Mapping[str, Mapping[str, object]] = {
    "avsp": {"sizes": {"graphics": 0x1000000}},
    "1944d": {"sizes": {"graphics": 0x2000000}},
    "choko": {"program_fill": 0xFF},
    "gigaman2": {"refusal": "a bootleg on other hardware, with its own graphics order and no key"},
}
_UNOFFICIAL = re.compile("bootleg|hack", re.IGNORECASE)  # the listing misleads about many of these

Row = tuple[str, Region, int, int, Load, int, str]


def mame_listing(driver: str = "cps2") -> bytes:
    """The installed MAME's `-listxml` for every set of one driver."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sources = run_program(MAME, ["-noreadconfig", "-listsource"], folder=folder).decode()
        lines = sources.splitlines()
        names = [line.split()[0] for line in lines if line.endswith(f"/{driver}.cpp")]
        return run_program(MAME, ["-noreadconfig", "-listxml", *names], folder=folder)


def catalogue_text(listing: bytes, board: str = "cps2") -> bytes:
    """The text of catalogue.json, one file or set to a line so that it diffs well.

    For CPS-1 it lists only the program files, and only of Capcom's own sets.
    """
    root = ElementTree.fromstring(listing)
    numbers: dict[Row, int] = {}
    names = {machine.get("name") for machine in root.iter("machine")}
    sets = []
    for machine in sorted(root.iter("machine"), key=lambda machine: machine.attrib["name"]):
        origin = f"{machine.findtext('description')} {machine.findtext('manufacturer')}"
        if machine.get("isdevice") != "yes" and not (
            board == "cps1" and _UNOFFICIAL.search(origin)
        ):
            rows = (row for row in _rows(machine) if board == "cps2" or row[1] == "program")
            own = [numbers.setdefault(row, len(numbers)) for row in rows]
            name, parent = machine.attrib["name"], machine.get("cloneof")
            exceptions = dict(_EXCEPTIONS.get(name) or _EXCEPTIONS.get(parent or "", {}))
            if parent and parent not in names:
                merged = machine.iterfind("rom[@merge]")
                exceptions["merges"] = {rom.get("name"): rom.get("merge") for rom in merged}
            sets.append((name, machine.findtext("description"), parent, own, exceptions))
    return (
        f'{{"format":1,"board":"{board}","source":"MAME {root.attrib["build"].split()[0]}",\n'
        f'"sets":[\n{_lines(sets)}\n],\n"files":[\n{_lines(numbers)}\n]}}\n'
    ).encode()


def _lines(rows: Iterable[object]) -> str:
    return ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows)


def _rows(machine: ElementTree.Element) -> Iterator[Row]:
    roms = [rom.attrib for rom in machine.findall("rom") if rom.get("crc")]
    places = {(rom["region"], int(rom["offset"], 16)) for rom in roms}
    unswapped = _UNSWAPPED_SAMPLES & {machine.get("name"), machine.get("cloneof")}
    for rom in roms:
        region, offset = _REGIONS.get(rom["region"], "other"), int(rom["offset"], 16)
        byte_wide = offset % 2 or (rom["region"], offset + 1) in places
        load: Load = "plain"
        if region == "graphics":
            load = "byte_of_8" if byte_wide else "word_of_8"
        elif region == "audio" and offset == 0:
            load = "banked"
        elif (region == "program" and rom["name"] not in _BIG_ENDIAN) or (
            region == "samples" and not unswapped
        ):
            load = "byte_of_2" if byte_wide else "swapped"
        yield rom["name"], region, offset, int(rom["size"]), load, int(rom["crc"], 16), rom["sha1"]


def regenerate(board: str) -> None:
    try:
        target = Path(port.boards.__file__).with_name(board) / "catalogue.json"
        write_bytes(target, catalogue_text(mame_listing(board), board))
    except PortError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    regenerate("cps2")
