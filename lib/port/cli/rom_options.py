"""Load a ROM that is named on the command line, with the loading options."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from port.analysis.rom import Rom, SurveyCache
from port.cli.parser import WORKSPACE, Args, Option, group, options, repeatable, value
from port.core.address import parse_address
from port.core.errors import FileError, PortError
from port.core.paths import real_path
from port.ops.support.arguments import CPS2_BOARDS
from port.workspace.names import find_root, is_id

if TYPE_CHECKING:
    from port.workspace.port_toml import Workspace

FORMS = "A zip, a 7z, a folder, a file or a workspace id."
_SYMBOLS = "Labels from an ELF file, an ld map, nm's output or a list."
_TABLE = "NAME=ADDR,KIND,VIEW[,stride=N][,count=N][,id_step=N]"


def loading(board_help: str = "") -> Option:
    """`board_help` says what else --board means to this command."""
    boards = f"{', '.join(CPS2_BOARDS)}, cps1, neogeo, megadrive, or raw for a bare image."
    return group(
        "loading",
        value("--board", "BOARD", f"{boards} {board_help}"),
        value("--base", "ADDR", "Where a raw image starts.", parse_address),
        repeatable("--entry", "ADDR", "Code starts here."),
        value("--set", "NAME", "The MAME set whose file layout it has."),
        value("--plugin", "NAME", "Use this plugin, whatever the hash."),
        value("--hack-of", "ROM", "Inherit this set's facts where their bytes are unchanged."),
        repeatable("--table", "TABLE", f"Declare an id table, as {_TABLE}."),
        repeatable("--symbols", "FILE", _SYMBOLS, Path),
        repeatable("--trace", "FILE", "Code that ran: a MAME trace, or a list of addresses.", Path),
        WORKSPACE,
    )


ONE_ROM = options(value("rom", "ROM", FORMS), loading())


def rom_of(args: Args) -> Rom:
    """The one that ONE_ROM names."""
    return load_argument(args.rom, args.root, rom_options(args))


def cache_of(args: Args) -> SurveyCache | None:
    from port.store.cache import Cache

    return None if getattr(args, "no_cache", False) else Cache()


def workspace_of(args: Args) -> "Workspace":
    """The workspace of --root, whose sets use the cache unless --no-cache is given."""
    from port.workspace.port_toml import open_workspace

    return open_workspace(args.root).loading_once(cache_of(args))


def workspace_of_config(args: Args) -> "Workspace":
    """Without --root, a config that is given by its path belongs to the workspace it lies in."""
    config = Path(args.config)
    if config.suffix and not args.root:
        args.root = find_root(real_path(config).parent)
    return workspace_of(args)


def rom_options(args: Args) -> dict[str, Any]:
    """The loading options that were given, as fields of a `Recipe`."""
    base = None if args.hack_of is None else _load_base(args)
    given = {
        "board": args.board,
        "base_address": args.base,
        "set": args.set,
        "plugin": args.plugin,
        "hack_of": base,
        "cache": cache_of(args),
        "entries": tuple(args.entry) or None,
        "tables": tuple(args.table) or None,
        "symbols": tuple(args.symbols) or None,
        "traces": tuple(args.trace) or None,
    }
    return {key: value for key, value in given.items() if value is not None}


def _load_base(args: Args) -> Rom:
    """Load --hack-of. It takes the hack's CPS-2 board and layout only if it fails without."""

    def load(**options: Any) -> Rom:
        given = {key: value for key, value in options.items() if value is not None}
        return load_argument(args.hack_of, args.root, given, board_is_asked_about=True)

    board = None if args.board in CPS2_BOARDS else args.board
    try:
        return load(board=board, base_address=args.base)
    except PortError:
        if (args.board, args.set) == (board, None):
            raise
    return load(board=args.board, base_address=args.base, set=args.set)


def load_argument(
    text: str,
    root: Path | None,
    options: dict[str, Any],
    *,
    board_is_asked_about: bool = False,
    hack_of: Rom | None = None,
) -> Rom:
    """An id of the workspace wins over a file of that name, which `./name` still reaches.

    Where --board is also the board asked about, a workspace's set keeps the one it has.
    `hack_of` is the base of a ROM that is named by its path.
    """
    from port.workspace.port_toml import load_set, open_workspace
    from port.workspace.recipe import Recipe, load_rom

    if is_id(text):
        exists = os.path.lexists(text)
        workspace = open_workspace(root) if root or find_root() else None
        if workspace and (workspace.set_id(text) in workspace.sets or not exists):
            kept = {k: v for k, v in options.items() if k != "board" or not board_is_asked_about}
            recipe = workspace.recipe(text)
            for key in {"symbols", "traces"} & kept.keys():  # these add to the workspace's
                kept[key] = (*getattr(recipe, key), *kept[key])
            return load_set(workspace, text, attrs.evolve(recipe, **kept))
        if not exists:
            raise FileError(
                f"{text} is not a file or folder, and there is no workspace here to know it by id",
                "Check the path, or name the workspace with --root DIR.",
            )
    elif not text:
        raise FileError("the ROM's path is empty", "Check the variable that it came from.")
    options = {"hack_of": hack_of, **options}
    return load_rom(Recipe(Path(text), root=root or find_root(), **options))
