"""Identify a ROM: which game and revision it is, file by file."""

from collections.abc import Iterator, Sequence
from typing import Literal

import attrs

from port.analysis.rom import Rom
from port.boards.cps2.key import decode_key
from port.boards.cps2.reset import WRONG_KEY
from port.core.address import BUS_MASK, Address
from port.core.result import Coverage, Finding, Gap, Result, conclude
from port.core.words import counted, some
from port.rom.identity import FileState, Identity, Match
from port.rom.image import Image
from port.rom.layout import Size

KeyState = Literal["live", "dead", "wrong", "missing", "not_read", "none"]


@attrs.frozen
class Identification:
    description: str
    board: str
    match: Match
    # The catalogue's names, given only if some file has that game's contents.
    game: str | None
    revision: str | None
    title: str | None
    layout: str | None  # the catalogued set whose file layout was used, whatever the contents
    plugin: str | None
    program_size: Size | None
    program_sha256: str | None
    key: KeyState
    limit: Address | None  # the key's own, which can lie beyond the program
    files: tuple[FileState, ...] = ()
    other_sets: tuple[str, ...] = ()


def identify(rom: Rom) -> Result[Identification]:
    """To list what an incomplete set lacks, load it with `allow_missing=True`."""
    image = rom.image
    found = Identification(
        description=f"a {image.board} image, which no catalogue here lists",
        board=image.board,
        match="unknown",
        game=None,
        revision=None,
        title=None,
        layout=None,
        plugin=rom.game.name if rom.game else None,
        program_size=len(image.program.data) or None,
        program_sha256=image.sha256 if image.program.data else None,
        key="none",
        limit=None,
    )
    inputs = rom.inputs if image.program.data else {}
    if image.identity is None:
        gap = Gap("the game's name", f"there is no catalogue for {image.board}", needed=False)
        coverage = Coverage(f"loading {image.name}", ("the program's SHA-256",), (gap,))
        return conclude(found, (), coverage, inputs)

    identity = image.identity()
    wrong_key = any(finding.code == WRONG_KEY for finding in rom.findings)
    found = attrs.evolve(
        found,
        description=_describe(identity),
        match=identity.match,
        layout=identity.set,
        key="wrong" if wrong_key else _key_state(image, identity),
        limit=decode_key(image.key).limit if image.key else None,
        files=identity.files,
        other_sets=identity.other_sets,
    )
    if identity.match not in ("layout", "unknown"):
        found = attrs.evolve(
            found, game=identity.family, revision=identity.set, title=identity.title
        )
    findings = [*_file_findings(image, identity), *_set_findings(image, identity)]
    if not wrong_key:
        findings += _start_findings(image)
    return conclude(found, findings, _coverage(image, identity), inputs)


def _describe(identity: Identity) -> str:
    revision = f"{identity.set}, {identity.title}"
    return {
        "exact": revision,
        "incomplete": f"an incomplete {revision}",
        "modified": f"a modified {identity.family}; the closest revision is {revision}",
        "layout": f"{identity.set}'s layout, contents unknown",
        "unknown": f"a set that {identity.catalogue} does not list, contents unknown",
    }[identity.match]


def _key_state(image: Image, identity: Identity) -> KeyState:
    if image.key:
        return "dead" if decode_key(image.key).limit is None else "live"
    if image.board == "cps1":
        return "none"
    lost = any(file.region == "key" and file.state == "missing" for file in identity.files)
    return "missing" if lost else "not_read"


def _file_findings(image: Image, identity: Identity) -> Iterator[Finding]:
    if missing := [file.name for file in identity.files if file.state == "missing"]:
        remedy = "Add them to the set. A key may also lie beside it."
        if parent := identity.missing_parent:
            remedy = f"Put the parent set, {parent}.zip, beside it, or use a non-merged set."
        yield Finding("missing_files", "blocker", image.name, f"Missing: {some(missing)}.", remedy)
    for file in identity.files:
        place = file.found_as or file.name
        if file.size not in (None, file.expected_size):
            yield Finding(
                "wrong_size",
                "blocker",
                place,
                f"It has {file.size:,} bytes, but {file.name} should have {file.expected_size:,}.",
                "Replace the file, or declare a layout with its size in the workspace.",
            )
        if file.shadowed_by:
            yield Finding(
                "original_beside_patch",
                "warning",
                place,
                f"This patched file is measured, but MAME would run {file.shadowed_by} instead, "
                "because in an archive a matching checksum beats a matching name.",
                "Take the original out of the archive.",
            )
        if file.state == "modified" and file.crc32 == file.expected_crc32:
            yield Finding(
                "same_crc",
                "note",
                place,
                "It has the original's CRC-32 but other contents.",
                "Treat it as modified, whatever tools that check only the CRC-32 say.",
            )


def _start_findings(image: Image) -> Iterator[Finding]:
    program = image.program
    if program.holds(4, 4):
        start = program.number(4, 4, "opcode") & BUS_MASK
        if start % 2 or not program.holds(start, 2):
            yield Finding(
                "bad_reset_vector",
                "warning",
                image.name,
                f"{'With this key the' if image.key else 'The'} program would start at "
                f"{start:#08x}, where no code can be.",
                "Check that the key belongs to this revision, and the files' byte order.",
            )


def _set_findings(image: Image, identity: Identity) -> Iterator[Finding]:
    if identity.placed_by == "numbering":
        yield Finding(
            "layout_inferred",
            "note",
            image.name,
            "The files were placed by their numbers and sizes, which no catalogue confirms.",
            "If the emulator's driver places them otherwise, declare the layout in the workspace.",
        )
    if identity.equally_close and identity.match in ("modified", "incomplete"):
        yield Finding(
            "revision_uncertain",
            "note",
            image.name,
            f"These revisions are just as close: {some(identity.equally_close)}.",
            "Name the right one with --set NAME.",
        )
    if identity.other_sets:
        yield Finding(
            "merged_set",
            "note",
            image.name,
            f"It also holds {some(identity.other_sets)}.",
            "Choose one with --set NAME.",
        )


def _coverage(image: Image, identity: Identity) -> Coverage:
    computed = [file for file in identity.files if file.hashed == "computed"]
    listed = [file for file in identity.files if file.hashed == "directory"]
    examined, gaps = [], []
    if computed:
        examined.append(f"CRC-32 and SHA-1, computed from the contents, of {_count(computed)}")
    if listed:
        examined.append(f"size and CRC-32, taken from the archive's directory, of {_count(listed)}")
        gaps.append(Gap(f"the contents of {_count(listed)}", "not unpacked", needed=False))
    if identity.unused:
        gaps.append(Gap(some(identity.unused), "no part of this set", needed=False))
    return Coverage(_scope(image.name, identity), tuple(examined), tuple(gaps))


def _scope(name: str, identity: Identity) -> str:
    """A pass must not read as "this is the game" unless it is."""
    listed = f"{identity.catalogue}'s {identity.set}"
    return {
        "layout": f"the layout of {name} alone: its contents are not those of {listed}",
        "modified": f"{name} as a modified set: only some files match {listed}",
        "unknown": f"the loading of {name} alone: it matches no set of {identity.catalogue}",
    }.get(identity.match, f"the files of {name} against {identity.catalogue}")


def _count(files: Sequence[FileState]) -> str:
    regions = ", ".join(dict.fromkeys(file.region for file in files))
    return f"{counted(len(files), 'file')} ({regions})"
