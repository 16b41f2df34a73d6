"""Derive JSON Schema from the annotations of the kernel's records."""

import functools
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import attrs

from port.core.address import Hex
from port.core.ranges import Range

Schema = dict[str, Any]
UNIONS = (typing.Union, types.UnionType)
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
JSON_TYPES = {dict: "object", list: "array", **_SCALARS}


@functools.cache
def fields_of(record: type) -> tuple[tuple["attrs.Attribute[Any]", str, Any], ...]:
    """Each field of a record with its key and type. The field `from_` has the key `from`."""
    hints = typing.get_type_hints(record, include_extras=True)
    return tuple((f, f.name.removesuffix("_"), hints[f.name]) for f in attrs.fields(record))


def hex_of(kind: Any) -> Hex | None:
    marks = typing.get_args(kind)[1:] if typing.get_origin(kind) is Annotated else ()
    return next((mark for mark in marks if isinstance(mark, Hex)), None)


def schema(kind: Any) -> Schema:
    """Describe `kind` as the kernel writes it."""
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if hex_of(kind) or kind in (bytes, Range):
        return {"type": "string"}
    if origin is Annotated:
        return schema(args[0])
    if kind is Any:  # spelled out, since some clients refuse an empty schema
        return {"anyOf": [{"type": name} for name in JSON_TYPES.values()]}
    if kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    if origin is Literal:
        return {"enum": list(args)}
    if origin in UNIONS:
        return {"anyOf": [schema(arg) for arg in args]}
    if origin is Sequence or (origin is tuple and args[1:] == (...,)):
        return {"type": "array", "items": schema(args[0])}
    if origin is Mapping:
        return {"type": "object", "additionalProperties": schema(args[1])}
    fields = fields_of(kind)
    return {
        "type": "object",
        "additionalProperties": False,
        "properties": {key: schema(hint) for _, key, hint in fields},
        "required": [key for field, key, _ in fields if field.default is attrs.NOTHING],
    }
