"""`portkernel completion`: print a shell's script, and answer when Tab is pressed."""

import argparse
import functools
import os
from pathlib import Path
from typing import Any

from port.cli.output import Reply
from port.cli.parser import Args, Command, Parser, value
from port.core.errors import PortError
from port.core.read import read_inside
from port.ops.support.arguments import CPS2_BOARDS
from port.workspace.names import BUILDS, WORKSPACE_FILE, find_root, is_id, toml_ids

_SHELLS = ("bash", "zsh", "fish")
ASKED = "_ARGCOMPLETE"  # the variable that the shell sets
# What an argument may be, by how --help spells it.
_KINDS = {
    **dict.fromkeys(("ROM", "DONOR", "HOST", "OLD", "NEW", "ORIGINAL", "HACKS"), "sets files"),
    **dict.fromkeys(("FILE", "PATCH", "PACKAGE"), "files"),
    **dict.fromkeys(("DIR", "FOLDER"), "folders"),
    "SET": "sets builds files",
    "PORT": "ports builds",
    "portkernel measure PORT": "ports",
    "CONFIG": "builds files",
    "BOARD": "boards",
}


@Command("completion", _SHELLS, [value("shell", None, "Whose script.", choices=_SHELLS)])
def run(args: Args) -> Reply:
    """Print the script with which a shell completes commands, options and ids.

    In ~/.bashrc:                   eval "$(portkernel completion bash)"
    In ~/.zshrc, after compinit:    eval "$(portkernel completion zsh)"
    In ~/.config/fish/config.fish:  portkernel completion fish | source
    """
    from argcomplete.shell_integration import shellcode

    script = shellcode(["portkernel"], shell=args.shell, use_defaults=False)
    return Reply(None, lambda _: print(script))


def complete(parser: Parser) -> None:
    """Answer the shell, and end the process."""
    from argcomplete import autocomplete
    from argcomplete.lexers import split_line

    _prepare(parser, split_line(os.environ.get("COMP_LINE", ""))[3][1:])
    # Options wait for a dash, or twenty of them would bury two ids.
    autocomplete(parser, always_complete_options=False)


def _prepare(parser: Parser, words: list[str]) -> None:
    """Give a completer to each argument of the command that `words` name."""
    sub_words = list(parser.actions)
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            if words and (command := action.choices.get(words[0])):
                if words[1:] and words[1] in command.actions:
                    command = action.choices[words[0]] = _after_a_word(command.actions[words[1]])
                _prepare(command, words[1:])
        elif action.choices is None:
            name = str(action.metavar or action.dest.upper())
            kinds = _KINDS.get(f"{parser.prog} {name}", _KINDS.get(name, "")).split()
            also: list[str] = []
            if not action.option_strings:
                also, sub_words = sub_words, []
            vars(action)["completer"] = functools.partial(_offers, kinds, also, _root(words))


def _after_a_word(action: Parser) -> Parser:
    """Make an action word a positional, since argcomplete cannot see `Parser.actions`."""
    word = Parser(add_help=False)
    word.add_argument("action", choices=[action.prog.rpartition(" ")[2]])
    return Parser(parents=[word, action], add_help=False)


def _root(words: list[str]) -> Path | None:
    if "--root" in words[:-1]:
        return Path(os.path.expanduser(words[words.index("--root") + 1]))  # noqa: PTH111
    return find_root()


def _offers(
    kinds: list[str], also: list[str], root: Path | None, prefix: str, **context: Any
) -> list[str]:
    from argcomplete.completers import DirectoriesCompleter, FilesCompleter

    offers = [*also, *(_ids(root, kinds) if root else ())]
    if "boards" in kinds:
        offers += CPS2_BOARDS
    if "folders" in kinds:
        offers += DirectoriesCompleter()(prefix)
    if "files" in kinds:
        offers += FilesCompleter()(prefix)
    hidden = () if os.path.basename(prefix).startswith(".") else (".",)  # noqa: PTH119
    return [o for o in offers if o.isprintable() and not Path(o).name.startswith(hidden)]


def _ids(root: Path, kinds: list[str]) -> list[str]:
    """Read only the keys of port.toml: validating the rest would double the wait."""
    try:
        data = read_inside(root, WORKSPACE_FILE).toml(paths=("path", "symbols", "traces"))
        data["builds"] = dict.fromkeys(toml_ids(root / BUILDS))
    except (PortError, OSError):
        return []
    tables = (data.get(kind) for kind in kinds)
    return [id for table in tables if isinstance(table, dict) for id in table if is_id(id)]
