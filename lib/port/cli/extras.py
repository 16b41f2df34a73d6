"""Hooks for commands that read or write files, which their operations never do."""

import argparse
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from port.cli import ledger, rebase
from port.cli.parser import Parser
from port.cli.rom_options import workspace_of


def _nothing(*_: Any) -> None:
    pass


@attrs.frozen
class Extras:
    options: Callable[[Parser], None] = _nothing
    before: Callable[[argparse.Namespace], object] = _nothing
    # Given the name of a ROM parameter, the loading options that only it has.
    loading: Callable[[str, argparse.Namespace], Mapping[str, Any] | None] = _nothing
    # Given the result's record, and the operation's arguments.
    after: Callable[[argparse.Namespace, Any, Mapping[str, Any]], None] = _nothing


def _change_ledger(args: argparse.Namespace) -> None:
    ledger.change(workspace_of(args), args)


def _write_blocks(args: argparse.Namespace, plan: Any, values: Mapping[str, Any]) -> None:
    if files := rebase.outputs(args):
        rebase.write_blocks(files, plan, values, force=args.force)


def _check_object_ram(data: bytes, file: str) -> None:
    from port.graphics.object_ram import read_dump

    read_dump(data, file)


EXTRAS = {  # by command
    "ledger": Extras(ledger.add_changes, _change_ledger),
    "rebase": Extras(rebase.add_files, rebase.outputs, rebase.loading, _write_blocks),
}
# By parameter. The operation would refuse the same bytes, but could not name their file.
FILE_CHECKS: Mapping[str, Callable[[bytes, str], None]] = {"object_ram": _check_object_ram}
