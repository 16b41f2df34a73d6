"""`portkernel check`, which takes a config's path where the tool takes its text."""

import argparse

from port.cli.output import add_output_options, emit, request_of, stdout_kept_clean
from port.cli.parser import Commands, add_command, add_root
from port.cli.roms import add_no_cache, workspace_of
from port.ops.check import check, plan_build
from port.ops.signature import record_of


def add(commands: Commands) -> None:
    examples = ("vesper", "builds/vesper.toml --list edits", "vesper --list sound_calls --json")
    summary = (check.__doc__ or "").partition("\n")[0]
    parser = add_command(commands, "check", run, summary, examples)
    parser.add_argument(
        "config", metavar="CONFIG", help="The id of a config in builds/, or a path."
    )
    add_output_options(parser)
    add_root(parser)
    add_no_cache(parser)


def run(args: argparse.Namespace) -> int:
    request = request_of(args, record_of(check))
    with stdout_kept_clean():
        result = plan_build(workspace_of(args), args.config)
    return emit(args, result, request)
