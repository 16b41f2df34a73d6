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
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


@functools.cache
def fields_of(record: type) -> tuple[tuple["attrs.Attribute[Any]", str, Any], ...]:
    """Each field of a record with its key and type. The field `from_` has the key `from`."""
    hints = typing.get_type_hints(record, include_extras=True)
    return tuple((f, f.name.removesuffix("_"), hints[f.name]) for f in attrs.fields(record))


def hex_of(kind: Any) -> Hex | None:
    marks = typing.get_args(kind)[1:] if typing.get_origin(kind) is Annotated else ()
    return next((mark for mark in marks if isinstance(mark, Hex)), None)


def schema(kind: Any, *, typed: bool = False) -> Schema:
    """Describe `kind` as the kernel writes it or, if `typed`, as a person may type it."""
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if hex_of(kind):
        return {"type": ["string", "integer"]} if typed else {"type": "string"}
    if origin is Annotated:
        return schema(args[0], typed=typed)
    if kind is Any:  # spelled out, since some clients refuse an empty schema
        return {"anyOf": [{"type": name} for name in ("object", "array", *_SCALARS.values())]}
    if kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    if kind is bytes or kind is Range:  # hex digits; START:END
        return {"type": "string"}
    if origin is Literal:
        return {"enum": list(args)}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [schema(arg, typed=typed) for arg in args]}
    if origin is Sequence or (origin is tuple and args[1:] == (...,)):
        return {"type": "array", "items": schema(args[0], typed=typed)}
    if origin is Mapping:
        return {"type": "object", "additionalProperties": schema(args[1], typed=typed)}
    fields = fields_of(kind)
    return {
        "type": "object",
        "additionalProperties": False,
        "properties": {key: schema(hint, typed=typed) for _, key, hint in fields},
        "required": [key for field, key, _ in fields if field.default is attrs.NOTHING],
    }
