"""Find the host's offset for each struct operand of a fighter."""

from collections.abc import Iterable, Iterator

import attrs

from port.analysis.match.model import FieldTwin
from port.analysis.match.run import EngineMatch
from port.core.errors import ArgumentError


def field_twins(
    match: EngineMatch, offset: int, sites: Iterable[int]
) -> Iterator[tuple[int, FieldTwin]]:
    """The whole engine's verdict holds for a fighter's operand only if they mean one struct."""
    anywhere = match.field(offset)
    return ((site, _field(match, anywhere, site)) for site in sites)


def _field(match: EngineMatch, anywhere: FieldTwin, site: int) -> FieldTwin:
    offset = anywhere.donor
    if anywhere.confidence == "sure" and anywhere.host == offset == 0:
        return anywhere  # any pointer is read this way, and there is nothing to rewrite
    try:
        here = match.field(offset, at=site)
    except ArgumentError:  # the match takes it for no field, so its struct is unknown
        settled = anywhere.settled is not None
        return attrs.evolve(anywhere, confidence="ambiguous") if settled else anywhere
    agreed = anywhere.confidence == "sure" and anywhere.host == here.host
    return anywhere if agreed and match.same_struct(offset, site) else here
