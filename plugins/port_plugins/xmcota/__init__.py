"""X-Men: Children of the Atom, as others have published it."""

import port

API_VERSION = 1


@port.hookimpl
def families() -> list[str]:
    return ["xmcota"]


@port.hookimpl
def games() -> list[port.Game]:
    return [port.read_game(__name__)]
