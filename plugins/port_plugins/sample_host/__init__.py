"""Harbor Clash, the sample host."""

import port

API_VERSION = 1


@port.hookimpl
def games() -> list[port.Game]:
    return [port.read_game(__name__)]
