"""The sample host dressed as a retail game: a catalogue entry, a plugin, and a dump to check."""

import contextlib
import functools
import hashlib
import zlib
from collections.abc import Iterator, Mapping, Sequence
from unittest import mock

import attrs

from port.boards.cps2.catalogue import catalogue, known_set
from port.boards.cps2.key import encode_key
from port.boards.cps2.regions import split_regions
from port.games.manager import Plugin, Plugins
from port.games.records import Game, Published, PublishedTable, Source
from port.rom.catalogue import KnownSet
from port.rom.layout import Layout, Part
from port_controls import samples

NAME = "standin"
KEY = f"{NAME}.key"
SOUND = f"{NAME}.11"
SOURCES = {"linker": Source("portkernel", "the sample host's linker map")}


@functools.cache
def _layout() -> Layout:
    """Without graphics, which no retail control decodes. A sound file stands for all the rest."""
    program = known_set(samples.HOST.set_name).layout.parts("program")
    parts = [attrs.evolve(part, name=f"{NAME}.{n:02}") for n, part in enumerate(program, 3)]
    parts += Part(SOUND, "samples", 0, 0x100, "plain"), Part(KEY, "key", 0, 20, "plain")
    return Layout(tuple(parts), "cps2")


def files(program: bytes | None = None) -> dict[str, bytes]:
    made = split_regions(_layout(), {"program": program or samples.program(samples.HOST)})
    return made | {SOUND: bytes(range(0x100)), KEY: encode_key(samples.HOST.key)}


@contextlib.contextmanager
def catalogued(
    name: str, contents: Mapping[str, bytes], parent: str | None = None
) -> Iterator[None]:
    """While this lasts, and in this process alone, the catalogue lists these files as `name`."""
    parts = tuple(attrs.evolve(p, crc32=zlib.crc32(contents[p.name])) for p in _layout().files)
    listed = catalogue()
    with (
        mock.patch.dict(listed.sets, {name: KnownSet(name, "A stand-in", parent, "cps2", parts)}),
        mock.patch.dict(
            listed.sha1, {p.checksum: hashlib.sha1(contents[p.name]).hexdigest() for p in parts}
        ),
        mock.patch.dict(listed.regions, {part.name: part.region for part in parts}),
    ):
        yield


def plugins(tables: Sequence[PublishedTable]) -> Plugins:
    names = {fighter.id: fighter.name for fighter in samples.HOST.fighters}
    published = Published(NAME, SOURCES, tables=tuple(tables))
    game = Game(NAME, "A stand-in", fighters=names, id_step=2, id_offset=0x52, published=published)
    return Plugins((Plugin(NAME, "portkernel", "", (game,), (NAME,)),))
