"""Convert records to plain data (JSON, TOML) and back, with strict validation.

Every command passes through here. Importing cattrs and jsonschema for it, and generating their
code, took a sixth of a cached command's time.
"""

import functools
import re
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

import attrs

from port.core.address import parse_hex
from port.core.errors import FormatError, LaterFormatError, PortError
from port.core.ranges import Range, parse_range
from port.core.schema import JSON_TYPES, UNIONS, fields_of, hex_of

T = TypeVar("T")
_MOST_FAULTS = 50  # that one error lists
_LONGEST_FAULT = 400
_PLAIN_KEY = re.compile(r"[a-zA-Z]\w*")


def plain(value: Any, kind: Any = None) -> Any:
    """`value` as JSON data matching `schema(kind)`. A record needs no `kind`."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Range):
        return str(value)
    if attrs.has(type(value)):
        fields = fields_of(type(value))  # type: ignore[arg-type]
        return {key: plain(getattr(value, field.name), hint) for field, key, hint in fields}
    if typing.get_origin(kind) in UNIONS:
        kind = typing.get_args(kind)[0]
    if spelling := hex_of(kind):
        return spelling.spell(int(value))
    if typing.get_origin(kind) is Annotated:
        return plain(value, typing.get_args(kind)[0])
    first, second, *_ = *typing.get_args(kind), None, None
    if isinstance(value, Mapping):
        return {str(plain(key, first)): plain(item, second) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item, first) for item in value]
    return value if isinstance(value, float) else int(value)


def structure(data: Any, kind: type[T], source: str, *, newest: int | None = None) -> T:
    """Build a record from plain data, or raise one error that lists the faults with their paths.

    With `newest`, it is a stored file, whose `format` number is checked first.
    """
    if newest is not None:
        check_format(data, newest, source)
    reader = _Reader(kind)
    try:
        record: T = reader.read(data, kind, "")
    except RecursionError:
        raise FormatError(f"{source}: it is nested too deeply") from None
    if faults := sorted(reader.faults):
        more = ["and more"] if faults[_MOST_FAULTS:] else []
        raise FormatError(f"{source}: " + "; ".join([*map(_cut, faults[:_MOST_FAULTS]), *more]))
    return record


class _Reader:
    """Converts by annotation, and coerces nothing: 5.9 is no integer, and "false" no boolean."""

    def __init__(self, top: Any) -> None:
        self.faults: list[str] = []
        self._top = top

    def read(self, value: Any, kind: Any, path: str) -> Any:
        """None after a fault."""
        if type(value) is kind or kind is Any or len(self.faults) > _MOST_FAULTS:
            return value
        try:
            return self._convert(value, kind, path)
        except (PortError, OverflowError) as error:
            self._fault(path, str(error))
            return None

    def takes(self, value: Any) -> bool:
        self.read(value, self._top, "")
        return not self.faults

    def _fault(self, path: str, message: str) -> None:
        self.faults.append(f"{path.removeprefix('.')}: {message}" if path else message)

    def _convert(self, value: Any, kind: Any, path: str) -> Any:
        origin, args, takes = _form(kind)
        if origin is Literal:
            if not any(type(value) is type(one) and value == one for one in args):
                raise FormatError(f"{value!r} is not one of {list(args)!r}")
            return value
        if origin in UNIONS:
            *others, last = [one for one in args if type(value) in _form(one)[2]] or args[:1]
            taken = (one for one in others if _Reader(one).takes(value))
            return self.read(value, next(taken, last), path)
        if type(value) is float and int in takes and float not in takes and value.is_integer():
            return self.read(int(value), kind, path)
        if type(value) not in takes:
            names = ", ".join(dict.fromkeys(repr(JSON_TYPES[one]) for one in takes))
            brackets = _wrong_brackets(value, kind, path.removeprefix("."))
            raise FormatError(brackets or f"{value!r} is not of type {names}")
        if origin is Annotated:
            return parse_hex(value) if hex_of(kind) else self.read(value, args[0], path)
        if kind in _FROM_PLAIN:
            return _FROM_PLAIN[kind](value)
        if type(value) is list:
            return tuple(self.read(one, args[0], f"{path}[{n}]") for n, one in enumerate(value))
        return self._mapping(value, args, path) if origin else self._record(value, kind, path)

    def _mapping(self, table: dict[Any, Any], kinds: tuple[Any, ...], path: str) -> Any:
        (keys, values), found = kinds, {}
        for name, value in table.items():
            inner = f"{path}.{name}" if _PLAIN_KEY.fullmatch(str(name)) else f"{path}[{name!r}]"
            number = keys is int and re.fullmatch("-?[0-9]{1,18}", str(name))  # JSON quotes it
            key = int(name) if number else self.read(name, keys, inner)
            if key is not None and key in found:
                self._fault(path, f"{name} is listed twice")
            found[key] = self.read(value, values, inner)
        return found

    def _record(self, table: dict[str, Any], kind: Any, path: str) -> Any:
        before, fields = len(self.faults), fields_of(kind)
        given = {
            str(field.alias): self.read(table[key], hint, f"{path}.{key}")
            for field, key, hint in fields
            if key in table
        }
        for field, key, _ in fields:
            if key not in table and field.default is attrs.NOTHING:
                self._fault(path, f"{key!r} is a required property")
        if len(given) < len(table):
            known = [key for _, key, _ in fields]
            top = [key for _, key, _ in fields_of(self._top)] if attrs.has(self._top) else []
            unknown = sorted(table.keys() - known)
            guesses = dict.fromkeys(_guess(key, known, top) for key in unknown[:_MOST_FAULTS])
            which = f"{', '.join(map(repr, unknown))} {'were' if unknown[1:] else 'was'} unexpected"
            said = f"Additional properties are not allowed ({which})"
            self._fault(path, ", ".join((said, *guesses)))
        return kind(**given) if len(self.faults) == before <= _MOST_FAULTS else None


@functools.cache
def _form(kind: Any) -> tuple[Any, tuple[Any, ...], tuple[type, ...]]:
    """An annotation's origin and arguments, and the types of plain data that may stand for it."""
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    takes: tuple[type, ...]
    if origin is Annotated:
        takes = (str, int) if hex_of(kind) else _form(args[0])[2]
    elif origin is Literal:
        takes = tuple(map(type, args))
    elif origin in (tuple, Sequence):
        takes = (list,)
    elif kind in _FROM_PLAIN:
        takes = (float, int) if kind is float else (str,)
    else:
        takes = (dict,) if origin or attrs.has(kind) else (kind,)
    return origin, args, takes


def _from_hex(text: str) -> bytes:
    try:
        return bytes.fromhex(re.sub(r"(?<!\S)(?:0[xX]|\$)(?=\S)", "", text))
    except ValueError:
        raise FormatError(f"{text!r} is not a run of hex bytes") from None


_FROM_PLAIN: dict[type, Callable[[Any], Any]] = {Range: parse_range, bytes: _from_hex, float: float}


def _cut(fault: str) -> str:
    """A fault quotes the value, which may be most of the file, between its path and its cause."""
    half = _LONGEST_FAULT // 2
    return fault if len(fault) <= _LONGEST_FAULT else f"{fault[:half]} ... {fault[-half:]}"


def check_format(data: Any, newest: int, source: str) -> None:
    """Refuse a stored file whose `format` number this version does not know."""
    number = data.get("format") if isinstance(data, dict) else None
    if number is None:
        raise FormatError(f"{source} has no format number", f"Add format = {newest} at the top.")
    if type(number) is not int or number < 1:
        meant = next((n for n in range(1, newest) if str(number) in (f"{n}", f"{n}.0")), newest)
        raise FormatError(
            f"{source}: format is {repr(number)[:80]}, which is not a whole number from 1",
            f"Write format = {meant}{', without quotes' * isinstance(number, str)}.",
        )
    if number > newest:
        raise LaterFormatError(
            f"{source} has format {number}; this version reads up to {newest}",
            "Upgrade portkernel.",
        )


def _wrong_brackets(given: Any, kind: Any, path: str) -> str:
    """For [[x]] where TOML needs [x] or [x.NAME], and for [x] where it needs [[x]]."""
    origin, args, takes = _form(kind)
    if path and takes == (list,) and isinstance(given, dict) and _form(args[0])[2] == (dict,):
        return f"is one table, and must be a list of them: in TOML, [[{path}]], not [{path}]"
    tables = isinstance(given, list) and given and all(isinstance(one, dict) for one in given)
    if not (path and tables and takes == (dict,)):
        return ""
    if origin is None:
        return f"is a list, and must be one table: in TOML, [{path}], not [[{path}]]"
    return f"is a list, and each entry needs a name: in TOML, [{path}.NAME], not [[{path}]]"


def _guess(key: str, known: Collection[str], top: Collection[str]) -> str:
    from difflib import get_close_matches

    typo = get_close_matches(key, known, 1, cutoff=0.8)
    if not typo and key in top:  # in TOML, a line added at the end falls into the last table
        return f"but {key!r} is known at the top of the file, above every table"
    last_word = [name for name in known if key.endswith(f"_{name}")]
    if near := typo or last_word or get_close_matches(key, known, 1):
        return f"perhaps for {near[0]!r}"
    return "perhaps from a later version of portkernel"
