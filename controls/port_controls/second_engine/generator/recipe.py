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
USUAL = frozenset(FEATURES) - {"data_class"}
HARD = frozenset({"two_pools", "lookalikes", "code_anim", "throw_lists"})
EASY = USUAL - HARD


@frozen
class Recipe:
    seed: int
    features: frozenset[str] = USUAL
    full_size: bool = False  # as much code and as many frames as a retail game, for benchmarks


def switched(*, on: Iterable[str] = (), off: Iterable[str] = ()) -> frozenset[str]:
    """The usual features, less `off`, and then with `on`. "hard" stands for the hard ones."""
    return USUAL - _named(off) | _named(on)


def _named(names: Iterable[str]) -> frozenset[str]:
    given = frozenset(names)
    if unknown := given - {*FEATURES, "hard"}:
        choices = ", ".join(FEATURES)
        raise ArgumentError(f"there is no feature {min(unknown)!r}", f"Choose from {choices}.")
    return given - {"hard"} | HARD if "hard" in given else given
