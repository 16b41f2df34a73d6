"""Labels as new material sees them, while some may not have an address yet."""

import difflib
import re

from port.core.address import parse_address
from port.core.errors import ArgumentError
from port.plan.config.sheets import is_label_of
from port.plan.draft import Draft
from port.plan.model import Blocked


class Labels:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._labels = dict(draft.labels)
        self._host = draft.host.labels
        # Labels of entries that were blocked or are not assembled. Their want is reported once.
        self._missing: set[str] = set()
        self._any_may_be_missing = False
        self._local: dict[str, str] = {}
        # Each address that new material refers to, and the key that does.
        self.used: dict[int, str] = {}

    def define(self, key: str, name: str, address: int) -> None:
        if self._labels.get(name, address) != address:
            whose = "this build" if name in self._draft.new_labels else "the host"
            message = f"It defines {name}, which is already a label of {whose}."
            raise Blocked("label_taken", key, message, "Give it another name.")
        self._labels[name] = address
        if name not in self._host:
            self._draft.label(name, address)

    def catch_up(self) -> None:
        """With the labels that other steps have added."""
        self._labels.update(self._draft.new_labels)

    def promise(self, *names: str) -> None:
        """Whoever needs one of these before it is defined is not at fault."""
        self._missing.update(names)

    def promise_any_in(self, source: bytes | None) -> None:
        """The labels that this source may define. None stands for one that could not be read."""
        # Zeros mean UTF-16, which is only decoded for the assembler.
        if source is None or re.search(rb"(?i)\.(include|macro|irp)|\0", source):
            self._any_may_be_missing = True
        else:
            self.promise(*re.findall(r"[\w.$]+", source.decode("latin-1")))

    def note_local(self, key: str, name: str) -> None:
        self._local.setdefault(name, key)

    def known(self, place: int | str) -> int | None:
        try:
            return parse_address(place, self._labels)
        except ArgumentError:
            return None

    def awaits(self, place: int | str) -> bool:
        name = stem(place)
        promised = name in self._missing or self._any_may_be_missing
        return self._is_unknown_label(name) and (promised or self._is_of_blocked_sheet(name))

    def _is_of_blocked_sheet(self, label: str) -> bool:
        blocked = {f.place for f in self._draft.findings if f.severity == "blocker"}
        sheets = (name for name in self._draft.config.sheets if f"sheets.{name}" in blocked)
        return any(is_label_of(name, label) for name in sheets)

    def _is_unknown_label(self, name: str) -> bool:
        return name not in self._labels and not re.match(r"[-0-9$]", name)

    def find(self, key: str, place: int | str) -> int | None:
        """None if it waits on another entry, in which case the plan is already incomplete."""
        if (address := self.known(place)) is not None:
            return address
        if self.awaits(place):
            return None
        if not self._is_unknown_label(name := stem(place)):
            return parse_address(place, self._labels)  # says what is wrong with it
        close = difflib.get_close_matches(name, self._labels, 3)
        remedy = (
            f"Add .globl {name} to {self._local[name]}."
            if name in self._local
            else f"Did you mean {' or '.join(close)}? "
            * bool(close)
            + f"Define it with .globl {name}, or add {name} = ADDRESS under "
            f"[sets.{self._draft.config.host}.hints.labels] in port.toml."
        )
        raise Blocked("unknown_label", key, f"Nothing defines the label {name}.", remedy)


def stem(place: int | str) -> str:
    """The label of `label+0x10`."""
    return str(place).partition("+")[0]
