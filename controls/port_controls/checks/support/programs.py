"""Loading CPS-1 and Neo Geo programs. These controls belong to the games module."""

import functools
import hashlib
import struct
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from port.boards.load import load_image
from port.build.sets import write_folder
from port.core.ranges import without
from port.rig import mame, probes
from port.rig.programs import MAME, run_program
from port.rom.image import Program
from port_controls.control import Figure, Trial, control, holds, same

_MIB = 0x100000
_VECTORS = struct.pack(">64I", 0xFF8000, *[0x400] * 63)
_HEADER = _VECTORS + b"NEO-GEO\0"
# Pairs, swapped words, both, and pairs with a big-endian file.
_CPS1 = ("sf2", "sf2ce", "ffight", "ghouls")
# Swapped halves, two files in the first MiB, a banked P2, and a pair.
_NEO_GEO = ("mslug", "kotm", "aof3", "alpham2p")
_PROGRAM = ("maincpu", "cslot1:maincpu")


@functools.cache
def _listing() -> ElementTree.Element:
    with tempfile.TemporaryDirectory() as scratch:
        arguments = ["-noreadconfig", "-listxml", *_CPS1, *_NEO_GEO]
        return ElementTree.fromstring(run_program(MAME, arguments, folder=Path(scratch)))


def _roms(name: str) -> list[dict[str, str]]:
    return [rom.attrib for rom in _listing().iterfind(f"machine[@name='{name}']/rom")]


@functools.cache
def _invented(name: str) -> Mapping[str, bytes]:
    """Noise under the program's file names. MAME's view shows if the header was put in place."""
    start, files = _HEADER if name in _NEO_GEO else _VECTORS, {}
    roms = [rom for rom in _roms(name) if rom["region"] in _PROGRAM]
    paired = any(rom["offset"] == "1" for rom in roms)
    for rom in roms:
        seed = int.from_bytes(hashlib.sha256(rom["name"].encode()).digest())
        data = bytearray(np.random.PCG64(seed).random_raw(int(rom["size"]) // 8).tobytes())
        if paired and rom["offset"] in ("0", "1"):
            data[: len(start) // 2] = start[int(rom["offset"]) :: 2]
        elif rom is roms[0]:  # a first file that is listed at 0x100000 goes on at 0
            at = int(rom["offset"], 16)
            data[at : at + len(start)] = np.frombuffer(start, np.uint16).byteswap().tobytes()
        files[rom["name"]] = bytes(data)
    return files


@functools.cache
def _in_mame(name: str) -> bytes:
    """The CPU's first 3 MiB. Zeros stand in for the BIOS and every other file."""
    blanks = {rom["name"]: bytes(min(int(rom["size"]), 0x20000)) for rom in _roms(name)}
    files = {f"roms/{name}/{file}": data for file, data in {**blanks, **_invented(name)}.items()}
    # A Neo Geo shows its BIOS's vectors until this register is written.
    lua = 'at(0, function() space("program"):write_u8(0x3a0013, 0) end)'
    view = probes.memory(0, 3 * _MIB)
    before = [probes.action(lua)] if name in _NEO_GEO else []
    return mame.run(mame.Machine(name, files), [*before, view])[view]


def _loaded(files: Mapping[str, bytes], board: str | None = None) -> Program:
    with tempfile.TemporaryDirectory() as scratch:
        write_folder(Path(scratch, "set"), files)
        return load_image(Path(scratch, "set"), board=board).program


def _as_seen(what: str, program: Program, seen: bytes) -> Figure:
    spans = without([program.range], program.holes)
    ours = b"".join(program.read(span.start, span.size, "data") for span in spans)
    return same(f"bytes {what}", ours, b"".join(seen[span.start : span.end] for span in spans))


def invented_program(name: str, trial: Trial) -> Iterator[Figure]:
    files, seen = dict(_invented(name)), _in_mame(name)
    size = len(trial.uses_bytes(f"invented {name}", b"".join(files.values())))
    if trial.damaged:
        last = list(files)[-1]
        data = files[last]
        files[last] = data[:0x1000] + data[0x1FFF:0xFFF:-1] + data[0x2000:]
    program = _loaded(files)
    yield _as_seen("of the set", program, seen)
    mapped = len(program.data) - sum(hole.size for hole in program.holes)
    yield holds("all that the CPU sees at reset is loaded", mapped == min(size, 2 * _MIB))

    board = None if name in _NEO_GEO else "cps1"
    plain = (seen[:_MIB] + seen[2 * _MIB :] if name in _NEO_GEO else seen)[:mapped]
    forms = {
        "big-endian file": {"a.bin": plain},
        "word-swapped file": {"a.bin": np.frombuffer(plain, np.uint16).byteswap().tobytes()},
        "odd and an even file": {"a.bin": plain[1::2], "b.bin": plain[0::2]},
    }
    for form, bare in forms.items():
        yield _as_seen(f"as one {form}", _loaded(bare, board), seen)


CONTROLS = [
    control(
        name=f"program_{name}",
        tier="synthetic",
        truth=f"what MAME's CPU sees of an invented program under {name}'s file names",
        twin="4 KiB of the last file are reversed",
    )(functools.partial(invented_program, name))
    for name in (*_CPS1, *_NEO_GEO)
]
