"""Every hook that a plugin can implement."""

from collections.abc import Iterable

import pluggy

from port.games.records import Game

GROUP = "portkernel"  # of entry points
# A plugin states the version it was written for in its own `API_VERSION`.
API_VERSION = 1

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def games() -> Iterable[Game]:
    """The games that this plugin describes. Without `families`, every command calls it."""
    raise NotImplementedError


@hookspec
def families() -> Iterable[str]:
    """The catalogue's parent sets that `games` describes, which is then called only for those."""
    raise NotImplementedError
