"""Street Fighter Alpha 3, as others have published it."""

import port

API_VERSION = 1


@port.hookimpl
def families() -> list[str]:
    return ["sfa3"]


@port.hookimpl
def games() -> list[port.Game]:
    return [port.read_game(__name__)]
