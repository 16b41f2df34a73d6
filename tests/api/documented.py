"""Decide which lines of the surface the manual shows. Only those are promises.

Commands, flags, tools, prompts and hooks all count: other tests hold the manual to them. A field,
key or choice counts if it, and each name on the way to it, is written as code on a page about it.
"""

import functools
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
_FOR_CONTRIBUTORS = {"architecture", "benchmarks", "credits"}
# The pages that describe each command's result.
_PAGES = {
    "acceptance": "acceptance",
    "build": "build",
    "capacity": "capacity tiles",
    "check": "build-config porting new-ids",
    "controls": "controls retail",
    "discover": "id-tables",
    "dump": "commands",
    "export": "mcp",
    "facts": "facts",
    "footprint": "footprint",
    "identify": "rom-sets",
    "idsafety": "id-tables",
    "idtables": "id-tables",
    "init": "workspace",
    "labels": "read",
    "layouts": "layouts",
    "ledger": "build",
    "match": "match",
    "measure": "footprint",
    "merge": "merge",
    "package": "patches",
    "patch": "patches",
    "picture": "views",
    "plugins": "plugins",
    "read": "read",
    "rebase": "rebase",
    "report": "views",
    "rig": "rig",
    "rows": "id-tables",
    "survey": "survey",
    "tiles": "tiles",
}
_OF_CONTEXT_TOOLS = "context mcp"


@functools.cache
def _manual():
    paths = (ROOT / "README.md", *ROOT.glob("docs/*.md"))
    return {p.stem: p.read_text("utf-8") for p in paths if p.stem not in _FOR_CONTRIBUTORS}


def _code_words(pages):
    code = " ".join(part for text in pages for part in re.findall(r"(?s)```.*?```|`[^`]+`", text))
    return {*re.findall(r"\w+", code), *re.findall(r"[\w-]+", code)}


@functools.cache
def _words_anywhere():
    return _code_words(_manual().values())


@functools.cache
def _words_about(command):
    """On its pages, in its rows of the reference, and as attributes in programs."""
    name = command.split()[0].removeprefix("port.")
    pages = (_manual().get(page, "") for page in _PAGES.get(name, _OF_CONTEXT_TOOLS).split())
    programs = [path.read_text("utf-8") for path in ROOT.glob("notebooks/*.ipynb")]
    programs += re.findall(r"(?s)```python.*?```", "".join(_manual().values()))
    used = (re.findall(r"\.(\w+)", text) for text in programs if f"port.{name}" in text)
    rows = re.findall(rf"(?m)^\| `{name} --list .*", _manual()["commands"])
    return _code_words((*pages, *rows)).union(*used)


def is_documented(line):
    kind, _, rest = line.partition(" ")
    if kind in ("result", "config"):
        owner, _, rest = rest.partition(": ")
        if rest.startswith("as "):
            return True
        shared = kind == "config" or owner.startswith("(")
        words = _words_anywhere() if shared else _words_about(owner)
    elif kind == "python" and "(" not in rest:
        words = _words_anywhere() | {"__version__"}
    else:
        return True
    path, _, said = rest.partition(" ")
    names = re.findall(r"\w+", path) + re.findall(r"^may be ([\w-]+)$", said)
    return all(name in words or name.rstrip("_") in words for name in names)
