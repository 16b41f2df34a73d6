"""Words after a command that choose what it does, as in `facts add`, beside its own arguments."""

import argparse
import inspect
from collections.abc import Callable, Sequence

from port.cli.parser import Parser, add_json, add_root


def add_action(
    command: Parser,
    name: str,
    run: Callable[[argparse.Namespace], int],
    examples: Sequence[str],
) -> Parser:
    """The docstring of `run` describes it. Every action works on a workspace."""
    text, prog = inspect.getdoc(run) or "", f"{command.prog} {name}"
    lines = "".join(f"\n  {prog} {example}".rstrip() for example in examples)
    parser = Parser(prog=prog, description=text, epilog=f"examples:{lines}")
    parser.set_defaults(run=run)
    add_root(parser)
    add_json(parser)
    summary = text.partition("\n")[0]
    heading = "" if command.actions else "\n\nactions, each with its own --help:"
    command.description = f"{command.description}{heading}\n  {name:<11}{summary}"
    command.actions[name] = parser
    return parser
