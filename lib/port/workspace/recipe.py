"""Load a `Rom` from a `Recipe`: the image, its game's facts, and the user's hints."""

from collections.abc import Mapping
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
from port.workspace.hints.files import check_formats, gather
from port.workspace.retail_receipts import failure_findings, retail_standing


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
    check_formats(files.hints, game)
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
