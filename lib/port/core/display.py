"""How a record shows itself in a notebook, without knowing the views that lie above it.

The package's `__init__` stands outside the layers, and plugs the views in here.
"""

from collections.abc import Callable
from typing import Protocol

Row = dict[str, str | int | float | bool | None]


class Views(Protocol):
    def bundle(self, value: object) -> dict[str, str]:
        """`value` by MIME type."""

    def to_rows(self, value: object, name: str | None, hex: bool) -> list[Row]: ...


views: Callable[[], Views]  # imports them on first use


class Displayed:
    __slots__ = ()

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        # Not `_repr_pretty_`, to which IPython prefers a subclass's `__repr__`.
        return views().bundle(self)  # noqa: F821
