"""What a target is."""

from collections.abc import Callable, Sequence
from random import Random

import attrs

Blind = Callable[[bytes], bytes]  # the engine's own mutation, which knows no format
Mutator = Callable[[bytes, Random, Blind], bytes]


def blindly(data: bytes, _: Random, blind: Blind) -> bytes:
    return blind(data)


@attrs.frozen
class Target:
    seeds: Sequence[bytes]  # valid inputs: `run` raises nothing for them
    run: Callable[[bytes], object]  # for any other input, nothing but a PortError
    mutate: Mutator = blindly
