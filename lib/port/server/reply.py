"""Fitting an answer into a reply of bounded size, and saying what was left out."""

import copy
import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from port.core.codec import plain
from port.core.errors import ArgumentError
from port.core.result import Finding, Result
from port.core.schema import Schema
from port.ops.lists import Json, Request, item_types, result_schema, to_json
from port.server.limits import DEFAULT_REPLY_BYTES, REPLY_BYTES

_ENVELOPE_BYTES = 600  # with the snapshot id
_SHORTEST = 120  # characters; no id, hash or cursor is longer
_USUAL = 32  # few pages hold more, and making an item may mean disassembling it
_FEW = 10  # a page is not cut below this while something else can give way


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


def fitted(result: Result[Any], request: Request, *, whole_page: bool) -> Json:
    """The answer within the default size; with `whole_page`, its items do not count towards it."""
    if whole_page:
        data = _abridged(result, Request())
        data["result"] |= _page_of(to_json(result, request))
    else:
        data = _abridged(result, attrs.evolve(request, limit=_few(result, request)))
        if request.name is not None:
            _fill(data, result, request)
        if wire_size(data) > DEFAULT_REPLY_BYTES:
            data = _clipped(data)
    if wire_size(data) > REPLY_BYTES:
        raise ArgumentError("the reply would be over 8 MiB", "Ask for a smaller limit.")
    return data


def _few(result: Result[Any], request: Request) -> int:
    """Fewer if they are so long that they would crowd out everything else."""
    items = to_json(result, attrs.evolve(request, limit=_FEW))["result"].get("items", [])
    return _fitting(items, DEFAULT_REPLY_BYTES // 2)


def _fitting(items: list[Json], room: int) -> int:
    """At least one, so that paging advances."""
    sizes = itertools.accumulate(wire_size(item) - _ENVELOPE_BYTES for item in items)
    return max(sum(1 for _ in itertools.takewhile(lambda size: size <= room, sizes)), 1)


def _page_of(data: Json) -> Json:
    return {key: data["result"][key] for key in ("page", "items") if key in data["result"]}


def _fill(data: Json, result: Result[Any], request: Request) -> None:
    """Put in as many items as there is room for."""
    data["result"]["items"] = []
    room = DEFAULT_REPLY_BYTES - wire_size(data)
    for limit in (min(_USUAL, request.limit), request.limit):
        items = to_json(result, attrs.evolve(request, limit=limit))["result"]["items"]
        if (count := _fitting(items, room)) < limit:
            break
    data["result"] |= _page_of(to_json(result, attrs.evolve(request, limit=count)))


def _abridged(result: Result[Any], request: Request) -> Json:
    """Shorten the bulkiest of the findings and inline lists until all fits. Blockers come first."""
    data = to_json(result, request)
    findings, lists = data["findings"], dict(_inline_lists(data, type(result.result)))
    totals = {name: len(items) for name, items in lists.items()}
    while wire_size(data) > DEFAULT_REPLY_BYTES:
        spare = [items for items in lists.values() if len(items) > (items is findings)]
        if not spare:
            break
        bulkiest = max(spare, key=lambda items: len(json.dumps(items)))
        del bulkiest[len(bulkiest) * 3 // 4 :]
        cut = [
            f"{name} {len(v)} of {totals[name]}"
            for name, v in lists.items()
            if len(v) < totals[name]
        ]
        message = f"This reply shows only: {', '.join(cut)}."
        note = Finding("abridged", "note", "reply", message, "Pass that name as `list`.")
        data["findings"] = [*findings, plain(note)]
    return data


def _clipped(data: Json) -> Json:
    """The last resort, when one item or finding alone is too long, or the coverage is."""
    data = copy.deepcopy(data)  # a value may belong to a result that is kept
    message = "Text that ends in ... is cut short, and so may be coverage and meta.inputs."
    note = Finding("clipped", "note", "reply", message, "Give `limit` to get them whole.")
    data["findings"].append(plain(note))
    lists = [(data["coverage"], "examined"), (data["coverage"], "not_examined")]
    lists.append((data["meta"], "inputs"))
    while wire_size(data) > DEFAULT_REPLY_BYTES:
        spare = [*_long_texts(data), *((owner, key) for owner, key in lists if len(owner[key]) > 1)]
        if not spare:
            break
        owner, key = max(spare, key=lambda slot: len(json.dumps(slot[0][slot[1]])))
        value, kept = owner[key], len(owner[key]) * 3 // 4
        if isinstance(value, dict):
            owner[key] = dict(itertools.islice(value.items(), kept))
        else:
            owner[key] = f"{value[:kept]}..." if isinstance(value, str) else value[:kept]
    return data


def _long_texts(owner: Any) -> Iterator[tuple[Any, Any]]:
    """Each as the object or array that holds it, and its key there."""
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
