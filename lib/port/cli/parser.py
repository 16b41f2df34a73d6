"""Declare commands and their options, and make argparse's parsers from them."""

import argparse
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import attrs

from port.core.errors import ArgumentError
from port.ops.support.arguments import parse_count

Args = argparse.Namespace
Option = Callable[[argparse._ActionsContainer], object]  # adds itself to a parser or a group
BAD_INPUT = 2


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when an option is added.
        super().__init__(
            formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **settings
        )
        # Words after a command that also works alone, such as `add` in `facts add`. argparse
        # cannot have sub-commands beside a positional.
        self.actions: dict[str, Parser] = {}

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if args and args[0] in self.actions:
            return self.actions[args[0]].parse_known_args(args[1:], namespace)
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        raise ArgumentError(message, f"See `{self.prog} --help`.")


@attrs.frozen
class Command:
    """As a decorator, it makes the function what the command runs, and its docstring the help."""

    name: str  # such as "status" or "facts add"
    examples: Sequence[str]
    options: Sequence[Option] = ()
    about: str = ""  # its first line goes in the list of commands
    run: Callable[[Args], Any] | None = None  # None if only its actions do something

    def __call__(self, run: Callable[[Args], Any]) -> "Command":
        return attrs.evolve(self, run=run, about=self.about or inspect.getdoc(run) or "")

    @property
    def summary(self) -> str:
        return self.about.partition("\n")[0]

    def fill(self, parser: Parser) -> Parser:
        examples = (f"\n  {parser.prog} {example}".rstrip() for example in self.examples)
        parser.description, parser.epilog = self.about, "examples:" + "".join(examples)
        parser.set_defaults(run=self.run)
        options(*self.options)(parser)
        return parser


def add_command(commands: Any, command: Command, *actions: Command) -> None:
    """`commands` is what `add_subparsers` returned."""
    name = command.name.rpartition(" ")[2]
    parser = command.fill(commands.add_parser(name, help=command.summary))
    if command.run is None:
        inner = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
        for action in actions:
            add_command(inner, action)
    elif actions:
        parser.description = f"{command.about}\n\nactions, each with its own --help:"
        for action in actions:
            word = action.name.rpartition(" ")[2]
            parser.description += f"\n  {word:<11}{action.summary}"
            parser.actions[word] = action.fill(Parser(prog=f"{parser.prog} {word}"))


def value(name: str, metavar: str | None, help: str, read: Any = None, **more: Any) -> Option:
    """An option or a positional. `read` converts it, and its complaint names the option."""

    def checked(text: str) -> Any:
        try:
            return read(text)
        except ArgumentError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    kind: Any = read if read is None or isinstance(read, type) else checked
    return lambda parser: parser.add_argument(name, metavar=metavar, help=help, type=kind, **more)


def count(name: str, help: str, **more: Any) -> Option:
    return value(name, "N", help, parse_count, **more)


def file(name: str, help: str, **more: Any) -> Option:
    return value(name, "FILE", help, Path, **more)


def flag(name: str, help: str, **more: Any) -> Option:
    return lambda parser: parser.add_argument(name, action="store_true", help=help, **more)


def repeatable(name: str, metavar: str, help: str, read: Any = None, **more: Any) -> Option:
    text = f"{help} Repeatable.".lstrip()
    return value(name, metavar, text, read, action="append", default=[], **more)


def options(*members: Option) -> Option:
    return lambda parser: [add(parser) for add in members]


def group(title: str, *members: Option) -> Option:
    return lambda parser: options(*members)(parser.add_argument_group(title))


def one_of(*members: Option, required: bool = False) -> Option:
    return lambda parser: options(*members)(parser.add_mutually_exclusive_group(required=required))


CONFIG = value("config", "CONFIG", "The id of a config in builds/, or a path.")
FORCE = flag("--force", "Replace a file that portkernel did not write.")
OUT = options(file("--out", "Where to write.", required=True), FORCE)
JSON = flag("--json", "Print JSON alone on stdout.")
ROOT = value(
    "--root", "DIR", "The workspace. Default: the nearest port.toml, from here upward.", Path
)
NO_CACHE = flag("--no-cache", "Leave the survey cache alone.")
WORKSPACE = options(ROOT, NO_CACHE)
GAME_BYTES = flag("--allow-game-bytes", "Write it although it holds a game's bytes.")
