"""Parse JSON strictly, and follow JSON pointers (RFC 6901)."""

import json
import math
import re
from typing import Any

from port.core.errors import ArgumentError
from port.core.words import some


def strict_json(text: str) -> Any:
    """Parse JSON. Duplicate keys and non-finite numbers raise ValueError, as bad syntax does."""
    try:
        return json.loads(
            text, object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite
        )
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"duplicate key {key[:40]!r}")
        found[key] = value
    return found


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError("non-finite number")
    return value


def follow(data: Any, pointer: str) -> Any:
    """The value at `pointer`. The empty pointer is the whole of `data`."""
    if not re.fullmatch(r"(/([^~/]|~[01])*)*", pointer):
        raise ArgumentError(
            f"{pointer[:80]!r} is not a JSON pointer", "Write it as /result/items/0/name."
        )
    passed = ""
    for step in pointer.split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(data, dict) and key in data:
            data = data[key]
        elif isinstance(data, list) and _is_index(key) and int(key) < len(data):
            data = data[int(key)]
        else:
            raise ArgumentError(f"{passed[:200] or 'the top'} has no {key[:80]!r}", _offer(data))
        passed += f"/{step}"
    return data


def _is_index(key: str) -> bool:
    return re.fullmatch("0|[1-9][0-9]{0,11}", key) is not None


def _offer(data: Any) -> str:
    if isinstance(data, dict):
        return f"Its keys are: {some([key[:40] for key in data], 20) or 'none'}."
    return f"It is a list of {len(data):,}." if isinstance(data, list) else "It is a single value."
