"""What things are called in a workspace."""

import re
from collections.abc import Container

WORKSPACE_FILE = "port.toml"


def is_id(text: str) -> bool:
    """An id has no dot and no slash, so it is never taken for a path or a path for it."""
    return re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", text) is not None


def new_id(wish: str, taken: Container[str]) -> str:
    stem = re.sub(r"[^a-z0-9_]+", "-", wish.lower())[:56].strip("-") or "set"
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name
