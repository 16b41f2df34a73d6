"""Regenerate the bundled CPS-1 catalogue from MAME: `python -m port.build.cps1_catalogue`."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import port.boards.cps1
from port.build.catalogue import mame_listing
from port.store.atomic import write_bytes

_BIG_ENDIAN = {"dm-17.7j"}  # the driver says so, and the listing does not
_UNOFFICIAL = re.compile("bootleg|hack", re.IGNORECASE)  # the listing misleads about many of these


def catalogue_text(listing: bytes) -> bytes:
    """One line for each set, so that a new MAME makes a readable diff."""
    root, lines = ElementTree.fromstring(listing), []
    for machine in sorted(root.iterfind("machine[@isdevice='no']"), key=lambda m: m.attrib["name"]):
        title = machine.findtext("description")
        if _UNOFFICIAL.search(f"{title} {machine.findtext('manufacturer')}"):
            continue
        roms = [rom.attrib for rom in machine.iterfind("rom[@region='maincpu']")]
        offsets, rows = [int(rom["offset"], 16) for rom in roms], []
        for rom, offset in zip(roms, offsets, strict=True):
            whole = "plain" if rom["name"] in _BIG_ENDIAN else "swapped"
            load = "byte_of_2" if offset ^ 1 in offsets else whole
            rows.append(
                [rom["name"], offset, int(rom["size"]), load, int(rom["crc"], 16), rom["sha1"]]
            )
        lines.append(
            f'"{machine.get("name")}": {json.dumps([title, machine.get("cloneof"), rows])}'
        )
    source = f"MAME {root.attrib['build'].split()[0]}"
    return (
        f'{{"format": 1, "source": "{source}", "sets": {{\n' + ",\n".join(lines) + "\n}}\n"
    ).encode()


if __name__ == "__main__":
    path = Path(port.boards.cps1.__file__).with_name("catalogue.json")
    write_bytes(path, catalogue_text(mame_listing("cps1")))
