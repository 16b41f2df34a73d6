"""A workspace's file names, and the rules for ids."""

import os
import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from port.core.errors import ArgumentError

WORKSPACE_FILE = "port.toml"
BUILDS = "builds"
BUILD_RECEIPTS = "receipts/builds"
AGENT_FILES = ("AGENTS.md", "CLAUDE.md")  # in the root
ID_RULE = "up to 64 letters, digits, - and _"


def find_root(start: Path | None = None) -> Path | None:
    """The nearest folder with a port.toml, from `start` or the current folder upward."""
    here = start or Path.cwd()
    return next((f for f in (here, *here.parents) if os.path.lexists(f / WORKSPACE_FILE)), None)


def spell_fighter(fighter: int | str | None) -> str | None:
    return f"{fighter:#04x}" if isinstance(fighter, int) else fighter


def is_id(text: str) -> bool:
    """An id has no dot and no slash, so it is never taken for a path or a path for it."""
    return re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", text) is not None


def check_id(name: str, what: str = "an id") -> str:
    if not is_id(name):
        raise ArgumentError(f"{name[:80]!r} is not {what}", f"Use {ID_RULE}.")
    return name


def spelled(name: str, known: Iterable[str], noun: str) -> str:
    """Ids are read in any letter case. Gives the known id that `name` means, or else `name`."""
    alike = sorted({other for other in known if other.lower() == name.lower()})
    if len(alike) > 1:
        raise ArgumentError(
            f"the {noun} ids {' and '.join(alike)} differ only in letter case",
            "Rename one, or spell them alike if they are the same.",
        )
    return alike[0] if alike else name


def case_faults(ids: Iterable[str]) -> Iterator[str]:
    first: dict[str, str] = {}
    for name in ids:
        if (other := first.setdefault(name.lower(), name)) != name:
            yield f"{other} and {name} differ only in letter case"


def toml_ids(folder: Path) -> list[str]:
    """From a listing, since a file system that ignores case would find a file by any spelling."""
    return sorted(path.stem for path in folder.glob("*.toml") if is_id(path.stem))


def new_id(wish: str, taken: Container[str]) -> str:
    stem = re.sub(r"[^a-z0-9_]+", "-", wish.lower())[:56].strip("-") or "set"
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name
