"""Print a command's reply as tables, JSON or CSV, with one list paged."""

import json
import sys
from collections.abc import Callable
from typing import Any

import attrs

from port.cli.parser import JSON, Args, count, flag, group, one_of, value
from port.core.errors import ArgumentError, PortError, SourceError
from port.core.result import Result
from port.ops.support.paging import DEFAULT_LIMIT, Json, PageRequest, item_types, to_json
from port.views.result import say_verdict, show_result
from port.views.rows import write_csv
from port.views.screen import Screen
from port.views.words import printable

PAGED = group(
    "output",
    one_of(JSON, flag("--csv", "Print all of --list as CSV.")),
    value("--list", "NAME", "Show this list. The summary names them."),
    count("--limit", f"Items on a page; 0 gives all. Default: {DEFAULT_LIMIT}."),
    value("--cursor", None, "Continue where the last page ended."),
)


@attrs.frozen
class Reply:
    """What a command returns, unless it is just a result to print in the usual way."""

    result: Result[Any] | None
    show: Callable[[Screen], object] | None = None  # in place of the summary
    json: Callable[[], Json] | None = None  # in place of the result's
    status: int | None = None  # in place of the verdict's
    page: PageRequest = attrs.field(factory=PageRequest)  # for a command without --list
    following: str = ""  # the next command, after a pass


def request_of(args: Args, record: type) -> PageRequest:
    """A command calls it first, to refuse a mistake before anything is measured or changed."""
    if args.csv and args.list is None:
        names = ", ".join(item_types(record))
        raise ArgumentError("--csv prints one list", f"Name it with --list: {names}.")
    default = 0 if args.csv else DEFAULT_LIMIT
    request = PageRequest(args.list, default if args.limit is None else args.limit, args.cursor)
    request.check(record)
    return request


def emit(args: Args, given: Reply | Result[Any]) -> int:
    """Print it, and return the exit status that goes with it."""
    reply = given if isinstance(given, Reply) else Reply(given)
    result, as_json = reply.result, getattr(args, "json", False)
    request = request_of(args, type(result.result)) if result and "list" in args else reply.page
    status = int(result is not None and result.status != "pass")
    if as_json and reply.json:
        print_json(reply.json())
    elif reply.show and not (as_json or request.name):
        reply.show(Screen())
    elif result and getattr(args, "csv", False):
        _print_csv(result, request)
    elif result and as_json:
        print_json(to_json(result, request))
    elif result:
        show_result(Screen(), result, to_json(result, request)["result"])
        if reply.following and not status:
            print(f"Next: {reply.following}")
    return status if reply.status is None else reply.status


def _print_csv(result: Result[Any], request: PageRequest) -> None:
    """The verdict goes to stderr, with a word of any rows that were left out."""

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
