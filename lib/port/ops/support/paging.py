"""Format results and errors as JSON, with long lists counted and one of them paged."""

import functools
import hashlib
import operator
import typing
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import attrs

from port.core.codec import plain
from port.core.errors import ArgumentError, PortError
from port.core.result import Coverage, Finding, Listing, Meta, Result, Status
from port.core.schema import UNIONS, Schema, fields_of, hex_of, schema

Json = dict[str, Any]
DEFAULT_LIMIT = 100


@attrs.frozen
class Page:
    """Where `result.items` lies in its list."""

    list: str
    total: int
    start: int
    next_cursor: str | None  # None on the last page


@attrs.frozen
class PageRequest:
    """Which list to put in `result.items`, if any. A `limit` of 0 means all of it."""

    name: str | None = None
    limit: int = DEFAULT_LIMIT
    cursor: str | None = None
    snapshot: str = ""  # of the workspace, if the list depends on it

    def check(self, record: type) -> None:
        """Refuse a mistake before the measurement has run."""
        names = item_types(record)
        if self.name is None and self.cursor is not None:
            raise ArgumentError("a cursor needs its list", "Name the same list as before.")
        if self.name is not None and self.name not in names:
            raise ArgumentError(
                f"there is no list {self.name!r}", f"The lists are: {', '.join(names)}."
            )


def item_types(record: type) -> dict[str, Any]:
    """The type of the items of each list that can be paged. Inner records' have dotted names."""
    found = {name: typing.get_args(kind)[0] for name, kind in _sequences(record)}
    return {**found, "findings": Finding}


def to_json(result: Result[Any], request: PageRequest | None = None) -> Json:
    record = type(result.result)
    body = _summary(result.result)
    body["lists"] = {
        name: len(items_of(result, name))
        for name, kind in _sequences(record)
        if typing.get_origin(kind) is Listing
    }
    if request is not None and request.name is not None:
        request.check(record)
        items = items_of(result, request.name)
        stamp = _stamp(result, request.name + request.snapshot, len(items))
        start = _start(request.cursor, stamp, len(items))
        end = min(start + request.limit, len(items)) if request.limit else len(items)
        cursor = f"{end}-{stamp}" if end < len(items) else None
        body["page"] = plain(Page(request.name, len(items), start, cursor))
        body["items"] = list(map(_writer(item_types(record)[request.name]), items[start:end]))
    return {
        "status": result.status,
        "findings": plain(result.findings),
        "coverage": plain(result.coverage),
        "meta": plain(result.meta),
        "result": body,
    }


def result_schema(records: Sequence[type]) -> Schema:
    """Describes `to_json` of a result that holds one of `records`."""
    bodies = [_summary_schema(record) for record in records]
    for body, record in zip(bodies, records, strict=True):
        kinds = dict.fromkeys(item_types(record).values())
        body["required"].append("lists")
        body["properties"] |= {
            "lists": {"type": "object", "additionalProperties": {"type": "integer"}},
            "page": schema(Page),
            "items": {"type": "array", "items": {"anyOf": [schema(kind) for kind in kinds]}},
        }
    properties = {
        "status": schema(Status),
        "findings": schema(tuple[Finding, ...]),
        "coverage": schema(Coverage),
        "meta": schema(Meta),
        "result": bodies[0] if len(bodies) == 1 else {"anyOf": bodies},
    }
    return _object(properties)


def _object(properties: Schema) -> Schema:
    return {
        "type": "object",
        "additionalProperties": False,
        "properties": properties,
        "required": list(properties),
    }


def present(kind: Any) -> Any:
    """`X`, given `X | None`."""
    optional = typing.get_origin(kind) in UNIONS
    return typing.get_args(kind)[0] if optional else kind


def _sequences(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(record, type) and attrs.has(record):
        for _, key, hint in fields_of(record):
            kind = present(hint)
            if typing.get_origin(kind) in (Listing, tuple):
                yield prefix + key, kind
            else:
                yield from _sequences(kind, f"{prefix}{key}.")


@functools.cache
def _holds_listing(record: Any) -> bool:
    return any(typing.get_origin(kind) is Listing for _, kind in _sequences(record))


def items_of(result: Result[Any], name: str) -> Sequence[Any]:
    if name == "findings":
        return result.findings
    value = result.result
    for key in name.split("."):
        value = getattr(value, key, None)
    return () if value is None else typing.cast(Sequence[Any], value)


def _shown(record: type) -> Iterator[tuple[str, str, Any]]:
    for field, key, hint in fields_of(record):
        if typing.get_origin(present(hint)) is not Listing:
            yield field.name, key, hint


def _summary(record: Any) -> Json:
    body = {}
    for name, key, hint in _shown(type(record)):
        value = getattr(record, name)
        nested = value is not None and _holds_listing(present(hint))
        body[key] = _summary(value) if nested else plain(value, hint)
    return body


def _summary_schema(record: type) -> Schema:
    def of(hint: Any) -> Schema:
        if not _holds_listing(inner := present(hint)):
            return schema(hint)
        summary = _summary_schema(inner)
        return summary if inner is hint else {"anyOf": [summary, {"type": "null"}]}

    return _object({key: of(hint) for _, key, hint in _shown(record)})


def _writer(kind: Any) -> Callable[[Any], Any]:
    """As `plain`, but reading the type once instead of once for each of a million items."""
    if spelling := hex_of(kind):
        return spelling.spell
    if kind is int:
        return int
    if kind is str or typing.get_origin(kind) is Literal:
        return lambda value: value
    if isinstance(kind, type) and attrs.has(kind) and schema(kind)["type"] == "object":
        columns = [(key, operator.attrgetter(f.name), _writer(t)) for f, key, t in fields_of(kind)]
        return lambda item: {key: write(get(item)) for key, get, write in columns}
    return functools.partial(plain, kind=kind)


def _stamp(result: Result[Any], name: str, total: int) -> str:
    """Ties a cursor to one list of one answer, so that pages of two cannot be joined."""
    answer = repr((name, total, result.meta.inputs, result.coverage, _summary(result.result)))
    return hashlib.sha256(answer.encode()).hexdigest()[:8]


def _start(cursor: str | None, stamp: str, total: int) -> int:
    if cursor is None:
        return 0
    start, _, given = cursor.partition("-")
    if given != stamp or not (start.isdecimal() and len(start) < 12 and int(start) <= total):
        raise ArgumentError(
            f"the cursor {cursor[:40]!r} is not from this list, or its inputs or arguments changed",
            "Start again without a cursor.",
        )
    return int(start)


_LONGEST = 2000


def error_json(error: PortError) -> dict[str, dict[str, str]]:
    def bounded(text: str) -> str:
        # A file name that is not valid text must not break the reply that reports it.
        text = text.encode(errors="backslashreplace").decode()
        return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."

    cause, remedy = bounded(error.cause), bounded(error.remedy)
    return {"error": {"code": error.code, "message": cause, "remedy": remedy}}
