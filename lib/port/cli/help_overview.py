"""Lay out the commands by job, for `portkernel --help`."""

import shutil
import textwrap
from collections.abc import Mapping

JOBS = {
    "Start": "demo init identify status",
    "Measure a port": "measure footprint capacity tiles match report",
    "Fighter ids": "rows idsafety discover idtables",
    "Look inside a ROM": "survey read layouts picture labels dump",
    "Build": "check build ledger rebase merge",
    "Share": "package patch",
    "Evidence": "facts acceptance rig controls",
    "Other tools": "serve export plugins plugin completion",
}
NAMES = " ".join(JOBS.values()).split()
_ABOUT = "Measure before you port a fighter between Capcom CPS-2 games."


def overview(summaries: Mapping[str, str]) -> str:
    side = max(map(len, summaries)) + 4
    width = max(shutil.get_terminal_size((110, 24)).columns - 2, side + 20)
    lines = [_ABOUT]
    for job, names in JOBS.items():
        lines += ["", f"{job}:"]
        for name in names.split():
            first = f"  {name}".ljust(side)
            lines += textwrap.wrap(
                summaries[name], width, initial_indent=first, subsequent_indent=" " * side
            )
    return "\n".join(lines)
