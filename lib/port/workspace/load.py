"""From a path to a `Rom`: the image, its game's facts, and the user's hints."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from port.analysis.rom import Rom, SurveyCache
from port.boards.cps2.reset import reset_findings
from port.boards.load import load_image
from port.core.address import parse_address
from port.games.choose import choose_game
from port.games.declare import declare_tables, overlay, reshaped
from port.games.doubts import published_findings
from port.games.hints import Hints
from port.games.manager import Plugins, load_plugins
from port.rom.image import Image
from port.rom.layout import Layout
from port.workspace.argument_checks import checked
from port.workspace.hints.files import gather
from port.workspace.retail import failure_findings, retail_standing

_Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@attrs.frozen
class Recipe:
    """All that a workspace, a command line or a caller can say about loading one ROM."""

    path: Path
    board: str | None = None
    base_address: int | None = None
    set: str | None = None
    layout: Layout | None = None
    plugin: str | None = None
    hints: Hints = attrs.field(factory=Hints)
    entries: tuple[int | str, ...] = ()  # beside the hints' own, and maybe labels
    symbols: tuple[Path, ...] = ()
    traces: tuple[Path, ...] = ()
    game: Mapping[str, Any] = attrs.field(factory=dict)  # laid over the plugin's facts
    tables: tuple[str, ...] = ()  # as `--table` gives them
    source: str = "the declared game"  # names `game` in errors
    hack_of: Rom | None = None
    allow_missing: bool = False
    cache: SurveyCache | None = None
    root: Path | None = None  # the workspace whose retail receipts count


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


def recipe_image(recipe: Recipe, original: Image | None) -> Image:
    """The bytes alone, with no facts or hints. A patch is applied to `original`."""
    from port.boards.patched import load_patched

    return load_patched(recipe.path, original) or load_image(
        recipe.path,
        board=recipe.board,
        base=recipe.base_address,
        set=recipe.set,
        layout=recipe.layout,
        allow_missing=recipe.allow_missing,
    )


def load_rom(recipe: Recipe, plugins: Plugins | None = None) -> Rom:
    image = recipe_image(recipe, recipe.hack_of.image if recipe.hack_of else None)
    if not image.program.data:
        return Rom(image)
    plugins, base = plugins or load_plugins(), recipe.hack_of
    retail = retail_standing(recipe.root, image, hack=base is not None)
    choice = choose_game(
        plugins,
        image,
        plugin=recipe.plugin,
        base=base.image if base else None,
        base_game=base.game if base else None,
        checks=retail.tables,
    )
    game = overlay(choice.game, recipe.game, recipe.source) if recipe.game else choice.game
    files = gather(recipe.hints, recipe.symbols, recipe.traces, image.program)
    game = declare_tables(game, recipe.tables, Rom(image, game, files.hints).labels)
    labels = Rom(image, game, files.hints).labels
    entries = (*files.hints.entries, *(parse_address(entry, labels) for entry in recipe.entries))
    findings = (*reset_findings(image), *image.findings, *choice.findings, *files.findings)
    # What is wrong with a base is wrong with its hack; what was right may no longer be.
    lapsed = (control for control in (base.controls if base else ()) if not control.validated)
    controls = tuple(dict.fromkeys((*retail.controls, *lapsed)))
    findings += (*published_findings(game, image.name), *failure_findings(controls, image.name))
    if choice.game is None:  # a plugin that did not load may be the one that knows this game
        findings += tuple(fault.finding for fault in plugins.faults if fault.refused)
    if base is not None:
        image = attrs.evolve(image, sources=(*image.sources, *base.image.sources))
    image = attrs.evolve(image, sources=(*image.sources, *recipe.symbols, *recipe.traces))
    hints = attrs.evolve(files.hints, entries=entries)
    return Rom(
        image,
        game,
        hints,
        findings=findings,
        controls=controls,
        hint_files=files.hashes,
        hinted_tables=reshaped(choice.game, game).union(base.hinted_tables if base else ()),
        cache=recipe.cache,
    )
