"""Decide which tools the server offers: those whose receipts cover the running code."""

from collections.abc import Iterable
from pathlib import Path
from typing import get_args

import attrs

from port.core.result import Validation
from port.server.watch import Watch
from port.workspace.gate import PACKAGE, ReceiptCheck, receipt_path, receipts_folder
from port.workspace.receipts import Tier
from port.workspace.source_index import INDEX_NAME

_JUDGES_BUILDS = "context"  # it says what the installed code would build, so it must be that code


class ToolGate:
    def __init__(self) -> None:
        self._source = Watch(PACKAGE)
        self._source_at_start = self._source_now = self._source.index().snapshot
        self._index = _contents(receipts_folder() / INDEX_NAME)
        self._check = ReceiptCheck()
        self._known: dict[str, tuple[bytes | None, Validation]] = {}
        # The digest of each module's source as it was imported, if a receipt covered it.
        self._at_start: dict[str, str | None] = {}

    def code_imported(self, modules: Iterable[str]) -> None:
        """Trust no receipt if the source changed before now: the imports may mix two versions."""
        standings = [one for one in map(ReceiptCheck().standing, modules) if one.validated]
        if self._source.index().snapshot == self._source_at_start:
            self._at_start = {one.module: one.digest for one in standings}

    def look_again(self) -> None:
        """Once for each request: without file events, it lists the whole package."""
        now = self._source.index().snapshot, _contents(receipts_folder() / INDEX_NAME)
        if now != (self._source_now, self._index):
            self._source_now, self._index = now
            self._check = ReceiptCheck()
            self._known.clear()

    def weakest(self, modules: Iterable[str]) -> Validation:
        """A tool is offered only while every operation behind it is validated."""
        tiers = (*get_args(Tier), None)
        return min(
            map(self.standing, modules),
            key=lambda one: (one.validated, tiers.index(one.tier)),
        )

    def standing(self, module: str) -> Validation:
        """An edit, or a rerun of the controls, shows without a restart."""
        state = _contents(receipt_path(module))
        if (known := self._known.get(module)) and known[0] == state:
            return known[1]
        now = self._check.standing(module)
        # A fixed file and its new receipt say nothing of the code that this process imported.
        upgraded = module == _JUDGES_BUILDS and now.digest != self._at_start.get(module)
        if now.validated and (module not in self._at_start or upgraded):
            if self._source_now == self._source_at_start:
                self._at_start[module] = now.digest
            else:
                why = "the source changed after this server started; restart it"
                now = attrs.evolve(now, validated=False, tier=None, digest=None, why_not=why)
        self._known[module] = state, now
        return now


def _contents(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None
