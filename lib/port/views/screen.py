"""The few shapes that commands print. Every string is shown as text, never as markup."""

import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from port.views.words import label, printable, spell

_COLOURS = {
    **dict.fromkeys(("pass", "matching"), "green"),
    **dict.fromkeys(("blocked", "blocker", "fail", "missing", "broken"), "red"),
    **dict.fromkeys(("not_checked", "not_run", "review", "warning", "modified"), "yellow"),
}


def colour(word: str) -> str:
    return _COLOURS.get(word, "")


class Screen:
    def __init__(self, file: TextIO | None = None) -> None:
        self._file = file or sys.stdout
        width = shutil.get_terminal_size((110, 24)).columns
        self._console = Console(file=self._file, width=width, highlight=False, markup=False)

    def say(self, *parts: str | tuple[str, str], indent: int = 0) -> None:
        """A paragraph. A part may come with a style."""
        pairs = ((part, "") if isinstance(part, str) else part for part in parts)
        self._print(Text.assemble(*((printable(text), style) for text, style in pairs)), indent)

    def line(self, text: str = "") -> None:
        """Unwrapped, so that a command or a path can be copied."""
        self._file.write(printable(text) + "\n")

    def heading(self, text: str) -> None:
        self.line()
        self.say((text, "bold"))

    def pairs(self, rows: Iterable[tuple[str, Any]], indent: int = 2) -> None:
        grid = Table.grid(padding=(0, 2))
        grid.add_column(overflow="fold")
        grid.add_column(overflow="fold")
        for name, value in rows:
            grid.add_row(Text(printable(name), colour(name) or "cyan"), Text(spell(value)))
        self._print(grid, indent)

    def table(self, rows: Sequence[Mapping[str, Any]], indent: int = 2) -> None:
        """Columns that are empty in every row are left out."""
        keys = [key for key in rows[0] if any(spell(row[key]) not in ("-", "") for row in rows)]
        table = Table(box=None, pad_edge=False, header_style="cyan")
        for key in keys:
            numeric = any(type(row[key]) is int for row in rows)
            table.add_column(
                Text(label(key)), overflow="fold", justify="right" if numeric else "left"
            )
        for row in rows:
            cells = (spell(row[key]) for key in keys)
            table.add_row(*(Text(cell, colour(cell)) for cell in cells))
        self._print(table, indent)

    def columns(self, items: Sequence[Any]) -> None:
        """One line an item, for grep, and without rich, which needs minutes for a long list."""
        if isinstance(items[0], dict):
            rows = [list(items[0]), *([spell(value) for value in item.values()] for item in items)]
        else:
            rows = [[spell(item)] for item in items]
        widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        layout = "  ".join(f"{{:{width}}}" for width in widths)
        self._file.writelines(layout.format(*row).rstrip() + "\n" for row in rows)

    def _print(self, shape: Text | Table, indent: int) -> None:
        with self._console.capture() as captured:
            self._console.print(Padding(shape, (0, 0, 0, indent), expand=False))
        self._file.writelines(line.rstrip() + "\n" for line in captured.get().splitlines())
