"""argparse, set up once. It costs no start-up time, and takes options built at run time."""

import argparse
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from port.core.errors import ArgumentError

T = TypeVar("T")
BAD_INPUT = 2


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when an option is added.
        super().__init__(
            formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **settings
        )
        self.actions: dict[str, Parser] = {}  # see actions.py

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if args and args[0] in self.actions:
            return self.actions[args[0]].parse_known_args(args[1:], namespace)
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        raise ArgumentError(message, f"See `{self.prog} --help`.")


if TYPE_CHECKING:
    Commands = argparse._SubParsersAction[Parser]
else:
    Commands = object


def add_command(
    commands: Commands,
    name: str,
    run: Callable[[argparse.Namespace], int],
    description: str | None,
    examples: Sequence[str],
) -> Parser:
    """The first line of `description` goes in the list of commands."""
    text = inspect.cleandoc(description or "")
    parser = commands.add_parser(name, help=text.partition("\n")[0], description=text)
    lines = "".join(f"\n  {parser.prog} {example}".rstrip() for example in examples)
    parser.epilog = f"examples:{lines}"
    parser.set_defaults(run=run)
    return parser


def add_group(commands: Commands, name: str, summary: str, examples: Sequence[str]) -> Commands:
    """A command that does nothing itself, such as `patch` in `patch create`."""
    lines = "".join(f"\n  portkernel {name} {example}" for example in examples)
    parser = commands.add_parser(
        name, help=summary, description=summary, epilog=f"examples:{lines}"
    )
    return parser.add_subparsers(title="actions", metavar="ACTION", required=True)


def add_json(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="Print JSON alone on stdout.")


def add_root(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--root",
        type=Path,
        metavar="DIR",
        help="The workspace. Default: the nearest port.toml, from here upward.",
    )


def option(read: Callable[[str], T]) -> Callable[[str], T]:
    """Wrap a reader, so that its complaint names the option."""

    def checked(text: str) -> T:
        try:
            return read(text)
        except ArgumentError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return checked
