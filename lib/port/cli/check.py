"""`portkernel check`: plan a build config, given by id or path, without writing."""

from typing import Any

from port.cli.output import PAGED, request_of
from port.cli.parser import CONFIG, WORKSPACE, Args, Command
from port.cli.rom_options import workspace_of_config
from port.core.result import Result
from port.ops.check import check, plan_build
from port.ops.support.declare import record_of
from port.ops.support.signature import describe

_EXAMPLES = ("vesper", "builds/vesper.toml --list edits", "vesper --list sound_calls --json")


@Command("check", _EXAMPLES, [CONFIG, PAGED, WORKSPACE], describe(check).summary)
def run(args: Args) -> Result[Any]:
    request_of(args, record_of(check))
    return plan_build(workspace_of_config(args), args.config)
