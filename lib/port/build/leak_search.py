"""Searching games for bytes that are about to be published in a patch or a package."""

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from port.boards.cps2.graphics import TILE_SIZE
from port.boards.words import swapped
from port.build.pixels import Quarters
from port.core.errors import PatchError, PortError
from port.core.paths import real_path
from port.rom.image import Image
from port.rom.patches.matches import Wanted
from port.workspace.build_receipts import readable_receipts
from port.workspace.port_toml import Workspace
from port.workspace.recipe import recipe_image

RUN = 15  # bytes: the shortest run that is always found
_UNRELATED_RUN = 24  # among many games, shorter runs of common instructions match by chance
_PLAIN = 8  # a few rows of a tile with no more distinct bytes than this are anyone's
_Marks = NDArray[np.bool_]


@attrs.frozen
class Sample:
    data: bytes
    offset: int  # in its file, program or graphics
    # Which bytes are published, if `data` is whole tiles.
    pixels: _Marks | None = attrs.field(default=None, eq=False)
    any_order: bool = False  # it is searched in other byte orders too


@attrs.frozen
class Haystack:
    """One game: its views and its files."""

    name: str
    regions: tuple[bytes, ...]
    named: bool = True  # the user or the config gave it, so shorter runs count
    # It may be an earlier version of the same work, so what it has at the same offset is not its.
    is_hack: bool = False
    graphics: bytes = b""  # unshuffled, to be searched for pixels
    programs: tuple[bytes, ...] = ()  # to be searched as chips of any width would store them

    @classmethod
    def of(
        cls,
        name: str,
        image: Image | None,
        files: Sequence[bytes],
        *,
        named: bool = True,
        is_hack: bool = False,
    ) -> "Haystack":
        if image is None:
            return cls(name, tuple(files), named, is_hack)
        regions = (*views_of(image), *files)
        return cls(name, regions, named, is_hack, _graphics(image), _programs(image))


class Search:
    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = samples
        self._wanted = Wanted(sample.data for sample in samples)
        self._any_order = Wanted(sample.data if sample.any_order else b"" for sample in samples)

    def marks(self, game: Haystack) -> list[_Marks]:
        """For each sample, which of its bytes the game has, in any form."""
        forms = self.runs(game), self.reordered(game), self.pixels(game)
        return [a | b | c for a, b, c in zip(*forms, strict=True)]

    def runs(self, game: Haystack) -> list[_Marks]:
        """The bytes that the game has as they are."""
        marks, longest = self._blank(), 0
        for number, start, run in self._quoted(self._wanted, game.regions, game, RUN):
            marks[number][start : start + len(run)], longest = True, max(longest, len(run))
        return marks if game.named or longest >= _UNRELATED_RUN else self._blank()

    def reordered(self, game: Haystack) -> list[_Marks]:
        """The bytes that the game has in another order."""
        marks = self._blank()
        regions = _byte_orders(game) if any(self._any_order.pieces) else ()
        for number, start, run in self._quoted(self._any_order, regions, game, _UNRELATED_RUN):
            if not _is_ramp(run):
                marks[number][start : start + len(run)] = True
        return marks

    def pixels(self, game: Haystack) -> list[_Marks]:
        """The bytes of the tiles that show the game's art."""
        marks = self._blank()
        art = [(s, s.pixels, m) for s, m in zip(self._samples, marks, strict=True)]
        tiles = [(s, held, m) for s, held, m in art if held is not None]
        if not (tiles and game.graphics):
            return marks
        places = [
            range(s.offset // TILE_SIZE, (s.offset + len(s.data)) // TILE_SIZE) for s, _, _ in tiles
        ]
        # As one run, since a sheet's tiles may be seated in many short ones.
        taken = Quarters(game.graphics, places if game.is_hack else ()).taken(
            b"".join(sample.data for sample, _, _ in tiles),
            np.concatenate([held for _, held, _ in tiles]),
        )
        for _, held, marked in tiles:
            marked[:], taken = taken[: len(held)] & held, taken[len(held) :]
        return marks

    def _blank(self) -> list[_Marks]:
        return [np.zeros(len(sample.data), np.bool_) for sample in self._samples]

    def _quoted(
        self, wanted: Wanted, regions: Iterable[bytes], game: Haystack, shortest: int
    ) -> Iterator[tuple[int, int, bytes]]:
        """Each run that counts as the game's, after the number of its sample and its start."""
        found = (run for region in regions for run in wanted.quotes(region, shortest))
        for number, start, size, _ in found:
            sample = self._samples[number]
            at, run = sample.offset + start, sample.data[start : start + size]
            is_own = game.is_hack and any(region.startswith(run, at) for region in game.regions)
            is_plain = sample.pixels is not None and size < TILE_SIZE and len(set(run)) <= _PLAIN
            if not (is_own or is_plain):
                yield number, start, run


def _byte_orders(game: Haystack) -> Iterator[bytes]:
    """Each region with its pairs swapped, and the program in the other orders of ROM files."""

    def shuffled(data: bytes, first: int, unit: str, count: int) -> bytes:
        units = max(len(data) - first, 0) // np.dtype(unit).itemsize // count * count
        return np.frombuffer(data[first:], unit, units).reshape(-1, count)[:, ::-1].tobytes()

    yield from map(swapped, game.regions)
    for program in game.programs:
        yield from (shuffled(program, 1, "u1", 2), program[0::2], program[1::2])
        for first in (0, 2):
            yield from (shuffled(program, first, "u1", 4), shuffled(program, first, "u2", 2))


def _is_ramp(run: bytes) -> bool:
    """Anyone's table of counting bytes or words is some other table in another order."""
    values = np.frombuffer(run, np.uint8)
    return any(len(set((values[n:] - values[:-n]).tolist())) <= 4 for n in (1, 2, 4))


def views_of(image: Image) -> tuple[bytes, ...]:
    return (*_programs(image), *filter(None, [_graphics(image)]))


def _programs(image: Image) -> tuple[bytes, ...]:
    program = image.program
    return (program.data, *([program.opcodes] if program.opcodes != program.data else []))


def _graphics(image: Image) -> bytes:
    """Empty if they are missing or damaged."""
    with contextlib.suppress(PortError):
        return image.graphics() if image.graphics else b""
    return b""


def files_of(image: Image) -> tuple[bytes, ...]:
    """As they were dumped, sound too. Those that are missing or damaged are left out."""
    found: list[bytes] = []
    if image.files:
        for name in image.files.names:
            with contextlib.suppress(PortError):
                found += image.files.hold([name]).values()
    return tuple(found)


def workspace_games(
    workspace: Workspace, without: Collection[str] = ()
) -> Iterator[tuple[str, Image]]:
    """Each set but the builds' own outputs, one at a time. One that does not load is an error."""
    outputs = {workspace.root / r.out for r in readable_receipts(workspace.files()).values()}
    built = set(map(real_path, outputs))
    for name, entry in workspace.sets.items():
        path = workspace.recipe(name).path
        to_be_built = entry.base and not entry.sha256 and not os.path.lexists(path)
        if name in without or real_path(path) in built or to_be_built:
            continue
        try:
            yield name, _unpinned(workspace, name)
        except PortError as error:
            raise PatchError(
                f"the set {name} cannot be searched for bytes that were taken from it: "
                + error.cause,
                f"Nothing was written. Put it back, or take [sets.{name}] out of port.toml.",
            ) from None


def _unpinned(workspace: Workspace, name: str) -> Image:
    """Its bytes count whatever its hash, hints and facts are."""
    image = None
    for recipe in map(workspace.recipe, reversed(workspace.lineage(name))):
        image = recipe_image(recipe, image)
    assert image is not None
    return image
