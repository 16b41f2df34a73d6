"""Helpers for argparse, which starts quickly and takes options built at run time."""

import argparse
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from port.core.errors import ArgumentError

T = TypeVar("T")
Run = Callable[[argparse.Namespace], int]
BAD_INPUT = 2


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when an option is added.
        super().__init__(
            formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **settings
        )
        self.actions: dict[str, Parser] = {}  # see add_action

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
    commands: Commands, name: str, run: Run, examples: Sequence[str], about: str | None = None
) -> Parser:
    """`about` defaults to the docstring of `run`. Its first line goes in the list of commands."""
    parser = _add_parser(commands, name, about or inspect.getdoc(run) or "", examples)
    parser.set_defaults(run=run)
    return parser


def add_group(commands: Commands, name: str, about: str, examples: Sequence[str]) -> Commands:
    """A command that does nothing itself, such as `patch` in `patch create`."""
    parser = _add_parser(commands, name, about, examples)
    return parser.add_subparsers(title="actions", metavar="ACTION", required=True)


def add_action(command: Parser, name: str, run: Run, examples: Sequence[str]) -> Parser:
    """A word after a command that also works alone, such as `add` in `facts add`.

    argparse cannot have sub-commands beside a positional. Every action works on a workspace.
    """
    about, prog = inspect.getdoc(run) or "", f"{command.prog} {name}"
    parser = Parser(prog=prog, description=about, epilog=_epilog(prog, examples))
    parser.set_defaults(run=run)
    add_root(parser)
    add_json(parser)
    heading = "" if command.actions else "\n\nactions, each with its own --help:"
    command.description = f"{command.description}{heading}\n  {name:<11}{_summary(about)}"
    command.actions[name] = parser
    return parser


def _add_parser(commands: Commands, name: str, about: str, examples: Sequence[str]) -> Parser:
    parser = commands.add_parser(name, help=_summary(about), description=about)
    parser.epilog = _epilog(parser.prog, examples)
    return parser


def _summary(about: str) -> str:
    return about.partition("\n")[0]


def _epilog(prog: str, examples: Sequence[str]) -> str:
    return "examples:" + "".join(f"\n  {prog} {example}".rstrip() for example in examples)


def add_repeatable(
    parser: argparse._ActionsContainer, flag: str, metavar: str, help: str, type: Any = str
) -> None:
    text = f"{help} Repeatable.".lstrip()
    parser.add_argument(flag, action="append", default=[], type=type, metavar=metavar, help=text)


def add_config(parser: Parser) -> None:
    parser.add_argument(
        "config", metavar="CONFIG", help="The id of a config in builds/, or a path."
    )


def add_out(parser: Parser) -> None:
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="Where to write.")
    add_force(parser)


def add_force(parser: Parser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="Replace a file that portkernel did not write."
    )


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
