"""`port.load`: load a ROM by its path, with the loading options as keywords."""

import os
from collections.abc import Iterable
from pathlib import Path

from port.analysis.rom import Rom, SurveyCache
from port.core.address import parse_address
from port.games.hints import Hints
from port.workspace.argument_checks import checked
from port.workspace.recipe import Recipe, load_rom

_Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@checked
def load(
    path: str | os.PathLike[str],
    *,
    board: str | None = None,
    base: int | str | None = None,
    entries: Iterable[int | str] = (),
    set: str | None = None,
    plugin: str | None = None,
    hints: Hints | None = None,
    symbols: _Paths = (),
    traces: _Paths = (),
    tables: Iterable[str] = (),
    hack_of: Rom | None = None,
    allow_missing: bool = False,
    cache: SurveyCache | None = None,
) -> Rom:
    """Load a zip, a 7z, a folder or a file, with the facts of the plugin that knows its hash.

    Args:
        board: cps2, cps2-turbo, cps2-wide, cps2x, cps1, neogeo, megadrive, or raw for a bare image.
        base: The address of a raw image's first byte.
        entries: Addresses or labels where code starts.
        set: The MAME set whose file layout it has, if neither hashes nor names tell.
        plugin: The plugin or game whose facts to use, although the hash is not one of its own.
        hints: What you know that cannot be measured.
        symbols: Files of labels: ELF, ld maps, nm's output, equates or lists.
        traces: MAME traces, or lists of addresses that ran.
        tables: Id tables, each as NAME=ADDRESS,KIND,VIEW[,stride=N][,count=N].
        hack_of: The set it was made from. It inherits the facts whose bytes are unchanged.
            `path` may then be an IPS or BPS patch for it, or a folder or archive of them.
        allow_missing: Load a set that lacks files, with an empty program, for `identify` alone.
        cache: A `Cache`, to keep its survey on disk. Without one, nothing is written.
    """
    recipe = Recipe(
        Path(path),
        board=board,
        base_address=None if base is None else parse_address(base),
        set=set,
        plugin=plugin,
        hints=hints or Hints(),
        entries=tuple(entries),
        symbols=_paths(symbols),
        traces=_paths(traces),
        tables=tuple(tables),
        hack_of=hack_of,
        allow_missing=allow_missing,
        cache=cache,
    )
    return load_rom(recipe)


def _paths(given: _Paths) -> tuple[Path, ...]:
    return (Path(given),) if isinstance(given, str | os.PathLike) else tuple(map(Path, given))
