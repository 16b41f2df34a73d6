"""Stand in for a part of the report that cannot be filled, and say why."""

from collections.abc import Callable
from typing import TypeVar

import attrs

from port.core.errors import PortError
from port.views.words import sentence

T = TypeVar("T")


@attrs.frozen
class Missing:
    why: str
    next: str = ""


def attempt(make: Callable[[], T]) -> T | Missing:
    try:
        return make()
    except PortError as error:
        return Missing(sentence(error.cause), error.remedy)
