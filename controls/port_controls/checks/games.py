"""Loading: the cipher, graphics, the catalogue, writing a set back, and cartridge dumps."""

import functools
import hashlib
import json
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from port.boards.cps2.catalogue import catalogue, known_set
from port.boards.cps2.cipher import decrypt, encrypt
from port.boards.cps2.graphics import TILE_SIZE, colour, decode_tiles
from port.boards.cps2.key import decode_key, encode_key
from port.boards.cps2.regions import join_region, split_regions
from port.boards.load import load_image
from port.build.catalogue import mame_listing
from port.build.sets import write_zip
from port.rig import mame, probes
from port.rom.image import Image
from port.rom.layout import Region
from port_controls.checks.support import programs
from port_controls.control import Figure, Trial, Unavailable, control, holds, same, share
from port_controls.inputs import airstriker

_READ_BACK = "answers read back from MAME 0.251 for invented keys and data"
_SOUND: Mapping[Region, str] = {"audio": ":audiocpu", "samples": ":qsound"}
# Between them, every way in which a file is loaded, and most of what MAME's listing leaves out.
_RANDOM_SETS = ("xmvsf", "choko", "mvscjsing", "ssf2us2", "avsp")


def _vectors(trial: Trial) -> Any:
    text = resources.files(__package__).joinpath("vectors.json").read_text(encoding="utf-8")
    return json.loads(trial.uses_bytes("vectors.json", text.encode()))


def _flipped(data: bytes, at: int) -> bytes:
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@control(tier="synthetic", truth=_READ_BACK, twin="one bit of each master key is flipped")
def cipher_vectors(trial: Trial) -> Iterator[Figure]:
    image = (np.arange(1 << 21, dtype=np.uint32) * np.uint32(2654435761) >> 16).astype(">u2")
    keys, words, inverses, hashes = [], [], [], []
    for known in _vectors(trial)["keys"]:
        file = bytes.fromhex(known["key_file"])
        key = decode_key(_flipped(file, 15) if trial.damaged else file)
        stated = int(known["master_key"], 16), int(known["limit"], 16), file
        keys.append((key.master, key.limit, encode_key(key)) == stated)
        for word in known["words"]:
            stored, plain = bytes.fromhex(word["cipher"]), bytes.fromhex(word["plain"])
            words.append(decrypt(stored, key, int(word["address"], 16)) == plain)
            inverses.append(encrypt(plain, key, int(word["address"], 16)) == stored)
        digest = hashlib.sha256(decrypt(image.tobytes(), key)).hexdigest()
        hashes.append(digest == known["whole_image"]["sha256_of_opcode_view_big_endian"])
    yield share("words decrypted", sum(words), len(words))
    yield share("words encrypted", sum(inverses), len(inverses))
    yield share("key files decoded and encoded", sum(keys), len(keys))
    yield share("4 MiB opcode views with MAME's hash", sum(hashes), len(hashes))


@control(tier="synthetic", truth=_READ_BACK, twin="each byte is put one word further into its file")
def graphics_vectors(trial: Trial) -> Iterator[Figure]:
    vectors = _vectors(trial)
    offsets, pixels = [], []
    for known in (known for known in vectors["gfx"] if known["layout"].startswith("cps2")):
        layout, tile = known_set(known["set"]).layout, int(known["tile"], 16)
        files = {part.name: bytes(part.size) for part in layout.parts("graphics")}
        file = bytearray(files[known["file"]])
        file[int(known["file_offset"], 16) ^ 2 * trial.damaged] = int(known["byte"], 16)
        region = join_region(layout, "graphics", files | {known["file"]: bytes(file)})
        offsets.append(region[int(known["region_offset"], 16)] == int(known["byte"], 16))
        expected = np.zeros((1, 16, 16), np.uint8)
        expected[0, known["y"], known["x"]] = known["pen"]
        pens = decode_tiles(region[tile * TILE_SIZE : (tile + 1) * TILE_SIZE])
        pixels.append(np.array_equal(pens, expected))
    yield share("file bytes at their region offset", sum(offsets), len(offsets))
    yield share("tiles with the right pixel", sum(pixels), len(pixels))
    yield same(
        "palette colours",
        [bytes(colour(int(known["word"], 16))).hex() for known in vectors["palette"]],
        [known["rgb"] for known in vectors["palette"]],
    )


def random_files(name: str) -> dict[str, bytes]:
    """Seeded noise under a set's names. The key's limit falls inside the program."""
    files = {}
    for part in known_set(name).files:
        seed = int.from_bytes(hashlib.sha256(f"{name}/{part.name}".encode()).digest())
        files[part.name] = np.random.PCG64(seed).random_raw(part.size // 8 + 1).tobytes()
        files[part.name] = files[part.name][: part.size]
        if part.region == "key":  # its first twelve bits hold the limit: 0xbc000
            files[part.name] = b"\x2f\x00" + files[part.name][2:]
    return files


def _region(tag: str) -> probes.Probe[bytes]:
    graphics = probes.graphics()
    return probes.Probe(graphics.lua.replace(":gfx", tag), graphics.read)


@functools.lru_cache(maxsize=1)
def _in_mame(name: str) -> dict[str, bytes]:
    wanted = {
        "data": probes.memory(0, 0x400000),
        "opcode": probes.opcode_view(),
        "graphics": probes.graphics(),
        **{str(region): _region(tag) for region, tag in _SOUND.items()},
    }
    seen = mame.run(mame.cps2(name, random_files(name)), wanted.values())
    return {view: seen[probe] for view, probe in wanted.items()}


def _zipped(path: Path, files: Mapping[str, bytes]) -> Path:
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def _uses_files(trial: Trial, name: str) -> dict[str, bytes]:
    files = random_files(name)
    trial.uses_bytes(f"random {name}", b"".join(files.values()))
    return files


def random_set(name: str, trial: Trial) -> Iterator[Figure]:
    files, seen, layout = _uses_files(trial, name), _in_mame(name), known_set(name).layout
    if trial.damaged:
        first, second = (part.name for part in layout.parts("graphics")[:2])
        files[first], files[second] = files[second], files[first]
    with tempfile.TemporaryDirectory() as scratch:
        image = load_image(_zipped(Path(scratch, f"{name}.zip"), files))
        yield same("bytes of the graphics region", image.dump("gfx"), seen["graphics"])
    size = len(image.program.data)
    yield same("bytes of the opcode view", image.dump("opcode"), seen["opcode"][:size])
    padded = image.dump("data").ljust(0x400000, bytes([layout.program_fill]))
    yield same("bytes of the data view", padded, seen["data"])
    for region in _SOUND:
        joined = join_region(layout, region, files)
        yield same(f"bytes of the {region} region", joined, seen[region][: len(joined)])


_listing = functools.cache(mame_listing)


@control(
    tier="third_party",
    truth="the installed MAME's own listing",
    twin="the checksum of one file in the listing is changed",
)
def catalogue_listing(trial: Trial) -> Iterator[Figure]:
    root = ElementTree.fromstring(_listing())
    if (version := f"MAME {root.attrib['build'].split()[0]}") != catalogue().source:
        raise Unavailable(f"{version} is installed", f"This control needs {catalogue().source}.")
    machines = sorted(root.iterfind("machine[@isdevice='no']"), key=lambda m: m.attrib["name"])
    sets = [(m.get("name"), m.findtext("description"), m.get("cloneof")) for m in machines]
    fields = ("name", "offset", "size", "crc", "sha1")
    files = [
        " ".join([machine.attrib["name"], *(rom.attrib[field] for field in fields)])
        for machine in machines
        for rom in machine.iterfind("rom[@crc]")
    ]
    trial.uses_bytes("MAME's CPS-2 listing", "\n".join(files).encode())
    if trial.damaged:
        files[0] = files[0][:-8] + "0" * 8
    known = catalogue().sets.values()
    yield same(
        "sets with MAME's title and parent", [(s.name, s.title, s.parent) for s in known], sets
    )
    ours = [
        f"{s.name} {p.name} {p.offset:x} {p.size} {p.crc32:08x} {catalogue().sha1[p.checksum]}"
        for s in known
        for p in s.files
    ]
    yield same("files with MAME's name, place, size and hashes", ours, files)


@control(
    tier="synthetic",
    truth="the files that went in",
    twin="one bit of the decrypted program is flipped",
)
def round_trip(trial: Trial) -> Iterator[Figure]:
    files = _uses_files(trial, "spf2t")
    with tempfile.TemporaryDirectory() as scratch:
        image = load_image(_zipped(Path(scratch, "in.zip"), files))
        rebuilt = _rebuilt(image, trial.damaged)
        yield same("files rebuilt from the views", sorted(rebuilt.items()), sorted(files.items()))
        first, second = Path(scratch, "1.zip"), Path(scratch, "2.zip")
        write_zip(first, rebuilt)
        write_zip(second, dict(reversed(rebuilt.items())))
        with zipfile.ZipFile(first) as archive:
            written = [(name, archive.read(name)) for name in archive.namelist()]
        yield same("files read back from the zip", written, sorted(files.items()))
        yield holds("two zips of them are identical", first.read_bytes() == second.read_bytes())


def _rebuilt(image: Image, damaged: bool) -> dict[str, bytes]:
    assert image.layout and image.key and image.files
    key, opcodes = decode_key(image.key), image.dump("opcode")
    regions: dict[Region, bytes] = {
        "program": encrypt(_flipped(opcodes, 0x1000) if damaged else opcodes, key),
        "graphics": image.dump("gfx"),
        "key": image.key,
        **{region: join_region(image.layout, region, image.files()) for region in _SOUND},
    }
    return split_regions(image.layout, regions)


@functools.cache
def _cartridge_in_mame(cartridge: bytes) -> bytes:
    view = probes.memory(0, len(cartridge))
    return mame.run(mame.genesis(cartridge), [view])[view]


@control(
    tier="third_party",
    truth="the bytes that MAME's Mega Drive shows its CPU",
    twin="two blocks of the SMD dump change places",
)
def airstriker_forms(trial: Trial) -> Iterator[Figure]:
    plain = trial.uses(airstriker.rom()).data
    seen = _cartridge_in_mame(plain)
    padded = plain + bytes(-len(plain) % 0x4000)  # an SMD dump holds whole blocks
    blocks = [padded[at : at + 0x4000] for at in range(0, len(padded), 0x4000)]
    if trial.damaged:
        blocks[1], blocks[2] = blocks[2], blocks[1]
    header = bytes([len(blocks), 3, 0, 0, 0, 0, 0, 0, 0xAA, 0xBB, 6]).ljust(0x200, b"\0")
    forms = {
        "plain": plain,
        "byte-swapped": np.frombuffer(plain, np.uint16).byteswap().tobytes(),
        "SMD": header + b"".join(block[1::2] + block[0::2] for block in blocks),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for form, dump in forms.items():
            (path := Path(scratch, "game.bin")).write_bytes(dump)
            expected = seen.ljust(len(padded), b"\0") if form == "SMD" else seen
            yield same(f"bytes of the {form} dump", load_image(path).program.data, expected)


CONTROLS = [
    cipher_vectors,
    graphics_vectors,
    *(
        control(
            name=f"random_{name}",
            tier="synthetic",
            truth=f"MAME's own views of seeded noise under {name}'s file names",
            twin="two graphics files change places",
        )(functools.partial(random_set, name))
        for name in _RANDOM_SETS
    ),
    catalogue_listing,
    round_trip,
    airstriker_forms,
    *programs.CONTROLS,
]
