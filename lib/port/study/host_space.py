"""Cache the host's free space and checksum loops, in the form that the planner reads."""

import attrs

from port.analysis.rom import Rom
from port.core.ranges import Range
from port.core.result import Finding, Gap
from port.space.census import program_census
from port.space.checksum_loops import Checksum, find_checksums


@attrs.frozen
class Space:
    seatable: tuple[Range, ...]
    findings: tuple[Finding, ...]
    gaps: tuple[Gap, ...]


@attrs.frozen
class Checksums:
    found: tuple[Checksum, ...]


def space_of(host: Rom) -> Space:
    def measure() -> Space:
        census = program_census(host)
        return Space(census.seatable, census.findings, census.gaps)

    return host.analysis("space", Space, measure)


def checksums_of(host: Rom) -> tuple[Checksum, ...]:
    def measure() -> Checksums:
        return Checksums(find_checksums(host.survey))

    return host.analysis("checksums", Checksums, measure).found
