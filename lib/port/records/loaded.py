"""A ROM as it comes from a file. Apart from `load`, which would import numpy for `--help`."""

import attrs

from port.core.result import Finding
from port.measure.rom import Rom


@attrs.frozen(eq=False)
class LoadedRom(Rom):
    # What loading could not confirm. Every answer about this ROM repeats them.
    findings: tuple[Finding, ...] = ()
