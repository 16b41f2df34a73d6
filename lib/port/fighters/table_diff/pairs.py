"""The terms in which two builds' content is compared."""

from typing import Literal, NamedTuple

import attrs

from port.rom.image import View

State = Literal["equal", "undecided", "differs"]  # from best to worst


class Pair(NamedTuple):
    """A place in each build that should hold the same thing."""

    old: int
    new: int
    view: View | None  # None for code
    guessed: bool = False  # from two numbers that differ and might be addresses


@attrs.define
class Step:
    """One routine, datum or structure compared, and the pairs that it leads on to."""

    state: State = "equal"
    at: int | None = None  # in the new build
    inferred: bool = False
    pairs: list[Pair] = attrs.field(factory=list)

    def differs(self, at: int) -> "Step":
        self.state, self.at = "differs", at
        return self

    def undecided(self, at: int) -> "Step":
        if self.state == "equal":
            self.state, self.at = "undecided", at
        return self
