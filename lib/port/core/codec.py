"""Convert records to plain data (JSON, TOML) and back, with strict validation."""

import functools
import itertools
import re
import types
import typing
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, cast

import attrs

from port.core.address import parse_hex
from port.core.errors import FormatError, LaterFormatError, PortError
from port.core.ranges import Range, parse_range
from port.core.schema import fields_of, hex_of, schema

if TYPE_CHECKING:
    import cattrs
    import jsonschema

T = TypeVar("T")
_UNIONS = (typing.Union, types.UnionType)
_MOST_FAULTS = 50  # that one error lists
_LONGEST_FAULT = 400


def plain(value: Any, kind: Any = None) -> Any:
    """`value` as JSON data matching `schema(kind)`. A record needs no `kind`.

    Written by hand because every command ends here, and importing cattrs would slow them all.
    """
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Range):
        return str(value)
    if attrs.has(type(value)):
        fields = fields_of(type(value))  # type: ignore[arg-type]
        return {key: plain(getattr(value, field.name), hint) for field, key, hint in fields}
    if typing.get_origin(kind) in _UNIONS:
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


def structure(data: Any, kind: type[T], source: str) -> T:
    """Build a record from plain data, or raise one error that lists the faults with their paths."""
    import cattrs

    top = [key for _, key, _ in fields_of(kind)] if attrs.has(kind) else []
    # cattrs alone would coerce: 5.9 to 5, "false" to True.
    try:
        errors = _validator(kind).iter_errors(data)  # type: ignore[arg-type]
        faults = sorted(_describe(e, top) for e in itertools.islice(errors, _MOST_FAULTS + 1))
    except RecursionError:
        faults = ["it is nested too deeply"]
    if not faults:
        try:
            return _converter().structure(data, kind)
        except cattrs.BaseValidationError as error:
            faults = list(_unwrap(error, ""))
    more = ["and more"] if faults[_MOST_FAULTS:] else []
    raise FormatError(f"{source}: " + "; ".join([*map(_cut, faults[:_MOST_FAULTS]), *more]))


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


@functools.cache
def _validator(kind: type) -> "jsonschema.protocols.Validator":
    import jsonschema

    return jsonschema.Draft202012Validator(schema(kind, typed=True))


def _describe(error: "jsonschema.ValidationError", top: Collection[str]) -> str:
    # An optional value fails as "not valid under any schema"; its first branch says why.
    while error.context:
        error = error.context[0]
    path = error.json_path.removeprefix("$").removeprefix(".")
    message = _wrong_brackets(error, path) or error.message + _meant(error, top)
    return f"{path}: {message}" if path else message


def _wrong_brackets(error: "jsonschema.ValidationError", path: str) -> str:
    """For [[x]] where TOML needs [x] or [x.NAME], and for [x] where it needs [[x]]."""
    if error.validator != "type" or not path or not isinstance(error.schema, dict):
        return ""
    given, items = error.instance, error.schema.get("items", {})
    if error.validator_value == "array" and isinstance(given, dict) and "properties" in items:
        return f"is one table, and must be a list of them: in TOML, [[{path}]], not [{path}]"
    if error.validator_value != "object" or not isinstance(given, list):
        return ""
    if not (given and all(isinstance(item, dict) for item in given)):
        return ""
    if "properties" in error.schema:
        return f"is a list, and must be one table: in TOML, [{path}], not [[{path}]]"
    return f"is a list, and each entry needs a name: in TOML, [{path}.NAME], not [[{path}]]"


def _meant(error: "jsonschema.ValidationError", top: Collection[str]) -> str:
    if error.validator != "additionalProperties" or not isinstance(error.schema, dict):
        return ""
    known, given = error.schema.get("properties", {}), cast(dict[str, Any], error.instance)
    guesses = dict.fromkeys(_guess(key, known, top) for key in given if key not in known)
    return "".join(f", {guess}" for guess in guesses)


def _guess(key: str, known: Collection[str], top: Collection[str]) -> str:
    from difflib import get_close_matches

    typo = get_close_matches(key, known, 1, cutoff=0.8)
    if not typo and key in top:  # in TOML, a line added at the end falls into the last table
        return f"but {key!r} is known at the top of the file, above every table"
    last_word = [name for name in known if key.endswith(f"_{name}")]
    if near := typo or last_word or get_close_matches(key, known, 1):
        return f"perhaps for {near[0]!r}"
    return "perhaps from a later version of portkernel"


def _unwrap(error: BaseException, path: str) -> Iterator[str]:
    for note in getattr(error, "__notes__", ()):
        if hasattr(note, "name"):
            path += f".{note.name.removesuffix('_')}"
        elif hasattr(note, "index") and not callable(note.index):
            path += f"[{note.index}]"
    if isinstance(error, ExceptionGroup):
        for inner in error.exceptions:
            yield from _unwrap(inner, path)
    else:
        yield f"{path.removeprefix('.')}: {error}" if path else str(error)


@functools.cache
def _converter() -> "cattrs.Converter":
    import cattrs
    from cattrs.gen import make_dict_structure_fn, override
    from cattrs.strategies import configure_union_passthrough

    converter = cattrs.Converter()

    def record(kind: type) -> Any:
        renames: dict[str, Any] = {f.name: override(rename=key) for f, key, _ in fields_of(kind)}
        return make_dict_structure_fn(kind, converter, **renames)

    def from_hex(text: str, _: type) -> bytes:
        try:
            return bytes.fromhex(re.sub(r"(?<!\S)(?:0[xX]|\$)(?=\S)", "", text))
        except ValueError:
            raise PortError(f"{text!r} is not a run of hex bytes") from None

    configure_union_passthrough(str | int | bool, converter)
    converter.register_structure_hook_factory(attrs.has, record)
    converter.register_structure_hook_func(lambda k: bool(hex_of(k)), lambda v, _: parse_hex(v))
    converter.register_structure_hook(Range, lambda value, _: parse_range(value))
    converter.register_structure_hook(bytes, from_hex)
    return converter
