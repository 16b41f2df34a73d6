"""`portkernel package`: create or apply a port package."""

import argparse
from pathlib import Path

from port.cli.output import emit, stdout_kept_clean
from port.cli.parser import (
    Commands,
    add_command,
    add_config,
    add_group,
    add_json,
    add_out,
    add_root,
)
from port.cli.rom_options import add_no_cache, workspace_of_config

_CREATE = "vesper --out vesper.port.json"
_APPLY = "vesper.port.json xmvsf.zip mvsc.zip --out vesper/mvsc.zip"


def add(commands: Commands) -> None:
    summary = "Share a port without any of the games' bytes."
    actions = add_group(commands, "package", summary, (f"create {_CREATE}", f"apply {_APPLY}"))
    create = add_command(actions, "create", run_create, (_CREATE,))
    add_config(create)
    add_root(create)
    add_no_cache(create)
    create.add_argument(
        "--allow-game-bytes", action="store_true", help="Write it although it holds a game's bytes."
    )
    apply = add_command(actions, "apply", run_apply, (_APPLY,))
    apply.add_argument("package", type=Path, metavar="PACKAGE", help="The package file.")
    apply.add_argument("roms", type=Path, nargs="*", metavar="ROM", help="Your sets, in any order.")
    for parser in (create, apply):
        add_out(parser)
        add_json(parser)


def run_create(args: argparse.Namespace) -> int:
    """Write a build as copy-and-relocate steps and new material."""
    from port.build.package.create import create_package

    with stdout_kept_clean():
        result = create_package(
            workspace_of_config(args),
            args.config,
            args.out,
            allow_game_bytes=args.allow_game_bytes,
            force=args.force,
        )
    return emit(args, result)


def run_apply(args: argparse.Namespace) -> int:
    """Make a package's set from your own donor and host."""
    from port.build.package.rebuild import apply_package

    with stdout_kept_clean():
        result = apply_package(args.package, args.roms, args.out, force=args.force)
    return emit(args, result)
