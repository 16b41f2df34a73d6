"""Which pen each pixel of a sheet means. Editors and optimisers reorder a PNG's palette."""

from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from port.analysis.rom import Rom
from port.boards.cps2.graphics import FALSE_COLOURS, TRANSPARENT_PEN, Bytes, colour
from port.core.errors import FormatError
from port.graphics.frames import game_palettes
from port.plan.graphics.png import PENS, Colour, IndexedImage, as_pens

Colours = tuple[Colour, ...]  # by pen
_TELLING = 4  # fewer colours may be in a palette by chance
KEEP = "If each index is meant as its pen, add keep_indices = true."


class PensUnknown(FormatError):
    code = "pens_unknown"


def known_palettes(roms: Iterable[Rom]) -> list[Colours]:
    """Those in which `portkernel picture` exports these games' fighters and tiles."""
    words = (palette for rom in roms for palette in game_palettes(rom))
    return list(dict.fromkeys([*(tuple(map(colour, each)) for each in words), FALSE_COLOURS]))


def repainted_pens(picture: IndexedImage, old: Bytes, palettes: Sequence[Colours]) -> Bytes:
    """`old` are the pens that the picture replaces."""
    if _is_as_exported(picture, palettes):
        return as_pens(picture)
    used = {picture.colours[index] for index in picture.painted}
    shared = [len(used.intersection(_drawn(picture, each))) for each in palettes]
    closest = [each for each, n in zip(palettes, shared, strict=True) if n == max(shared)]
    if max(shared) == len(used):
        pens = _by_best_palette(picture, old, closest)
        if len(used) >= _TELLING or not _looks_reordered(pens, old):
            return pens
    elif max(shared) >= _TELLING:
        index = next(i for i in picture.painted if picture.colours[i] not in closest[0])
        raise PensUnknown(
            f"{picture.name} has {_spelled(picture.colours[index])} at {picture.place(index)}, "
            "which is not in the game's palette that has its other colours",
            f"Paint with that palette's colours. {KEEP}",
        )
    pens = as_pens(picture)
    whole = len(picture.colours) >= PENS and picture.clear <= {TRANSPARENT_PEN}
    if not whole or _looks_reordered(pens, old):
        raise PensUnknown(
            f"the colours of {picture.name} are no palette that is known, and they may have been "
            "reordered, as saving a PNG often does",
            f"Paint over an export that was made with --fighter, or with no colours. {KEEP}",
        )
    return pens


def in_known_order(picture: IndexedImage, palettes: Sequence[Colours]) -> IndexedImage:
    """A new sheet in the colours of a known palette gets that palette's pens."""
    used = {picture.colours[index] for index in picture.painted}
    fitting = [each for each in palettes if used <= set(each[:TRANSPARENT_PEN])]
    if len(used) < _TELLING or not fitting or _is_as_exported(picture, fitting):
        return picture
    if any(_is_in_place(picture, each) for each in fitting):
        return picture
    if len({tuple(each.index(one) for one in used) for each in fitting}) > 1:
        raise _several(picture)
    table = np.full(256, TRANSPARENT_PEN, np.uint8)
    for index in picture.painted:
        table[index] = _only_pen(picture, index, _pens_of(picture, index, fitting[0]))
    return attrs.evolve(
        picture,
        indices=table[picture.indices],
        colours=fitting[0],
        clear=frozenset([TRANSPARENT_PEN] if picture.clear else []),
        painted=tuple(sorted({int(table[index]) for index in picture.painted})),
    )


def check_agrees(name: str, words: Sequence[int], other: str, theirs: Sequence[int]) -> None:
    """Sheets with the same colours are often drawn with one palette. `words` are 0 if unused."""
    own, others = {*words} - {0}, {*theirs} - {0}
    if len(own & others) < _TELLING or not (own <= others or others <= own):
        return
    if any(word in others and word != there for word, there in zip(words, theirs, strict=False)):
        raise PensUnknown(
            f"{name} has the colours of {other} in another order, so they cannot share a palette",
            f"Save both with one palette. {KEEP}",
        )


def _is_as_exported(picture: IndexedImage, palettes: Sequence[Colours]) -> bool:
    """The whole palette is there, so even equal colours keep their own pens."""
    drawn = picture.colours[:TRANSPARENT_PEN]
    return any(drawn == each[:TRANSPARENT_PEN] and _is_in_place(picture, each) for each in palettes)


def _is_in_place(picture: IndexedImage, palette: Colours) -> bool:
    return all(i < TRANSPARENT_PEN and picture.colours[i] == palette[i] for i in picture.painted)


def _drawn(picture: IndexedImage, palette: Colours) -> Colours:
    """A file that has lost its transparency shows pen 15's colour there."""
    return palette[:TRANSPARENT_PEN] if picture.clear else palette


def _by_best_palette(picture: IndexedImage, old: Bytes, palettes: Sequence[Colours]) -> Bytes:
    """By the one in which most of the picture is unchanged."""
    rgb = np.zeros((256, 3), np.uint8)
    rgb[: len(picture.colours)] = picture.colours
    painted = np.isin(picture.indices, picture.painted)
    shown, drawn = rgb[picture.indices], (old != TRANSPARENT_PEN) | (not picture.clear)
    kept = [painted & drawn & (np.array(p, np.uint8)[old] == shown).all(axis=2) for p in palettes]
    best, same = max(zip(palettes, kept, strict=True), key=lambda pair: np.count_nonzero(pair[1]))
    for other in palettes:  # a second costume may be the same colours in another order
        rivalled = [
            i for i in picture.painted if _pens_of(picture, i, other) != _pens_of(picture, i, best)
        ]
        at = np.isin(picture.indices, rivalled)
        if rivalled and 2 * same[at].sum() <= at.sum():
            raise _several(picture)
    table = np.full(256, TRANSPARENT_PEN, np.uint8)
    for index in np.unique(picture.indices[painted & ~same]).tolist():
        pens = _pens_of(picture, index, best)
        in_use = [pen for pen in pens if (old == pen).any()]
        table[index] = _only_pen(picture, index, in_use or pens)
    return np.where(same, old, table[picture.indices])


def _pens_of(picture: IndexedImage, index: int, palette: Colours) -> list[int]:
    wanted = picture.colours[index]
    return [pen for pen, each in enumerate(_drawn(picture, palette)) if each == wanted]


def _only_pen(picture: IndexedImage, index: int, pens: Sequence[int]) -> int:
    if len(pens) > 1:
        raise PensUnknown(
            f"{picture.name} paints with {_spelled(picture.colours[index])}, which is both pen "
            f"{pens[0]} and pen {pens[1]}",
            f"Save it with the palette as it was exported. {KEEP}",
        )
    return pens[0]


def _several(picture: IndexedImage) -> PensUnknown:
    return PensUnknown(
        f"several of the game's palettes have the colours of {picture.name}, as different pens",
        f"Save it with the palette as it was exported. {KEEP}",
    )


def _looks_reordered(pens: Bytes, old: Bytes) -> bool:
    """Does some pen lie mostly where another one did in the old tiles, and cover most of it?"""
    pairs = pens.astype(np.intp).ravel() * PENS + old.ravel()
    counts = np.bincount(pairs, minlength=PENS * PENS).reshape(PENS, PENS)
    drawn = counts[:TRANSPARENT_PEN, :TRANSPARENT_PEN]
    paired = (2 * drawn > drawn.sum(axis=0)) & (2 * drawn > drawn.sum(axis=1)[:, None])
    return bool(paired.sum() > paired.trace())


def _spelled(rgb: Colour) -> str:
    return f"#{bytes(rgb).hex()}"
