"""`portkernel package`: create or apply a port package."""

from pathlib import Path
from typing import Any

from port.cli.parser import CONFIG, GAME_BYTES, JSON, OUT, WORKSPACE, Args, Command, value
from port.cli.rom_options import workspace_of_config
from port.core.result import Result

_CREATE = "vesper --out vesper.port.json"
_APPLY = "vesper.port.json xmvsf.zip mvsc.zip --out vesper/mvsc.zip"


_GROUP = Command(
    "package",
    (f"create {_CREATE}", f"apply {_APPLY}"),
    about="Share a port without any of the games' bytes.",
)


@Command("package create", [_CREATE], [CONFIG, WORKSPACE, GAME_BYTES, OUT, JSON])
def run_create(args: Args) -> Result[Any]:
    """Write a build as copy-and-relocate steps and new material."""
    from port.build.package.create import create_package

    allowed = {"allow_game_bytes": args.allow_game_bytes, "force": args.force}
    return create_package(workspace_of_config(args), args.config, args.out, **allowed)


@Command(
    "package apply",
    [_APPLY],
    [
        value("package", "PACKAGE", "The package file.", Path),
        value("roms", "ROM", "Your sets, in any order.", Path, nargs="*"),
        OUT,
        JSON,
    ],
)
def run_apply(args: Args) -> Result[Any]:
    """Make a package's set from your own donor and host."""
    from port.build.package.rebuild import apply_package

    return apply_package(args.package, args.roms, args.out, force=args.force)
