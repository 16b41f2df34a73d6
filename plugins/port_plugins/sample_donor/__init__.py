"""Starfall Brawl, the sample donor."""

import port

API_VERSION = 1


@port.hookimpl
def games() -> list[port.Game]:
    return [port.read_game(__name__)]
