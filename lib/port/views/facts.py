"""Print facts, each with its source under it."""

from collections.abc import Mapping, Sequence
from typing import Any

from port.views.screen import Screen

_STYLES = {"current": "green", "contradicted": "bold red"}


def show_facts(screen: Screen, facts: Sequence[Mapping[str, Any]]) -> None:
    for fact in facts:
        state = fact["state"], _STYLES.get(fact["state"], "yellow")
        screen.say((fact["id"], "cyan"), "  ", state, "  ", (fact["statement"], "bold"))
        rom = f"{fact['game']}, {fact['set']} {fact['rom_sha256'][:12]}"
        probe = f"; {fact['probe']}" if fact["probe"] else ""
        day = fact["recorded"][:10]
        screen.say(f"{fact['tier']} on {rom}; {fact['source']}, {day}{probe}", indent=14)
        if fact["why"]:
            screen.say(state, f": {fact['why']}", indent=14)
