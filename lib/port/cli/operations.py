"""Make a command for each operation, with options derived from its signature."""

import argparse
import functools
from pathlib import Path
from typing import Any

from port.cli.extras import EXTRAS, FILE_CHECKS, Extras
from port.cli.output import add_output_options, emit, request_of, stdout_kept_clean
from port.cli.parser import Commands, Parser, add_command, add_root, option
from port.cli.rom_options import (
    FORMS,
    add_no_cache,
    add_rom_options,
    load_argument,
    rom_options,
    workspace_of,
)
from port.core.read import read_given
from port.ops.registry import OPERATIONS
from port.ops.support.arguments import CPS2_BOARDS, FILE, ROM, TEXT_FILE
from port.ops.support.declare import with_receipts
from port.ops.support.signature import DeclaredOperation, Parameter, record_of
from port.workspace.argument_checks import WORKSPACE

_FILE_LIMIT = 1 << 20
# The loading options that other ROMs share with the first.
_FOR_OTHER_GAMES = ("board", "base_address", "cache")
_FOR_HACKS = (*_FOR_OTHER_GAMES, "set")


def add(commands: Commands) -> None:
    for operation in OPERATIONS:
        name, examples = operation.declared.command, operation.declared.examples
        if name in commands.choices:  # it has a command of its own
            continue
        extras = EXTRAS.get(name, Extras())
        run = functools.partial(_run, operation, extras)
        parser = add_command(commands, name, run, examples, operation.description)
        own = {parameter.name: parameter for parameter in operation.parameters}
        loads = any(parameter.spelling is ROM for parameter in own.values())
        board = own.pop("board", None) if loads else None  # it both loads and is asked about
        for parameter in own.values():
            add_parameter(parser, parameter)
        extras.options(parser)
        add_output_options(parser)
        if loads:
            add_rom_options(parser, board.help if board else "")
        else:
            add_root(parser)
            add_no_cache(parser)


def add_parameter(parser: Parser, parameter: Parameter) -> None:
    spelling, name = parameter.spelling, parameter.name
    text = f"{parameter.help} {FORMS}" if spelling is ROM else parameter.help
    text = text.replace("%", "%%")
    if parameter.positional:
        count = "+" if parameter.many else None if parameter.required else "?"
        parser.add_argument(name, nargs=count, metavar=name.upper(), help=text)
        return
    flag = f"--{parameter.flag}"
    if spelling.schema.get("type") == "boolean":
        parser.add_argument(flag, dest=name, action="store_true", default=None, help=text)
        return
    parser.add_argument(
        flag,
        dest=name,
        action="append" if parameter.many else "store",
        type=Path if spelling in (FILE, TEXT_FILE) else option(spelling.read),
        choices=spelling.schema.get("enum"),
        required=parameter.required,
        metavar=spelling.placeholder,
        help=f"{text} Repeatable." if parameter.many else text,
    )


def _run(operation: DeclaredOperation, extras: Extras, args: argparse.Namespace) -> int:
    named = any(getattr(args, p.name) is not None for p in operation.parameters)
    overview = None if named else operation.declared.overview
    args.list = args.list or operation.main_list(vars(args))
    record = record_of(overview or operation.function)
    request_of(args, record)  # refuses a mistake before anything is changed
    with stdout_kept_clean():
        extras.before(args)
        request = request_of(args, record)
        if overview:
            from port.games.manager import load_plugins
            from port.workspace.port_toml import open_workspace

            result = overview(open_workspace(args.root), load_plugins(), lambda _: True)
            result = with_receipts(result, operation.declared.controls)
        else:
            values = _values(operation, extras, args) | operation.flags_for(request.name)
            result = operation.function(**values)
            extras.after(args, result.result, values)
    return emit(args, result, request)


def _values(
    operation: DeclaredOperation, extras: Extras, args: argparse.Namespace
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
            if check := FILE_CHECKS.get(parameter.name):
                check(values[parameter.name], str(file))
        elif parameter.spelling is TEXT_FILE:
            values[parameter.name] = read_given(values[parameter.name], _FILE_LIMIT).text()
    if operation.takes_workspace:
        values[WORKSPACE] = workspace_of(args)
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
        own |= extras.loading(rom.name, args) or {}
        values[rom.name] = load_argument(
            values[rom.name], args.root, own, board_is_asked_about="board" in values
        )
    return values
