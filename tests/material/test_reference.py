"""docs/build-config.md has every key of the config's records."""

import re
import typing
from collections import defaultdict
from pathlib import Path

import attrs

from port.plan.config.build import BuildConfig

PAGE = Path(__file__).parents[2] / "docs/build-config.md"


def keys_of(record, path=()):
    """Each key, after the names of the tables that hold it."""
    for name, hint in typing.get_type_hints(record).items():
        yield (*path, name.rstrip("_"))
        if typing.get_origin(hint) and attrs.has(inner := typing.get_args(hint)[-1]):
            yield from keys_of(inner, (*path, name))


def undocumented(page):
    """A key needs a row of a table. If a heading names its section, the row must be under it."""
    rows = defaultdict(list)
    for part in page.split("\n## "):
        section = re.match(r"`\[(?!fighters)(\w+)\.NAME]`", part)  # fighters span several
        rows[section and section[1]] += re.findall(r"(?m)^\|(.*?)\|(.*)", part)

    def has(*path):
        cells = rows[path[0] if len(path) > 1 and path[0] in rows else None]
        # The keys of a table within an entry may stand in that table's own row.
        text = "\n".join(first + rest * (len(path) > 2) for first, rest in cells)
        is_section = len(path) == 1 and f"`[{path[0]}.NAME]`" in page
        return is_section or re.search(rf"`(\w+\.TABLE\.)?{path[-1]}[`.]", text)

    return [".".join(path) for path in keys_of(BuildConfig) if not has(*path)]


def test_every_key_is_in_the_reference():
    assert undocumented(PAGE.read_text()) == []


def test_a_key_is_missed_even_if_another_section_has_one_of_its_name():
    page = PAGE.read_text()
    lacking = re.sub(r"(?m)^\| `expect` .*\n", "", page, count=1)
    assert set(undocumented(lacking)) - set(undocumented(page)) == {"hooks.expect"}
