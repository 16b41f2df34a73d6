"""`portkernel check`: plan a build config, given by id or path, without writing."""

import argparse

from port.cli.output import add_output_options, emit, request_of, stdout_kept_clean
from port.cli.parser import Commands, add_command, add_config, add_root
from port.cli.rom_options import add_no_cache, workspace_of_config
from port.ops.check import check, plan_build
from port.ops.support.signature import describe, record_of


def add(commands: Commands) -> None:
    examples = ("vesper", "builds/vesper.toml --list edits", "vesper --list sound_calls --json")
    parser = add_command(commands, "check", run, examples, describe(check).summary)
    add_config(parser)
    add_output_options(parser)
    add_root(parser)
    add_no_cache(parser)


def run(args: argparse.Namespace) -> int:
    request = request_of(args, record_of(check))
    with stdout_kept_clean():
        result = plan_build(workspace_of_config(args), args.config)
    return emit(args, result, request)
