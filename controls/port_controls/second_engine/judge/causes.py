"""Which hard feature a finding names, judged by the addresses in it."""

import re

from port.core.result import Finding
from port_controls.second_engine.generator.truth import Truth
from port_controls.second_engine.pair import RAM_START, Pair

_ADDRESS = re.compile(r"(?:0x|_)([0-9a-f]{6})\b")  # alone, or in a table's name
# What each feature puts into the games, as labels and tags. FIGHTER is the one to port.
_MARKS = {
    "two_pools": "shot_types|fx_types|FIGHTER_shot[01]|@type_store",
    "code_anim": r"FIGHTER_anim_d\w*|@code_anim",
    "throw_lists": r"t_throw|\w+_throw|\w+_on_\w+|@throw_list",
    "data_class": "classes|FIGHTER_atk|@class_read",
}


def causes(pair: Pair, finding: Finding) -> set[str]:
    """Those of the pair's features whose own code or data the finding points at."""
    text = f"{finding.place} {finding.message}"
    addresses = {int(digits, 16) for digits in _ADDRESS.findall(text)}
    marks = {
        mark
        for address in addresses
        if address < RAM_START
        for truth in (pair.donor.truth, pair.host.truth)
        for mark in _marks_at(truth, address, pair.fighter)
    }
    named = {
        feature
        for feature, pattern in _MARKS.items()
        if any(re.fullmatch(pattern.replace("FIGHTER", pair.fighter), mark) for mark in marks)
    }
    return named & pair.recipe.features


def _marks_at(truth: Truth, address: int, fighter: str) -> list[str]:
    """A finding seldom says which game it means, so an address must hit a start exactly.

    Only the fighter's own bytes count anywhere.
    """
    item, (label, offset) = truth.item_at(address), truth.label_at(address)
    own = item.owner == fighter
    labels = [label] if own or not offset else []
    return labels + [f"@{tag}" for tag in item.tags if own or item.address == address]
