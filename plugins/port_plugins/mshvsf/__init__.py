"""Marvel Super Heroes Vs. Street Fighter, as others have published it."""

import port

API_VERSION = 1


@port.hookimpl
def families() -> list[str]:
    return ["mshvsf"]


@port.hookimpl
def games() -> list[port.Game]:
    return [port.read_game(__name__)]
