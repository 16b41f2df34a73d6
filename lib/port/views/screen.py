"""Print headings, paragraphs and tables. Every string is shown as text, never as markup."""

import functools
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from port.views.words import label, printable, spell

if TYPE_CHECKING:  # imported late: --help and --json need none of it
    from rich.console import Console, RenderableType

_NARROWEST_PROSE = 32
_COLOURS = {
    **dict.fromkeys(("pass", "matching"), "green"),
    **dict.fromkeys(("blocked", "blocker", "fail", "missing", "broken"), "red"),
    **dict.fromkeys(("not_checked", "not_run", "review", "warning", "modified"), "yellow"),
}


def colour(word: str) -> str:
    return _COLOURS.get(word, "")


def verdict(status: str) -> tuple[str, str]:
    """A status in capitals, with its style."""
    return status.replace("_", " ").upper(), f"bold {colour(status)}"


class Screen:
    how_to_list = "--list {}"

    def __init__(self, file: TextIO | None = None, *, plain: bool = False) -> None:
        """`plain` gives no colour, whatever the environment asks for."""
        self._file = file or sys.stdout
        self._width = max(shutil.get_terminal_size((110, 24)).columns, 40)
        self._plain, self._started = plain, False

    @functools.cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        colours: Any = None if self._plain else "auto"
        return Console(
            file=self._file,
            highlight=False,
            markup=False,
            color_system=colours,
            force_jupyter=False,
        )

    def say(self, *parts: str | tuple[str, str], indent: int = 0) -> None:
        """A paragraph. A part may come with a style."""
        from rich.text import Text

        pairs = ((part, "") if isinstance(part, str) else part for part in parts)
        self._print(Text.assemble(*((printable(text), style) for text, style in pairs)), indent)

    def line(self, text: str = "") -> None:
        """Unwrapped, so that a command or a path can be copied."""
        self._file.write(printable(text) + "\n")
        self._started = True

    def heading(self, text: str) -> None:
        if self._started:
            self.line()
        self.say((text, "bold"))

    def pairs(self, rows: Iterable[tuple[str, Any]], indent: int = 2) -> None:
        from rich.table import Table
        from rich.text import Text

        grid = Table.grid(padding=(0, 2))
        grid.add_column(overflow="fold")
        grid.add_column(overflow="fold")
        for name, value in rows:
            grid.add_row(Text(printable(name), colour(name) or "cyan"), Text(spell(value)))
        self._print(grid, indent)

    def table(self, rows: Sequence[Mapping[str, Any]], indent: int = 2) -> None:
        """Empty columns are left out. Only prose wraps: an address is never broken or cut."""
        from rich.cells import cell_len
        from rich.table import Table
        from rich.text import Text

        cells = {key: [spell(row[key]) for row in rows] for key in rows[0]}
        cells = {key: column for key, column in cells.items() if set(column) - {"-", ""}}
        table = Table(box=None, pad_edge=False, header_style="cyan")
        needed = indent
        for key, column in cells.items():
            width = max(map(cell_len, (key, *column)))
            prose = width > _NARROWEST_PROSE and any(" " in cell for cell in column)
            needed += 2 + (_NARROWEST_PROSE if prose else width)
            side: Any = "right" if type(rows[0][key]) is int else "left"
            table.add_column(Text(label(key)), overflow="fold", justify=side, no_wrap=not prose)
        for row in zip(*cells.values(), strict=True):
            table.add_row(*(Text(cell, colour(cell)) for cell in row))
        self._print(table, indent, needed)

    def columns(self, items: Sequence[Any]) -> None:
        """One line an item, for grep, and without rich, which needs minutes for a long list."""
        if isinstance(items[0], dict):
            rows = [list(items[0]), *([spell(value) for value in item.values()] for item in items)]
        else:
            rows = [[spell(item)] for item in items]
        widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        layout = "  ".join(f"{{:{width}}}" for width in widths)
        self._file.writelines(layout.format(*row).rstrip() + "\n" for row in rows)

    def _print(self, shape: "RenderableType", indent: int, at_least: int = 0) -> None:
        from rich.padding import Padding

        self._console.width = max(self._width, at_least)
        with self._console.capture() as captured:
            self._console.print(Padding(shape, (0, 0, 0, indent), expand=False))
        self._file.writelines(line.rstrip() + "\n" for line in captured.get().splitlines())
        self._started = True
