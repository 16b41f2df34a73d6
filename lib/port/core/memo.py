"""Memoisation for immutable records."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Memo:
    """A base class. What it keeps is no field, so a copy or a cache entry is without it."""

    def derived(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` computes from this record and `key` alone, made once."""
        if key not in self._derived:
            self._derived[key] = make()
        return cast(T, self._derived[key])

    def forget(self) -> None:
        self._derived.clear()

    @functools.cached_property
    def _derived(self) -> dict[Hashable, Any]:
        return {}
