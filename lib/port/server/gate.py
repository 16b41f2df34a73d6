"""Which tools the server offers: those whose receipts vouch for the code that is running."""

from collections.abc import Iterable

import attrs

from port.core.result import Validation
from port.records.gate import PACKAGE, standing


class Gate:
    def __init__(self, modules: Iterable[str]) -> None:
        self._sources = _source_times()
        self._sound_at_start = {module for module in modules if standing(module).validated}

    def standing(self, module: str) -> Validation:
        """Read afresh, so that an edit or a rerun of the controls shows without a restart."""
        now = standing(module)
        # A mended file and its new receipt say nothing of the code that this process imported.
        if now.validated and module not in self._sound_at_start:
            if _source_times() != self._sources:
                why = "the source changed after this server started; restart it"
                return attrs.evolve(now, validated=False, tier=None, digest=None, why_not=why)
            self._sound_at_start.add(module)
        return now


def _source_times() -> dict[str, int]:
    return {str(path): path.stat().st_mtime_ns for path in PACKAGE.rglob("*.py")}
