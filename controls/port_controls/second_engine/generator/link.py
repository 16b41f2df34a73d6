"""Assembling a game with GNU binutils, and reading its truth. No kernel analysis takes part."""

import re
from pathlib import Path

import numpy as np

from port.rig.toolchain import run_tool
from port_controls.samples.answers import Relocation
from port_controls.second_engine.generator.listing import STATEMENT_LABEL, Listing, read_listing
from port_controls.second_engine.generator.ram import Ram
from port_controls.second_engine.generator.source import Source
from port_controls.second_engine.generator.truth import IdTable, Item, SpriteTile, Truth

_LABEL = re.compile(r"^(\w+) t (\w+)$", re.MULTILINE)
_ABSOLUTE = re.compile(r"^(\w+) R_68K_(16|32) ", re.MULTILINE)
_LIST_HEAD = 10  # bytes of a sprite list before its first code
_BUS = 0xFFFFFF  # a pointer may keep a number in its top byte


def link(source: Source, ram: Ram, host: Ram | None, folder: Path) -> tuple[bytes, Truth]:
    """The program as its readers see it. With `host`, the truth also has the translated words."""
    listing = read_listing(source.text)
    for name, data in source.included.items():
        (folder / name).write_bytes(data)
    ported = _assemble(listing, ram.ported_to(host), folder) if host else None
    plain = _assemble(listing, ram, folder)
    symbols = run_tool("nm", "--no-sort", "game.elf", folder=folder).decode()
    labels = {name: int(address, 16) for address, name in _LABEL.findall(symbols)}
    starts = [labels.pop(f"{STATEMENT_LABEL}{k}") for k in range(len(listing.statements))]
    spans = zip(starts, [*starts[1:], len(plain)], listing.statements, strict=True)
    return plain, Truth(
        ram=ram,
        items=tuple(Item(a, b - a, s.kind, s.owners, s.text, s.tags) for a, b, s in spans if b > a),
        labels=labels,
        relocations=_relocations(plain, folder),
        id_tables=tuple(
            IdTable(name, labels[name], kind, int(stride), view, int(count))
            for name, kind, stride, view, count in listing.id_tables
        ),
        tiles={
            name: tuple(sorted(sheet.first + tile for tile in set(sheet.used)))
            for name, sheet in source.art.sheets.items()
        },
        sprites=tuple(
            SpriteTile(
                labels[made.label] + _LIST_HEAD + k * (4 if made.mixed else 2), s.tile, s.attributes
            )
            for made in source.art.made
            for k, s in enumerate(made.sprites)
        ),
        translated=_changed_words(plain, ported or plain),
    )


def _assemble(listing: Listing, ram: Ram, folder: Path) -> bytes:
    lines = [f".equ f_{name},{offset}" for name, offset in ram.fields.items()]
    lines += [f".equ g_{name},{offset}" for name, offset in ram.globals.items()]
    text = "\n".join([*lines, *listing.lines, ""]).encode()
    run_tool("as", "--register-prefix-optional", "-o", "game.o", folder=folder, stdin=text)
    place = ("-Ttext=0", "-e", "0", "--emit-relocs")
    run_tool("ld", *place, "game.o", "-o", "game.elf", folder=folder)
    run_tool("objcopy", "-O", "binary", "-j", ".text", "game.elf", "game.bin", folder=folder)
    return (folder / "game.bin").read_bytes()


def _relocations(plain: bytes, folder: Path) -> tuple[Relocation, ...]:
    listed = run_tool("objdump", "-r", "game.elf", folder=folder).decode()
    sites = sorted((int(at, 16), int(bits) // 8) for at, bits in _ABSOLUTE.findall(listed))
    return tuple(
        Relocation(at, size, False, int.from_bytes(plain[at : at + size]) & _BUS)
        for at, size in sites
    )


def _changed_words(old: bytes, new: bytes) -> tuple[tuple[int, int], ...]:
    before, after = np.frombuffer(old, ">u2"), np.frombuffer(new, ">u2")
    return tuple((2 * int(k), int(after[k])) for k in np.flatnonzero(before != after))
