"""How a command prints its result: tables or JSON, with one list paged."""

import argparse
import contextlib
import json
import sys
from typing import Any

from port.cli.parser import Parser, add_json, option
from port.core.result import Result
from port.ops.arguments import parse_count
from port.ops.lists import DEFAULT_LIMIT, Request, to_json


def add_output_options(parser: Parser) -> None:
    group = parser.add_argument_group("output")
    add_json(group)
    group.add_argument("--list", metavar="NAME", help="Show this list. The summary names them.")
    group.add_argument(
        "--limit",
        type=option(parse_count),
        metavar="N",
        help=f"Items on a page; 0 gives all. Default: {DEFAULT_LIMIT}.",
    )
    group.add_argument("--cursor", help="Continue where the last page ended.")


def request_of(args: argparse.Namespace, record: type) -> Request:
    request = Request(args.list, DEFAULT_LIMIT if args.limit is None else args.limit, args.cursor)
    request.check(record)
    return request


def stdout_kept_clean() -> contextlib.AbstractContextManager[Any]:
    """While plugins run. One that prints must not spoil the JSON."""
    return contextlib.redirect_stdout(sys.stderr)


def emit(args: argparse.Namespace, result: Result[Any], request: Request | None = None) -> int:
    """Print `result`, and return the exit status that goes with it."""
    data = to_json(result, request)
    if args.json:
        print_json(data)
    else:
        from port.views.result import show_result
        from port.views.screen import Screen

        show_result(Screen(), result, data["result"])
    return exit_status(result)


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2 if sys.stdout.isatty() else None, allow_nan=False))


def exit_status(result: Result[Any]) -> int:
    return 0 if result.status == "pass" else 1
