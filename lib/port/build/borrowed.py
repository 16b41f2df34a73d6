"""Searching games for bytes that are about to be published in a patch or a package."""

import contextlib
import os
from collections.abc import Collection, Iterator, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from port.core.errors import PatchError, PortError
from port.core.paths import real_path
from port.records.builds import readable_receipts
from port.records.workspace import Workspace
from port.rom.image import Image
from port.rom.patches.matches import Index, Wanted
from port.rom.patches.quotes import quotes

RUN = 15  # bytes: the shortest run that is always found
_UNRELATED_RUN = 24  # among many games, shorter runs of common instructions match by chance


@attrs.frozen
class Sample:
    data: bytes
    offset: int  # in its file, program or graphics


@attrs.frozen
class Haystack:
    """One game: its views and its files."""

    name: str
    regions: tuple[bytes, ...]
    named: bool = True  # the user or the config gave it, so shorter runs count
    # It may be an earlier version of the same work, so what it has at the same offset is not its.
    is_hack: bool = False


class Search:
    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = samples
        self._wanted = Wanted([sample.data for sample in samples])

    def marks(self, game: Haystack) -> list[NDArray[np.bool_]]:
        """For each sample, which of its bytes the game has."""
        marks = [np.zeros(len(sample.data), np.bool_) for sample in self._samples]
        longest = 0
        for region in game.regions:
            if not (index := Index(region, self._wanted)):
                continue
            for sample, marked in zip(self._samples, marks, strict=True):
                for start, size, _ in quotes(sample.data, index):
                    at, run = sample.offset + start, sample.data[start : start + size]
                    if size >= RUN and not (game.is_hack and region[at : at + size] == run):
                        marked[start : start + size], longest = True, max(longest, size)
        if not game.named and longest < _UNRELATED_RUN:
            return [np.zeros_like(marked) for marked in marks]
        return marks


def views_of(image: Image) -> tuple[bytes, ...]:
    """Graphics that are missing or damaged are left out."""
    program = image.program
    views = [program.data, *([program.opcodes] if program.opcodes != program.data else [])]
    with contextlib.suppress(PortError):
        views += [image.graphics()] if image.graphics else []
    return tuple(views)


def files_of(image: Image) -> tuple[bytes, ...]:
    """As they were dumped, sound too."""
    found: list[bytes] = []
    for part in image.layout.files if image.layout and image.read_parts else ():
        with contextlib.suppress(PortError):
            found += image.read_parts([part]).values() if image.read_parts else ()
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
    from port.boards.load import load_image
    from port.boards.patched import load_patched

    image = None
    for recipe in map(workspace.recipe, reversed(workspace.lineage(name))):
        image = load_patched(recipe.path, image) or load_image(
            recipe.path,
            board=recipe.board,
            base=recipe.base_address,
            set=recipe.set,
            layout=recipe.layout,
        )
    assert image is not None
    return image
