"""What a plan needs of the host's census, as a record that the cache can hold."""

import attrs

from port.core.ranges import Range
from port.core.result import Finding, Gap
from port.measure.capacity.census import program_census
from port.measure.rom import Rom


@attrs.frozen
class Space:
    seatable: tuple[Range, ...]
    findings: tuple[Finding, ...]
    gaps: tuple[Gap, ...]


def space_of(host: Rom) -> Space:
    def measure() -> Space:
        census = program_census(host)
        return Space(census.seatable, census.findings, census.gaps)

    return host.analysis("space", Space, measure)
