"""Print a page of `read` as a disassembly or a hex dump."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from port.views.screen import Screen

Item = Mapping[str, Any]
_VIEWS = {"opcode": "op", "data": "da", "either": "  "}
_MARKS = {"inferred": "?", "forced": "!", "unknown": "."}
_KEY = {
    "op": "opcode view",
    "da": "data view",
    "?": "inferred code",
    "!": "not code to the survey, or not surveyed",
    ".": "nothing is known to read it",
}


def show_reading(screen: Screen, items: Sequence[Item], type: str) -> None:
    """Lines or values. One line an item, and a line for each label."""
    for item in items:
        if item["label"]:
            screen.line(f"{item['label']}:")
        rest = _line(item) if "class" in item else _value(item, type)
        screen.line(f"  {item['address']} {_VIEWS[item['view']]} {rest}".rstrip())
    if key := "; ".join(_key(items)):
        screen.line()
        screen.line(key)


def _line(item: Item) -> str:
    name, _, operands = item["text"].partition(" ")
    words = bytes.fromhex(item["bytes"]).hex(" ", -2)
    comment = item["comment"] and f" ; {item['comment']}"
    return f"{words:24} {_MARKS.get(item['class'], ' ')} {name:7} {operands:26}{comment}"


def _value(item: Item, type: str) -> str:
    data = bytes.fromhex(item["bytes"])
    if item["value"] is not None:
        decimal = "" if type == "pointer" else item["value"]
        return f"{data.hex(' ', -2):9}  {item['text']:11}  {decimal}"
    if type == "bytes":
        return f"{data.hex(' '):47}  |{item['text']}|"
    return f'"{item["text"]}"'


def _key(items: Sequence[Item]) -> Iterator[str]:
    used = {_VIEWS[i["view"]] for i in items} | {_MARKS.get(i.get("class", "")) for i in items}
    return (f"{mark} {meaning}" for mark, meaning in _KEY.items() if mark in used)
