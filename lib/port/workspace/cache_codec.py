"""Serialise records for the cache by their attrs fields, so that no field can be left out.

Everything is stored as a column of values of one type, which keeps a hundred thousand small
records quick. A value of any type not named here raises TypeError. Unpacking builds only the
classes that the wanted record's annotations mention, and runs nothing from the bytes. A `Listing`
is unpacked only when one of its items is wanted.
"""

import enum
import functools
import hashlib
import itertools
import json
import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np

from port.core.result import Listing

T = TypeVar("T")
_SCALARS = {int, str, bool, float, type(None)}
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, list, frozenset, set)}
_WIDEST_ROW = 8


def pack(record: object, shared: object, *, with_bytes: bool = False) -> bytes:
    """`shared` is left out wherever it occurs, and given again to `unpack`."""
    return _Packer(shared, with_bytes).whole(record)


def fingerprint(value: object) -> str:
    """A hash that changes with any field of `value`. It accepts bytes of any length."""
    return hashlib.sha256(_Hasher(object()).whole(value)).hexdigest()


def unpack(data: memoryview, kind: type[T], shared: object) -> T:
    classes = {_name(found): found for found in _classes_in(kind, set())}
    record = _Unpacker(data, classes, shared).whole()
    if not isinstance(record, typing.get_origin(kind) or kind):
        raise TypeError(f"not a {kind.__name__}")
    return record


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _named(kind: type) -> tuple[str, ...]:
    """The fields of a named tuple."""
    return getattr(kind, "_fields", ()) if issubclass(kind, tuple) else ()


def _classes_in(hint: Any, seen: set[type]) -> Iterator[type]:
    inner, hint = list(typing.get_args(hint)), typing.get_origin(hint) or hint
    if isinstance(hint, type) and hint not in seen:
        seen.add(hint)
        if record := attrs.has(hint) or _named(hint):
            inner += typing.get_type_hints(hint).values()
        if record or issubclass(hint, enum.Enum):
            yield hint
    for each in inner:
        yield from _classes_in(each, seen)


class _Packer:
    def __init__(self, shared: object, with_bytes: bool = False) -> None:
        self._shared, self._with_bytes = shared, with_bytes
        self._arrays: list[bytes] = []
        self._names: set[str] = set()  # of the classes, with those inside listings

    def whole(self, value: object) -> bytes:
        column = self.column([value])
        head = json.dumps([sorted(self._names), column], separators=(",", ":")).encode()
        return b"".join([len(head).to_bytes(8), head, *self._arrays])

    def column(self, values: Sequence[Any]) -> list[Any]:
        kinds = list(dict.fromkeys(map(type, values)))
        if _SCALARS.issuperset(kinds):
            return ["scalars", values]
        if kinds[1:]:
            groups = [self.column([v for v in values if type(v) is kind]) for kind in kinds]
            return ["mixed", [kinds.index(type(value)) for value in values], groups]
        return self._alike(kinds[0], values)

    def _alike(self, kind: type, values: Sequence[Any]) -> list[Any]:
        if all(value is self._shared for value in values):
            return ["shared", len(values)]
        if issubclass(kind, enum.Enum):
            return ["members", self._noted(kind), [value._name_ for value in values]]
        if issubclass(kind, np.number | np.bool_):
            return ["scalars", [value.item() for value in values]]
        if kind is bytes and self._with_bytes:
            return ["bytes", [value.hex() for value in values]]
        if kind is Listing:
            return ["listings", list(map(self._listing, values))]
        if kind is np.ndarray:
            return ["arrays", [self._array(value) for value in values]]
        if attrs.has(kind):
            fields = attrs.fields(kind)
            columns = {f.alias: self.column([getattr(v, f.name) for v in values]) for f in fields}
            return ["records", self._noted(kind), columns]
        if names := _named(kind):
            parts = map(self.column, zip(*values, strict=True))
            return ["records", self._noted(kind), dict(zip(names, parts, strict=True))]
        if issubclass(kind, Mapping):
            keys = self.column([tuple(value) for value in values])
            return ["mappings", keys, self.column([tuple(value.values()) for value in values])]
        if kind not in _COLLECTIONS.values():
            raise TypeError(f"a {_name(kind)} cannot be packed")
        sizes = list(map(len, values))
        if kind is tuple and 0 < min(sizes) == max(sizes) <= _WIDEST_ROW:
            return ["rows", [self.column(column) for column in zip(*values, strict=True)]]
        items = self.column(list(itertools.chain.from_iterable(values)))
        return ["collections", kind.__name__, sizes, items]

    def _noted(self, kind: type) -> str:
        self._names.add(_name(kind))
        return _name(kind)

    def _listing(self, listing: Listing[Any]) -> tuple[int, int]:
        inner = type(self)(self._shared, self._with_bytes)
        self._arrays.append(inner.whole(listing[:]))
        self._names |= inner._names
        return len(listing), len(self._arrays[-1])

    def _array(self, array: np.ndarray[Any, Any]) -> list[Any]:
        if array.dtype.kind not in "biuf":
            raise TypeError(f"an array of {array.dtype} cannot be packed")
        stored = array
        if array.dtype.kind == "b":
            stored = np.packbits(array)
        elif array.dtype.kind != "f" and array.size:
            least, most = int(array.min()), int(array.max())
            fits = (t for t in "bhi" if np.iinfo(t).min <= least and most <= np.iinfo(t).max)
            stored = array.astype(next(fits, array.dtype))
        self._arrays.append(stored.tobytes())
        return [array.dtype.str, array.shape, stored.dtype.str, stored.size]


class _Hasher(_Packer):
    def _alike(self, kind: type, values: Sequence[Any]) -> list[Any]:
        if kind is bytes:
            return ["bytes", [hashlib.sha256(value).hexdigest() for value in values]]
        return super()._alike(kind, values)


class _Unpacker:
    """Visits the columns in the order in which they were packed, as the arrays lie in it."""

    def __init__(self, arrays: memoryview, classes: Mapping[str, Any], shared: object) -> None:
        self._arrays, self._classes, self._shared = arrays, classes, shared

    def whole(self) -> Any:
        names, column = json.loads(bytes(self._take(int.from_bytes(self._take(8)))))
        if strange := set(names) - self._classes.keys():  # now, and not when a listing is read
            raise KeyError(*strange)
        (value,) = self.column(column)
        return value

    def _take(self, size: int) -> memoryview:
        taken, self._arrays = self._arrays[:size], self._arrays[size:]
        return taken

    def _listing(self, length: int, size: int) -> Listing[Any]:
        packed, classes, shared = self._take(size), self._classes, self._shared
        items = functools.cache(lambda: _Unpacker(packed, classes, shared).whole())
        return Listing(length, lambda index: items()[index])

    def column(self, packed: list[Any]) -> list[Any]:
        match packed:
            case ["scalars", list(values)]:
                return values
            case ["mixed", order, groups]:
                sources = [iter(self.column(group)) for group in groups]
                return [next(sources[index]) for index in order]
            case ["shared", count]:
                return [self._shared] * int(count)
            case ["members", name, members]:
                return list(map(dict(self._classes[name].__members__).__getitem__, members))
            case ["arrays", arrays]:
                return [self._array(*array) for array in arrays]
            case ["bytes", values]:
                return list(map(bytes.fromhex, values))
            case ["listings", lists]:
                return [self._listing(*sizes) for sizes in lists]
            case ["records", name, fields]:
                kind, columns = self._classes[name], map(self.column, fields.values())
                if _named(kind) or not any(field.kw_only for field in attrs.fields(kind)):
                    return list(map(kind, *columns))
                rows = zip(*columns, strict=True)
                return [kind(**dict(zip(fields, row, strict=True))) for row in rows]
            case ["mappings", keys, values]:
                pairs = zip(self.column(keys), self.column(values), strict=True)
                return [dict(zip(*pair, strict=True)) for pair in pairs]
            case ["rows", columns]:
                return list(zip(*map(self.column, columns), strict=True))
            case ["collections", name, sizes, items]:
                source = iter(self.column(items))
                return [_COLLECTIONS[name](itertools.islice(source, size)) for size in sizes]
        raise ValueError("not a column")

    def _array(self, dtype: str, shape: list[int], stored_as: str, count: int) -> Any:
        stored = np.frombuffer(self._take(count * np.dtype(stored_as).itemsize), stored_as)
        if np.dtype(dtype).kind == "b":
            stored = np.unpackbits(stored, count=int(np.prod(shape)))
        return stored.astype(dtype).reshape(shape)
