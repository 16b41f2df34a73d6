"""Turn numpy's integers, which wrap around, into Python's own."""

import functools
import numbers
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from port.core.ranges import Range

P = ParamSpec("P")
T = TypeVar("T")


def plain_number(value: Any) -> Any:
    """A number or a range in Python's own integers. Anything else is left as it is."""
    if isinstance(value, Range):
        return Range(plain_number(value.start), plain_number(value.end))
    foreign = not isinstance(value, int) and isinstance(value, numbers.Integral)
    return int(value) if foreign else value


def plain_numbers(function: Callable[P, T]) -> Callable[P, T]:
    """Applies `plain_number` to each argument."""
    call: Callable[..., T] = function

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        return call(*map(plain_number, args), **{k: plain_number(v) for k, v in kwargs.items()})

    return run
