"""Parse JSON strictly: no duplicate keys and no non-finite numbers."""

import json
import math
from typing import Any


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
