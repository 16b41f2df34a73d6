"""Print a result as tables, JSON or CSV, with one list paged."""

import argparse
import contextlib
import json
import sys
from typing import Any

import attrs

from port.cli.parser import Parser, add_json, option
from port.core.errors import ArgumentError, PortError, SourceError
from port.core.result import Result
from port.ops.support.arguments import parse_count
from port.ops.support.paging import DEFAULT_LIMIT, PageRequest, item_types, to_json
from port.views.words import printable


def add_output_options(parser: Parser) -> None:
    group = parser.add_argument_group("output")
    form = group.add_mutually_exclusive_group()
    add_json(form)
    form.add_argument("--csv", action="store_true", help="Print all of --list as CSV.")
    group.add_argument("--list", metavar="NAME", help="Show this list. The summary names them.")
    group.add_argument(
        "--limit",
        type=option(parse_count),
        metavar="N",
        help=f"Items on a page; 0 gives all. Default: {DEFAULT_LIMIT}.",
    )
    group.add_argument("--cursor", help="Continue where the last page ended.")


def request_of(args: argparse.Namespace, record: type) -> PageRequest:
    if args.csv and args.list is None:
        names = ", ".join(item_types(record))
        raise ArgumentError("--csv prints one list", f"Name it with --list: {names}.")
    default = 0 if args.csv else DEFAULT_LIMIT
    request = PageRequest(args.list, default if args.limit is None else args.limit, args.cursor)
    request.check(record)
    return request


def stdout_kept_clean() -> contextlib.AbstractContextManager[Any]:
    """Send stdout to stderr, so that a plugin's print cannot spoil the JSON."""
    return contextlib.redirect_stdout(sys.stderr)


def emit(args: argparse.Namespace, result: Result[Any], request: PageRequest | None = None) -> int:
    """Print `result`, and return the exit status that goes with it."""
    if request and getattr(args, "csv", False):
        _print_csv(result, request)
    elif args.json:
        print_json(to_json(result, request))
    else:
        from port.views.result import show_result
        from port.views.screen import Screen

        show_result(Screen(), result, to_json(result, request)["result"])
    return exit_status(result)


def _print_csv(result: Result[Any], request: PageRequest) -> None:
    """The verdict goes to stderr, with a word of any rows that were left out."""
    from port.views.result import say_verdict
    from port.views.rows import write_csv
    from port.views.screen import Screen

    aside = Screen(sys.stderr)
    page = to_json(result, attrs.evolve(request, limit=request.limit or 1))["result"]["page"]
    end = page["start"] + request.limit if request.limit else None
    write_csv(sys.stdout, result, page["list"], slice(page["start"], end))
    if request.limit and page["next_cursor"]:
        aside.line(f"{page['total']:,} in all. Next: --cursor {page['next_cursor']}")
    say_verdict(aside, result)


def print_error(error: PortError) -> None:
    lines = str(error).split("\n") if isinstance(error, SourceError) else [str(error)]
    print("portkernel:", "\n".join(map(printable, lines)), file=sys.stderr)


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2 if sys.stdout.isatty() else None, allow_nan=False))


def exit_status(result: Result[Any]) -> int:
    return 0 if result.status == "pass" else 1
