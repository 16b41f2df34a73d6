"""An FBNeo RomData file: it gives a driver another zip, and another list of files.

The format is that of src/burner/win32/romdata.cpp, and files are placed as by CpsGetROMs in
src/burn/drv/capcom/cps.cpp.
"""

from collections.abc import Iterator, Mapping

from port.build.built_set import Made
from port.build.targets.common import MARK, Described, Names, Unsupported, groups
from port.rom.layout import Layout, Load, Part, Region

_KINDS: Mapping[Region, tuple[tuple[Load, ...], str]] = {
    "program": (("swapped",), "CPS2_PRG_68K | BRF_ESS | BRF_PRG"),
    "graphics": (("word_of_8",), "CPS2_GFX | BRF_GRA"),
    "audio": (("banked", "plain"), "CPS2_PRG_Z80 | BRF_ESS | BRF_PRG"),
    "samples": (("swapped",), "CPS2_QSND | BRF_SND"),
    "key": (("plain",), "CPS2_ENCRYPTION_KEY"),
}


def romdata(made: Made, names: Names) -> Described:
    if made.layout is None or made.known is None or made.board != "cps2":
        raise Unsupported("RomData borrows a driver, and FBNeo has none for this game and board")
    lines = [
        f"// {MARK}. Not run in FBNeo.",
        f"ZipName: {names.archive}",
        f"DrvName: {made.known.name}",
        f'FullName: "{names.plain_title}"',
        "",
    ]
    for region, (loads, kind) in _KINDS.items():
        for part in _in_order(made.layout, region, loads):
            crc32 = made.crc32[part.name]
            lines.append(f'"{part.name}", {part.size:#08x}, {crc32:#010x}, {kind}')
    use = f"copy the set to its ROM folder as {names.archive}.zip, and load this as RomData"
    return Described("\n".join(lines) + "\n", use)


def _in_order(layout: Layout, region: Region, loads: tuple[Load, ...]) -> Iterator[Part]:
    """A list has no offsets, so each file must belong where FBNeo would put it."""
    found = groups(layout, region)
    if not found:
        raise Unsupported(f"FBNeo needs {region} files")
    spans = [group[0].end - group[0].start for group in found]
    if region == "graphics" and spans == sorted(spans):  # each group then takes the largest's room
        spans = [spans[-1]] * len(spans)
    at = 0
    for group, span in zip(found, spans, strict=True):
        whole = len(group) == (4 if region == "graphics" else 1)
        alike = all(part.load in loads and part.size == group[0].size for part in group)
        if not (whole and alike and group[0].start == at):
            raise Unsupported(f"a plain list cannot place {group[0].name} as this set does")
        at += span
        yield from group
