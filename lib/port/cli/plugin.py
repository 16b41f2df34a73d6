"""`portkernel plugin new`: draft a game plugin from the discovered id tables."""

from pathlib import Path

from port.cli.operations import option_of
from port.cli.output import Reply
from port.cli.parser import Args, Command, value
from port.cli.rom_options import ONE_ROM, rom_of
from port.core.errors import ArgumentError, FileError
from port.core.words import counted
from port.ops.discover import discover
from port.ops.support.id_options import with_fields
from port.ops.support.signature import describe


def _check_free(name: str, taken: set[str]) -> None:
    if name in taken:
        others = (f"{name[:32]}_mine{number or ''}" for number in range(len(taken) + 1))
        free = next(other for other in others if other not in taken)
        raise ArgumentError(
            f"the name {name} is taken by an installed plugin or game, so the draft would not load",
            f"Choose another, such as --name {free}.",
        )


@Command(
    "plugin",
    ("new game.zip --name mygame --id-offset 0x52", "new host --name mine --out drafts/a"),
    [
        value("action", None, "What to do.", choices=["new"]),
        ONE_ROM,
        value("--name", None, "The plugin's name, and its game's.", required=True),
        value("--out", "DIR", "Its folder. Default: ./NAME.", Path),
        *(option_of(one) for one in describe(discover).parameters if one.name.startswith("id_")),
    ],
)
def run(args: Args) -> Reply:
    """Draft an installable plugin from the id tables and record formats that are found."""
    from port.fighters.discovery.plugin_draft import check_name, draft_plugin
    from port.fighters.discovery.run import discover_tables
    from port.games.manager import load_plugins
    from port.store.atomic import write_new

    check_name(args.name)
    out: Path = args.out or Path(args.name)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FileError(f"{out} exists and is not an empty folder", "Name a new one with --out.")
    plugins = load_plugins().opened()
    installed = plugins.games.values()
    _check_free(args.name, {*plugins.games, *(plugin.name for plugin in plugins.loaded)})
    rom = rom_of(args)
    rom, _ = with_fields(rom, None, args.id_offset, args.id_step, args.id_size)
    # Two plugins may not claim one program.
    claim = not any(rom.image.sha256 in game.revisions.values() for game in installed)
    files = draft_plugin(rom, args.name, claim=claim)
    written: list[Path] = []
    try:
        for path, text in files.items():
            write_new(out / path, text.encode())
            written.append(out / path)
    except FileError:
        for part in written:
            part.unlink()
        raise
    tables = [table for table in discover_tables(rom) if not table.across]
    said = [
        f"Drafted {out}, with {counted(len(tables), 'discovered table')}.",
        f"Install it with: pip install -e {out.resolve()}",
    ]
    if not claim:
        said += [
            f"Another plugin claims this program, so choose this one with --plugin {args.name}."
        ]
    return Reply(None, lambda screen: list(map(screen.line, said)), status=int(not tables))
