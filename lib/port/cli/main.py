"""The `portkernel` command: run a subcommand, and turn its outcome into an exit status."""

import argparse
import contextlib
import io
import json
import os
import sys
from collections.abc import Sequence

from port.cli import (
    acceptance,
    build,
    check,
    completion,
    controls,
    demo,
    dump,
    export,
    facts,
    init,
    labels,
    measure,
    operations,
    package,
    patch,
    picture,
    plugin_new,
    plugins,
    progress,
    report,
    rig,
    serve,
    status,
)
from port.cli.help_overview import overview
from port.cli.output import print_error
from port.cli.parser import BAD_INPUT, Parser
from port.cli.process import tune_process
from port.core.errors import FileError, PortError
from port.core.version import VERSION
from port.ops.support.errors import error_json

_INTERRUPTED = 130
_PIPE_CLOSED = 141  # what a shell reports for SIGPIPE
_EPILOG = """\
examples:
  portkernel demo                       measure two ports between the sample games
  portkernel init ~/roms                make a workspace from your own sets
  portkernel identify mvsc.zip
  portkernel capacity mvsc.zip --list regions --json

ROM is a zip, a 7z, a folder, a file, or the id of a set in the workspace's port.toml.
Exit status: 0 pass, 1 blocked or not checked, 2 bad usage or input.
`portkernel COMMAND --help` describes a command."""


def build_parser() -> Parser:
    parser = Parser(prog="portkernel", usage="portkernel COMMAND ...", epilog=_EPILOG)
    parser.add_argument("--version", action="version", version=f"portkernel {VERSION}")
    parser.set_defaults(progress=True)
    commands = parser.add_subparsers(
        prog="portkernel", metavar="COMMAND", required=True, help=argparse.SUPPRESS
    )
    for module in (
        demo,
        init,
        measure,
        status,
        report,
        check,
        build,
        operations,
        facts,
        acceptance,
        rig,
        package,
        patch,
        dump,
        picture,
        labels,
        plugins,
        plugin_new,
        controls,
        serve,
        export,
        completion,
    ):
        module.add(commands)
    parser.description = overview({c.dest: c.help or "" for c in commands._choices_actions})
    return parser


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
    parser = build_parser()
    if completion.ASKED in os.environ:
        completion.complete(parser)
    if not words:
        parser.print_help(sys.stderr)
        return BAD_INPUT
    try:
        args = parser.parse_args(words)
        _protect_workspaces(args)
        with progress.shown() if args.progress else contextlib.nullcontext():
            return int(args.run(args))
    except SystemExit as done:  # --help, --version
        return int(done.code or 0)
    except PortError as error:
        return _report(error, as_json="--json" in words)
    except OSError as error:
        if error.filename is None:
            raise
        problem = FileError(f"cannot use {error.filename}: {error.strerror}", "Check the path.")
        return _report(problem, as_json="--json" in words)


def _protect_workspaces(args: argparse.Namespace) -> None:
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
