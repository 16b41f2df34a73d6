"""What decides a pair of games: a seed, the features that are switched on, and the size."""

from collections.abc import Iterable

from attrs import frozen

from port.core.errors import ArgumentError

FEATURES = {
    "long_stamp": "a projectile type stored inside a long: move.l #$0100tt00,(a4)",
    "code_anim": "a projectile's animation list named by code, not by an id table",
    "throw_lists": "throw positions: the attacker's row leads to offsets by the victim's id",
    "victim_table": "a table by the opponent's id inside each fighter's code",
    "donor_test": "the donor's engine singles a newcomer out",
    "bank_const": "a projectile's bank is a constant in code",
    "speeds": "16.16 speeds that fall inside the program, in code and in tables",
    "abs_ram": "globals and player fields named by absolute address",
    "struct_walk": "fields reached through lea field(a6),a2 and through an index",
    "id_tests": "tests of the opponent's id: comparisons and bit sets",
    "stored_code": "a code address stored in the struct and called by the engine",
    "two_pools": "projectiles and effects have a type table each, indexed by the same field",
    "lookalikes": "unreferenced data holds longs that point into the program",
    "ptr_records": "a table in code of records that hold a pointer and numbers",
    "data_class": "an attack class in hit-box data that only the donor's engine has",
}
# Habits of Capcom's programs, and of an engine in the Marvel manner. Off unless asked for.
CAPCOM = {
    "tasks": "the game runs as tasks, started through a trap; data follows the exit trap",
    "two_states": "jump tables of two entries, in routines that only a stored address names",
    "picks": "cursors and picks index tables before the struct has the id",
    "prop_frames": "frames of a second format, which only code names",
    "fast_speeds": "16.16 speeds that point into padding, or at the fighter's routines",
    "copied_id": "the id is copied to +0x0a, where a projectile keeps another index",
    "far_states": "a jump table whose first state is over 1 KiB long",
    "table_in_field": "an id table's address is kept in the struct",
    "offset_rows": "id tables of word offsets to data, one with a second index added",
    "id_sounds": "a sound number is computed from the id, and queued",
    "stepped_id": "the id is stepped and masked in place",
    "box_words": "two words of a box read as an address among the boxes",
    "descriptors": "the head of a move's descriptor reads as a routine's address",
    "a5_link": "the boot code returns through A5 before A5 is the globals' base",
    "dead_nop": "a nop that nothing reaches follows jmp x(pc)",
    "remapped_id": "a table is indexed by what another table gives for the id",
    "script_after_table": "data that only other data names follows a short id table",
    "record_rows": "an id table's rows are a pointer and two numbers",
    "inline_scripts": "script commands with operands of different lengths, and a goto",
    "script_calls": "a script command holds a routine's address",
    "script_fields": "a script command holds an offset in the struct",
    "spawn_lists": "lists of a word, a pointer to frames and two speeds, ended by 0x8000",
    "ram_word": "the low word of a struct's address tells the players apart, and differs",
}
USUAL = frozenset(FEATURES) - {"data_class"}
HARD = frozenset({"two_pools", "lookalikes", "code_anim", "throw_lists"})
EASY = USUAL - HARD
GROUPS = {"hard": HARD, "capcom": frozenset(CAPCOM)}


@frozen
class Recipe:
    seed: int
    features: frozenset[str] = USUAL
    full_size: bool = False  # as much code and as many frames as a retail game, for benchmarks


def switched(*, on: Iterable[str] = (), off: Iterable[str] = ()) -> frozenset[str]:
    """The usual features, less `off`, and then with `on`. A group's name stands for it."""
    return USUAL - _named(off) | _named(on)


def _named(names: Iterable[str]) -> frozenset[str]:
    given = frozenset(names)
    if unknown := given - {*FEATURES, *CAPCOM, *GROUPS}:
        choices = ", ".join([*FEATURES, *CAPCOM, *GROUPS])
        raise ArgumentError(f"there is no feature {min(unknown)!r}", f"Choose from {choices}.")
    return frozenset(feature for name in given for feature in GROUPS.get(name, [name]))
