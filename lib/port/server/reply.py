"""Fit an answer into a reply of bounded size, and say what was left out."""

import copy
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from port.core.codec import plain
from port.core.errors import ArgumentError
from port.core.result import Finding, Result
from port.core.schema import Schema
from port.ops.support.paging import Json, PageRequest, item_types, result_schema, to_json
from port.server.limits import DEFAULT_REPLY_BYTES, REPLY_BYTES

_ENVELOPE_BYTES = 600  # with the snapshot id
_SHORTEST = 120  # characters; no id, hash or cursor is longer
_USUAL = 32  # few pages hold more, and making an item may mean disassembling it
_FEW = 10  # a page is not cut below this while something else can give way
_FIRST = ("findings", "blockers")  # lists that all else gives way to
_Slot = tuple[Any, Any]  # an object or array, and a key in it


def as_text(data: Json) -> str:
    return json.dumps(data, separators=(",", ":"), allow_nan=False)


def stamped(data: Json, snapshot: str) -> Json:
    """An answer or an error, with the id of the workspace that it is about."""
    return {**data, "meta": {**data.get("meta", {}), "snapshot": snapshot}}


def stamped_schema(records: Sequence[type]) -> Schema:
    described = result_schema(records)
    meta = described["properties"]["meta"]
    meta["properties"]["snapshot"] = {"type": "string"}
    meta["required"].append("snapshot")
    return described


def encodable(data: Json) -> Json:
    """A file name that is not valid text would stop the reply from being written."""
    cleaned: Json = json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace"))
    return cleaned


def wire_size(data: Json) -> int:
    """A reply holds the answer twice: as structured content, and quoted as text."""
    text = as_text(data)
    return len(text) + len(json.dumps(text)) + _ENVELOPE_BYTES


def fitted(result: Result[Any], request: PageRequest, *, whole_page: bool) -> Json:
    """The answer within the default size; with `whole_page`, its items do not count towards it."""
    if whole_page:
        data = _with_limit(result, request)
    else:
        reply = _Reply(result, attrs.evolve(request, limit=_few(result, request)))
        reply.shorten_lists(_FEW if request.name is None else 1)
        reply.shorten_coverage()
        reply.shorten_lists(1)
        data = reply.data
        if request.name is not None:
            _fill(data, result, request)
        if wire_size(data) > DEFAULT_REPLY_BYTES:
            reply.shorten_texts()
    if wire_size(data) > REPLY_BYTES:
        raise ArgumentError("the reply would be over 8 MiB", "Ask for a smaller limit.")
    return data


def _with_limit(result: Result[Any], request: PageRequest) -> Json:
    """With no list named, the limit is that of each list in the reply."""
    reply = _Reply(result, PageRequest())
    if request.name is None:
        reply.limit_lists(request.limit)
    else:
        reply.shorten_lists(_FEW)
        reply.data["result"] |= _page_of(to_json(result, request))
    return reply.data


def _few(result: Result[Any], request: PageRequest) -> int:
    """How many items to start with: fewer if they would crowd out everything else."""
    if request.name in _FIRST:
        return _FEW
    items = to_json(result, attrs.evolve(request, limit=_FEW))["result"].get("items", [])
    return _fitting(items, DEFAULT_REPLY_BYTES // 2)


def _fitting(items: list[Json], room: int) -> int:
    """At least one, so that paging advances."""
    sizes = itertools.accumulate(wire_size(item) - _ENVELOPE_BYTES for item in items)
    return max(sum(1 for _ in itertools.takewhile(lambda size: size <= room, sizes)), 1)


def _page_of(data: Json) -> Json:
    return {key: data["result"][key] for key in ("page", "items") if key in data["result"]}


def _fill(data: Json, result: Result[Any], request: PageRequest) -> None:
    """Put in as many items as there is room for."""
    data["result"]["items"] = []
    room = DEFAULT_REPLY_BYTES - wire_size(data)
    for limit in (min(_USUAL, request.limit), request.limit):
        items = to_json(result, attrs.evolve(request, limit=limit))["result"]["items"]
        if (count := _fitting(items, room)) < limit:
            break
    data["result"] |= _page_of(to_json(result, attrs.evolve(request, limit=count)))


class _Reply:
    """Each way of shortening stops as soon as the reply fits, and says what it left out."""

    def __init__(self, result: Result[Any], request: PageRequest) -> None:
        self.data = to_json(result, request)
        self._lists = dict(_inline_lists(self.data, type(result.result)))
        self._notes: dict[str, Json] = {}
        if request.name in _FIRST:  # the page holds them
            self._lists.pop(request.name, []).clear()
        self._findings: list[Json] = self._lists.get("findings", [])
        self._totals = {name: len(items) for name, items in self._lists.items()}
        self._tell()

    @property
    def _too_long(self) -> bool:
        return wire_size(self.data) > DEFAULT_REPLY_BYTES

    def limit_lists(self, limit: int) -> None:
        for items in self._lists.values():
            del items[limit:]
        self._tell()

    def shorten_lists(self, stops: int) -> None:
        """The bulkiest first. It keeps this many of the blockers and reviews, which lead."""
        self._clip([(finding, "sites") for finding in self._findings], _FEW)
        urgent = sum(one["severity"] in ("blocker", "review") for one in self._findings)
        least = {"findings": max(min(stops, urgent), 1), "blockers": stops}
        while self._too_long:
            spare = [name for name, items in self._lists.items() if len(items) > least.get(name, 0)]
            if not spare:
                break
            name = max(spare, key=lambda name: len(json.dumps(self._lists[name])))
            items = self._lists[name]
            del items[max(_fewer(len(items)), least.get(name, 0)) :]
            self._tell()

    def shorten_coverage(self) -> None:
        """The scope stays, and so does a gap that keeps the answer from passing."""
        coverage, meta = self.data["coverage"], self.data["meta"]
        if self._too_long:
            coverage["not_examined"].sort(key=lambda gap: not gap["needed"])
        blocked = self.data["status"] == "blocked"
        self._clip([(coverage, "examined")], 0)
        self._clip([(coverage, "not_examined")], 0 if blocked else 1)
        self._clip([(meta, "inputs")], 2)

    def shorten_texts(self) -> None:
        """The last resort, when one item or finding alone is too long."""
        # A value may belong to a result that is kept.
        self.data["result"] = copy.deepcopy(self.data["result"])
        self._clip(list(_long_texts(self.data)), _SHORTEST)

    def _clip(self, slots: Sequence[_Slot], least: int) -> None:
        while self._too_long and (
            spare := [(at, key) for at, key in slots if len(at[key]) > least]
        ):
            owner, key = max(spare, key=lambda slot: len(json.dumps(slot[0][slot[1]])))
            value, kept = owner[key], max(_fewer(len(owner[key])), least)
            if isinstance(value, Mapping):
                owner[key] = dict(itertools.islice(value.items(), kept))
            else:
                owner[key] = f"{value[: kept - 3]}..." if isinstance(value, str) else value[:kept]
            message = "Sites, coverage, meta.inputs or text that ends in ... is cut short."
            self._note("clipped", message, "Give `limit`.")
            self._tell()

    def _note(self, code: str, message: str, remedy: str) -> None:
        self._notes[code] = plain(Finding(code, "note", "reply", message, remedy))

    def _tell(self) -> None:
        cut = [
            f"{name} {len(items)} of {self._totals[name]}"
            for name, items in self._lists.items()
            if len(items) < self._totals[name]
        ]
        if cut:
            message = f"This reply shows only: {', '.join(cut)}."
            self._note("abridged", message, "Pass that name as `list`.")
        self.data["findings"] = [*self._findings, *(self._notes[n] for n in sorted(self._notes))]


def _fewer(count: int) -> int:
    return count - 1 if count <= _FEW else count * 3 // 4


def _long_texts(owner: Any) -> Iterator[_Slot]:
    for key, value in owner.items() if isinstance(owner, dict) else enumerate(owner):
        if isinstance(value, dict | list):
            yield from _long_texts(value)
        elif isinstance(value, str) and len(value) > _SHORTEST:
            yield owner, key


def _inline_lists(data: Json, record: type) -> Iterator[tuple[str, list[Any]]]:
    for name in item_types(record):
        value: Any = data if name == "findings" else data["result"]
        for key in name.split("."):
            value = value and value.get(key)
        if value:
            yield name, value
