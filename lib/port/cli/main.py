"""The `portkernel` command: run a subcommand, and turn its outcome into an exit status."""

import argparse
import contextlib
import importlib.util
import io
import json
import os
import sys
from collections.abc import Sequence

from port.cli import completion, progress
from port.cli.help_overview import NAMES, overview
from port.cli.output import emit, print_error
from port.cli.parser import BAD_INPUT, Args, Command, Parser, add_command
from port.cli.process import tune_process
from port.core.errors import FileError, PortError
from port.core.version import VERSION
from port.ops.support.paging import error_json

_INTERRUPTED = 130
_PIPE_CLOSED = 141  # what a shell reports for SIGPIPE
_MORE = {"rig": ("rig_diagnostics",)}  # further modules with a command's actions
_EPILOG = """\
examples:
  portkernel demo                       measure two ports between the sample games
  portkernel init ~/roms                make a workspace from your own sets
  portkernel identify mvsc.zip
  portkernel capacity mvsc.zip --list regions --json

ROM is a zip, a 7z, a folder, a file, or the id of a set in the workspace's port.toml.
Exit status: 0 pass, 1 blocked or not checked, 2 bad usage or input.
`portkernel COMMAND --help` describes a command."""


def build_parser(only: str = "") -> Parser:
    """If `only` names a command, the others are left out, and their modules are not imported."""
    parser = Parser(prog="portkernel", usage="portkernel COMMAND ...", epilog=_EPILOG)
    parser.add_argument("--version", action="version", version=f"portkernel {VERSION}")
    commands = parser.add_subparsers(
        prog="portkernel", metavar="COMMAND", required=True, help=argparse.SUPPRESS
    )
    every = {name: _declared(name) for name in ([only] if only in NAMES else NAMES)}
    for declared in every.values():
        add_command(commands, *declared)
    if only not in NAMES:
        parser.description = overview({name: some[0].summary for name, some in every.items()})
    return parser


def _declared(name: str) -> list[Command]:
    """A command and its actions: from the module of that name, or else from its operation."""
    if importlib.util.find_spec(f"port.cli.{name}") is None:
        from port.cli.operations import command_named

        return [command_named(name)]
    modules = (importlib.import_module(f"port.cli.{one}") for one in (name, *_MORE.get(name, ())))
    return [one for module in modules for one in vars(module).values() if isinstance(one, Command)]


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        tune_process()
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file name the terminal cannot show
    try:
        code = _run(words)
        sys.stdout.flush()
    except BrokenPipeError:
        _discard_stdout()
        return _PIPE_CLOSED
    except OSError as error:  # a full disk under stdout, say
        _discard_stdout()
        return _report(FileError(str(error)), as_json=False)
    except KeyboardInterrupt:
        return _INTERRUPTED
    return code


def _run(words: list[str]) -> int:
    parser = build_parser(*words[:1])
    if completion.ASKED in os.environ:
        completion.complete(parser)
    if not words:
        parser.print_help(sys.stderr)
        return BAD_INPUT
    try:
        args = parser.parse_args(words)
        _protect_workspaces(args)
        # The server waits, and its stdout is the protocol's.
        with contextlib.nullcontext() if words[0] == "serve" else progress.shown():
            with contextlib.redirect_stdout(sys.stderr):  # a plugin's print must not spoil JSON
                reply = args.run(args)
            return emit(args, reply)
    except SystemExit as done:  # --help, --version
        return int(done.code or 0)
    except PortError as error:
        return _report(error, as_json="--json" in words)
    except OSError as error:
        if error.filename is None:
            raise
        problem = FileError(f"cannot use {error.filename}: {error.strerror}", "Check the path.")
        return _report(problem, as_json="--json" in words)


def _protect_workspaces(args: Args) -> None:
    """Refuse an --out that names a workspace's set or record, for every command."""
    if given := getattr(args, "out", None):
        from port.store.protected_paths import protect_workspaces

        for out in given if isinstance(given, list) else [given]:
            protect_workspaces(out, getattr(args, "root", None))


def _report(error: PortError, *, as_json: bool) -> int:
    print_error(error)
    if as_json:
        print(json.dumps(error_json(error)))
    return BAD_INPUT


def _discard_stdout() -> None:
    """Python flushes stdout once more on its way out, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
