"""Records of what a step moved, copied or pointed at, which the last step checks."""

from typing import Literal

import attrs

from port.core.ranges import Range
from port.plan.owner import Owner, owner_of
from port.relocate.relocation import Relocation
from port.rom.image import View


@attrs.frozen
class WrittenField:
    """A field of the build that holds an address, or its distance from `origin`."""

    address: int
    view: View
    size: int = 4
    origin: int | None = None

    def relocation(self, target: int) -> Relocation:
        """The field, which now leads to `target`."""
        field = Relocation.field(self.address, self.size, self.origin)
        form = field.form if self.origin is not None else "long" if self.size == 4 else "short"
        return attrs.evolve(field, form=form, target=target)


@attrs.frozen
class Abandoned:
    """A place that the build no longer leads to. Its bytes stay.

    moved: the table step copied it, and saw to the readers that the host has.
    replaced: `replaces` names it.
    hacked: a merged hack sends its users elsewhere.
    displaced: a jump to a stub lies over these instructions.
    """

    how: Literal["moved", "replaced", "hacked", "displaced"]
    owner: Owner = attrs.field(converter=owner_of)
    span: Range  # what a reference to it leads into
    new: int  # where the start of `span` is now
    size: int | None = None  # of what lies there, if that may be shorter
    label: str | None = None  # of `new`
    dead: Range | None = None  # where an edit would have no effect


@attrs.frozen
class CopiedBytes:
    """Bytes that a step copied, as they were after the first `since` patches."""

    owner: str
    view: View
    shift: int
    since: int
    same: tuple[Range, ...]  # at the old place: these mean the same in the copy
    rows: Range | None = None  # the rows that an old table is known to have
