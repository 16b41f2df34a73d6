"""Which feature a finding names, judged by the addresses in it."""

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
    "tasks": r"\w+_task|task_\w+|next_frame",
    "two_states": r"FIGHTER_toggle\w*",
    "picks": "t_greeting|t_handicap|cursors|(take|seat)_picks",
    "prop_frames": "FIGHTER_prop|(set|draw)_prop",
    "copied_id": r"copied_id_\w+|t_reach|drifts?",
    "far_states": r"FIGHTER_far\w*",
    "table_in_field": r"table_in_field_\w+|t_recovery",
    "offset_rows": r"offset_rows_\w+|\w+_(tint|shade)",
    "id_sounds": "id_sounds_init|request_music",
    "stepped_id": "stepped_id_init",
    "box_words": "FIGHTER_box_words1",
    "descriptors": r"FIGHTER_descriptors\d",
    "dead_nop": "@dead",
    "remapped_id": "remapped_id_tick|t_order|poses",
    "script_after_table": r"\w+_taunt|stage_script",
    "record_rows": r"\w+_special",
    "inline_scripts": "FIGHTER_(script|coda)|do_(speed|goto)",
    "script_calls": r"FIGHTER_(script|called\d)|do_call",
    "script_fields": "@field|do_set",
    "spawn_lists": r"FIGHTER_(spawns|debris\d)|spawn",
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
    """A finding seldom says which game it means, so an address must hit a label or an instruction.

    Only in the fighter's own bytes does any address count.
    """
    item, (label, offset) = truth.item_at(address), truth.label_at(address)
    own = item.owner == fighter
    labels = (
        [label]
        if own or not offset or (item.kind, item.address) == ("instruction", address)
        else []
    )
    return labels + [f"@{tag}" for tag in item.tags if own or item.address == address]
