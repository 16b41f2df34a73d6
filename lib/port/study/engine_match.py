"""The engine match that the steps of a plan share."""

from typing import TYPE_CHECKING

from port.analysis.rom import Rom

if TYPE_CHECKING:
    from port.analysis.match.run import EngineMatch


def engine_match(donor: Rom, host: Rom) -> "EngineMatch":
    """It takes seconds, so only an analysis may ask for it, and never a placement."""
    from port.analysis.match.run import match_engines

    return host.once("engine_match", lambda: match_engines(donor, host), given=donor)
