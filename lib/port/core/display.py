"""Let records display themselves in a notebook without importing the views.

The package's `__init__` stands outside the layers, so it is asked for them.
"""

import pkgutil
from typing import Protocol

Row = dict[str, str | int | float | bool | None]


class Views(Protocol):
    def bundle(self, value: object) -> dict[str, str]:
        """`value` by MIME type."""

    def to_rows(self, value: object, name: str | None, hex: bool) -> list[Row]: ...


def views() -> Views:
    supplied: Views = pkgutil.resolve_name("port:_views")()
    return supplied


class Displayed:
    __slots__ = ()

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        # Not `_repr_pretty_`, to which IPython prefers a subclass's `__repr__`.
        return views().bundle(self)
