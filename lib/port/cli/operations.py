"""Make a command for each operation, with options derived from its signature."""

import functools
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from port.cli.output import PAGED, request_of
from port.cli.parser import WORKSPACE, Args, Command, Option, flag, value
from port.cli.rom_options import FORMS, load_argument, loading, rom_options, workspace_of
from port.core.read import read_given
from port.core.result import Result
from port.ops.support.arguments import CPS2_BOARDS, FILE, ROM, TEXT_FILE
from port.ops.support.declare import record_of, with_receipts
from port.ops.support.signature import DeclaredOperation, Parameter

_FILE_LIMIT = 1 << 20
# The operation would refuse the same bytes, but could not name their file. An import here would
# make every command's receipt depend on the check.
_FILE_CHECKS = {"object_ram": "port.graphics.object_ram:read_dump"}
# The loading options that other ROMs share with the first.
_FOR_OTHER_GAMES = ("board", "base_address", "cache")
_FOR_HACKS = (*_FOR_OTHER_GAMES, "set")


def command_named(name: str) -> Command:
    from port.ops.registry import OPERATIONS

    [operation] = (one for one in OPERATIONS if one.declared.command == name)
    return command_of(operation)(functools.partial(answer, operation))


def command_of(operation: DeclaredOperation, *more: Option) -> Command:
    """A decorator, for a command that has `more` options than its operation."""
    own = {parameter.name: parameter for parameter in operation.parameters}
    last = WORKSPACE
    if any(parameter.spelling is ROM for parameter in own.values()):
        board = own.pop("board", None)  # it both loads and is asked about
        last = loading(board.help if board else "")
    declared, every = operation.declared, (*map(option_of, own.values()), *more, PAGED, last)
    return Command(declared.command, declared.examples, every, operation.description)


def option_of(parameter: Parameter) -> Option:
    spelling, name = parameter.spelling, parameter.name
    text = (f"{parameter.help} {FORMS}" if spelling is ROM else parameter.help).replace("%", "%%")
    if parameter.positional:
        times = "+" if parameter.many else None if parameter.required else "?"
        return value(name, name.upper(), text, nargs=times)
    if spelling.schema.get("type") == "boolean":
        return flag(f"--{parameter.flag}", text, dest=name, default=None)
    return value(
        f"--{parameter.flag}",
        spelling.placeholder,
        f"{text} Repeatable." if parameter.many else text,
        Path if spelling in (FILE, TEXT_FILE) else spelling.read,
        dest=name,
        action="append" if parameter.many else "store",
        choices=spelling.schema.get("enum"),
        required=parameter.required,
    )


def answer(operation: DeclaredOperation, args: Args, **only: dict[str, Any]) -> Result[Any]:
    """`only` has the loading options that only one ROM gets, by its parameter."""
    named = any(getattr(args, p.name) is not None for p in operation.parameters)
    overview = None if named else operation.declared.overview
    args.list = args.list or operation.main_list(vars(args))
    request_of(args, record_of(overview or operation.function))
    if overview:
        from port.games.manager import load_plugins

        result = overview(workspace_of(args), load_plugins())
        return with_receipts(result, operation.declared.controls)
    return operation.function(**_values(operation, args, only) | operation.flags_for(args.list))


def _values(
    operation: DeclaredOperation, args: Args, only: Mapping[str, dict[str, Any]]
) -> dict[str, Any]:
    given = [p for p in operation.parameters if getattr(args, p.name) is not None]
    values = {p.name: getattr(args, p.name) for p in given}
    roms = [p for p in given if p.spelling is ROM]
    if roms and args.board not in CPS2_BOARDS:  # then it only says how to load
        values.pop("board", None)
    for parameter in given:
        if parameter.spelling is FILE:
            file = values[parameter.name]
            values[parameter.name] = read_given(file, _FILE_LIMIT).data
            if check := _FILE_CHECKS.get(parameter.name):
                pkgutil.resolve_name(check)(values[parameter.name], str(file))
        elif parameter.spelling is TEXT_FILE:
            values[parameter.name] = read_given(values[parameter.name], _FILE_LIMIT).text()
    if operation.takes_workspace:
        values["workspace"] = workspace_of(args)
    if not roms:
        return values
    options = rom_options(args) | {"allow_missing": operation.declared.allow_missing}
    for rom in roms:
        if rom.many:  # hacks of the first ROM, which take its facts from it
            own = {k: v for k, v in options.items() if k in _FOR_HACKS}
            base = values[roms[0].name]
            load = functools.partial(load_argument, root=args.root, options=own, hack_of=base)
            values[rom.name] = tuple(map(load, values[rom.name]))
            continue
        # A ROM named by an option, such as --host, is another game: it shares only the board.
        main = rom.positional or not roms[0].positional
        own = {k: v for k, v in options.items() if main or k in _FOR_OTHER_GAMES}
        own |= only.get(rom.name, {})
        values[rom.name] = load_argument(
            values[rom.name], args.root, own, board_is_asked_about="board" in values
        )
    return values
