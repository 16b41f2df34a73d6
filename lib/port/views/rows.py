"""Flatten records into rows, for pandas and CSV."""

import csv
import functools
import json
import re
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TextIO

import attrs

from port.core.codec import plain
from port.core.display import Row
from port.core.result import Listing, Result
from port.core.schema import fields_of, hex_of
from port.ops.support.paging import PageRequest, item_types, items_of, present
from port.views.words import printable

_Column = tuple[str, tuple[str, ...], Callable[[Any], Any]]  # its name, its path, how to write it
# Where a spreadsheet would start a formula. Some locales split cells at a semicolon.
_FORMULA = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")
_NEGATIVE_HEX = re.compile(r"-0x[0-9a-f]+")


def to_rows(value: Any, name: str | None, hex: bool) -> list[Row]:
    """A `Listing`, a result's list `name`, or with no name the result's summary as one row."""
    if isinstance(value, Listing):
        return list(_rows(value, type(value[0]), hex)) if value else []
    if name is None:
        [summary] = _rows([value.result], type(value.result), hex, nested_lists=False)
        return [{"status": value.status, **summary}]
    return list(_rows(*_list_of(value, name), hex))


def write_csv(file: TextIO, result: Result[Any], name: str, page: slice) -> None:
    """An empty list still has its header."""
    items, kind = _list_of(result, name)
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(column[0] for column in _columns(kind, hex=True))
    writer.writerows(map(_inert, row.values()) for row in _rows(items[page], kind, hex=True))


def _list_of(result: Result[Any], name: str) -> tuple[Sequence[Any], Any]:
    record = type(result.result)
    PageRequest(name).check(record)
    return items_of(result, name), item_types(record)[name]


def _rows(items: Iterable[Any], kind: Any, hex: bool, nested_lists: bool = True) -> Iterator[Row]:
    columns = list(_columns(kind, hex, nested_lists))
    for item in items:
        yield {
            name: None if (cell := _follow(item, path)) is None else write(cell)
            for name, path, write in columns
        }


def _columns(
    kind: Any, hex: bool, nested_lists: bool = True, path: tuple[str, ...] = ()
) -> Iterator[_Column]:
    """From the type, so that every row has the same columns, whatever it leaves empty."""
    kind = present(kind)
    if isinstance(kind, type) and attrs.has(kind):
        for field, _, hint in fields_of(kind):
            if field.repr:  # as a PNG is not
                yield from _columns(hint, hex, nested_lists, (*path, field.name))
        return
    name = ".".join(part.removesuffix("_") for part in path) or "value"
    origin = typing.get_origin(kind)
    if origin is Listing or (origin is tuple and not nested_lists):
        yield name, path, len
    elif spelling := hex_of(kind):
        yield name, path, functools.partial(_hex, spelling.spell) if hex else int
    else:
        yield name, path, functools.partial(_scalar, kind)


def _follow(value: Any, path: Iterable[str]) -> Any:
    for name in path:
        value = None if value is None else getattr(value, name)
    return value


def _hex(spell: Callable[[int], str], value: Any) -> str:
    return spell(int(value))


def _scalar(kind: Any, value: Any) -> Any:
    data = plain(value, kind)
    if isinstance(data, list) and not any(isinstance(item, list | dict) for item in data):
        return ", ".join(map(str, data))
    return json.dumps(data) if isinstance(data, list | dict) else data


def _inert(cell: object) -> object:
    """An apostrophe makes a spreadsheet take what follows as text."""
    if not isinstance(cell, str) or _NEGATIVE_HEX.fullmatch(cell):
        return cell
    return _FORMULA.sub("'", printable(cell))
