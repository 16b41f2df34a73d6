"""Screens that collect their output as a notebook's plain text or HTML.

The HTML has no script, link or style sheet, and its colours suit light and dark themes.
"""

import base64
import contextlib
import html
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from port.views.screen import Screen, colour
from port.views.words import label, printable, spell

_LONGEST_CELL = 600  # characters
_STYLES = {
    "bold": "font-weight:600",
    "dim": "opacity:.7",
    "cyan": "color:#2f86a6",
    "green": "color:#2e9548",
    "red": "color:#dc3d43",
    "yellow": "color:#b87900",
}
_CELL = "padding:2px 14px 2px 0;vertical-align:top;text-align:"
_FIXED = "font-family:monospace;white-space:nowrap"


class TextPage(Screen):
    how_to_list = 'to_rows("{}")'

    def __init__(self) -> None:
        self._text = io.StringIO()
        super().__init__(self._text, plain=True)

    def content(self) -> str:
        return self._text.getvalue().rstrip()

    def pairs(self, rows: Iterable[tuple[str, Any]], indent: int = 2) -> None:
        super().pairs(((name, _cut(value)) for name, value in rows), indent)

    def table(self, rows: Sequence[Mapping[str, Any]], indent: int = 2) -> None:
        super().table([{key: _cut(value) for key, value in row.items()} for row in rows], indent)

    def picture(self, png: bytes, caption: str) -> None:
        """Plain text has none."""

    @contextlib.contextmanager
    def folded(self, title: str) -> Iterator[None]:
        """What HTML shows only when the title is clicked."""
        self.heading(title)
        yield


class HtmlPage(TextPage):
    def content(self) -> str:
        return f'<div style="line-height:1.4">{super().content()}</div>'

    def say(self, *parts: str | tuple[str, str], indent: int = 0) -> None:
        pairs = ((part, "") if isinstance(part, str) else part for part in parts)
        self._block("".join(_span(text, style) for text, style in pairs), indent)

    def line(self, text: str = "") -> None:
        self._text.write(f'<div style="{_FIXED};white-space:pre">{_escaped(text)}</div>')

    def heading(self, text: str) -> None:
        self._text.write(f'<div style="margin-top:.7em">{_span(text, "bold")}</div>')

    def pairs(self, rows: Iterable[tuple[str, Any]], indent: int = 2) -> None:
        side = f'<td style="{_CELL}left;white-space:nowrap">'
        cells = (
            f"{side}{_span(name, colour(name) or 'cyan')}</td>{_cell(value, broken_from=80)}"
            for name, value in rows
        )
        self._table(cells, indent)

    def table(self, rows: Sequence[Mapping[str, Any]], indent: int = 2) -> None:
        keys = [key for key in rows[0] if any(spell(row[key]) not in ("-", "") for row in rows)]
        sides = {key: "right" if type(rows[0][key]) is int else "left" for key in keys}
        header = "".join(
            f'<th style="{_CELL}{sides[key]}">{_span(label(key), "cyan")}</th>' for key in keys
        )
        body = ("".join(_cell(row[key], sides[key]) for key in keys) for row in rows)
        self._table((header, *body), indent)

    def picture(self, png: bytes, caption: str) -> None:
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        style = "image-rendering:pixelated;max-width:100%;background:#484c58"
        image = f'<img alt="{html.escape(printable(caption))}" style="{style}" src="{source}">'
        self._text.write(
            f'<div style="margin-top:.7em;max-height:520px;overflow:auto">{image}</div>'
        )
        self.say((caption, "dim"))

    @contextlib.contextmanager
    def folded(self, title: str) -> Iterator[None]:
        style = "cursor:pointer;display:list-item;margin-top:.3em"
        self._text.write(f'<details><summary style="{style}">{_span(title, "bold")}</summary>')
        yield
        self._text.write("</details>")

    def _block(self, inner: str, indent: int) -> None:
        self._text.write(f'<div style="margin-left:{indent}ch;overflow-x:auto">{inner}</div>')

    def _table(self, rows: Iterable[str], indent: int) -> None:
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        style = "margin:0;border-collapse:collapse;table-layout:auto"
        self._block(f'<table style="{style}">{body}</table>', indent)


def _cut(value: Any) -> Any:
    text = spell(value)
    if len(text) <= _LONGEST_CELL:
        return value
    return f"{text[:_LONGEST_CELL]}... ({len(text):,} characters)"


def _cell(value: Any, side: str = "left", broken_from: int = 24) -> str:
    """An address is never broken. Prose keeps its width, however many columns there are."""
    text, style = spell(_cut(value)), ""
    if " " in text:
        style = f"min-width:{min(len(text), 32)}ch"
    elif len(text) > broken_from:
        style = f"min-width:{broken_from}ch;max-width:{broken_from}ch;overflow-wrap:anywhere"
    elif text.startswith("0x"):
        style = _FIXED
    return f'<td style="{_CELL}{side};{style}">{_span(text, colour(text))}</td>'


def _span(text: str, style: str) -> str:
    rules = ";".join(_STYLES[word] for word in style.split())
    return f'<span style="{rules}">{_escaped(text)}</span>' if rules else _escaped(text)


def _escaped(text: str) -> str:
    """Jupyter's MathJax typesets what lies between two $ or after a backslash, as in 68000 hex.

    It does not read across elements.
    """
    escaped = html.escape(printable(text))
    return escaped.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")
