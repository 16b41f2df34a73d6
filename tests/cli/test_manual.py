"""The manual names all that is public, and its links lead somewhere."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

import port

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PARSERS = runpy.run_path(str(ROOT / "tests/api/surface.py"))["parsers"]()
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)")


def read(page):
    return page.read_text("utf-8")


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", read(page))


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    plain = (re.sub(r"\]\(.*?\)", "", heading).lower() for heading in headings)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in plain}


def manual_of(command):
    """commands.md without the rows of other commands, and the pages that its own rows link."""
    kept, linked = [], set()
    for line in read(DOCS / "commands.md").splitlines():
        if line.startswith("| `"):
            named = set(re.findall(r"`([a-z]+)", line.split("|")[1])) & PARSERS.keys()
        elif not line.startswith("| |"):  # which goes on from the row above
            named = set()
        if command in named:
            linked |= {page for page, _ in LINK.findall(line) if page}
        if command in named or not named:
            kept.append(line)
    return "\n".join((*kept, *(read(DOCS / page) for page in linked)))


@pytest.mark.parametrize("name", [name for name in PARSERS if name])
def test_every_command_and_option_is_documented(name):
    command, _, action = name.partition(" ")
    manual = manual_of(command)
    assert f"| `{command}" in manual
    assert not action or re.search(rf"`({command} )?{action}[` ]", manual)
    flags = PARSERS[name]._option_string_actions.keys() - {"-h", "--help"}
    assert [flag for flag in flags if not re.search(rf"[` ]{flag}[` ]", manual)] == []


def test_every_public_name_and_keyword_is_documented():
    page = read(DOCS / "python.md")
    assert [name for name in port.__all__ if not re.search(rf"`{name}[`(]", page)] == []
    for name in set(port.__all__) - {"read_game"}:  # plugins.md has its parameters
        if inspect.isfunction(function := getattr(port, name)):
            told = " ".join(re.findall(rf"(?m)^(?:\| .*)?`{name}\(.*", page))
            assert inspect.signature(function).parameters.keys() <= {*re.findall(r"\w+", told)}


def test_every_link_resolves():
    broken = []
    for page in (*ROOT.glob("*.md"), *DOCS.glob("*.md")):
        for path, anchor in LINK.findall(prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
