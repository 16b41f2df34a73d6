"""Which idioms of asm/fighter/ a fighter's moves are made of."""

from collections import Counter
from collections.abc import Callable

from attrs import frozen

from port_controls.second_engine.generator.cast import NEWCOMERS, REBALANCED
from port_controls.second_engine.generator.chance import Stream
from port_controls.second_engine.generator.design import Design
from port_controls.second_engine.generator.recipe import FEATURES

_WEIGHTS = Counter(sum=3, test=2, damage=1, opponent=1, library=3, sound=1, motion=1)
_WEIGHTS += Counter(pc_table=1, lea_table=1, helper=1, local=1, speeds=1)
# Every fighter has just so many of these.
_PLANTED = Counter(own_motion=1, kept_table=1, throw=2, abs_ram=3, struct_walk=2, id_tests=3)
_PLANTED += Counter(victim_table=1, stored_code=2, ptr_records=1, shot0=1, shot1=1, watchdog=1)
_NEWCOMERS_ONLY = Counter(own_field=2, newlib=1, tuned=1)
# Planted only while the feature of that name is on. A state machine needs a call for each state.
_CAPCOM = Counter(two_states=4, far_states=3, dead_nop=1, fast_speeds=12, ram_word=3, box_words=1)
_CAPCOM += Counter(descriptors=2, prop_frames=1, spawn_lists=1)


@frozen
class Operands:
    """What one use of an idiom works on."""

    name: str  # the fighter's
    r: Stream
    label: str
    field: str
    other_field: str
    variable: str
    number: int
    _deferred: list[str]

    def defer(self, caller: Callable[[], str]) -> str:
        """For Jinja's `call`: the block goes after the move's code."""
        self._deferred.append(caller())
        return ""

    def speed(self) -> int:
        sign, steps = self.r.choice([1, 1, -1]), self.r.randrange(1, 40)
        return sign * steps * self.r.choice([0x1000, 0x2000, 0x4000, 0x0A00, 0x1230])

    def tested_id(self) -> int:
        own = [id for id, name in NEWCOMERS.items() if name == self.name]
        return self.r.choice([0, 1, 3, 5, *own * 4])


class Moveset:
    """`moves[move][step]` lists idioms."""

    def __init__(self, game: Design, name: str) -> None:
        self.name = name
        self.r = r = game.stream(name, "code", game.is_donor and name in REBALANCED)
        self._used: Counter[str] = Counter()
        self._deferred: list[str] = []
        off = FEATURES.keys() - game.recipe.features

        def kinds(counts: Counter[str]) -> list[str]:
            return ["sum" if kind in off else kind for kind in counts.elements()]

        usual = kinds(_WEIGHTS)
        self.moves = [
            [
                [r.choice(usual) for _ in range(r.randrange(2, 7))]
                for _ in range(steps * game.growth)
            ]
            for steps in r.several(game.move_count(name), 3, 6)
        ]
        all_steps = [step for move in self.moves for step in move]
        for kind in kinds(_PLANTED + _NEWCOMERS_ONLY if name in NEWCOMERS.values() else _PLANTED):
            r.choice(all_steps).append(kind)
        capcom = [kind for kind in _CAPCOM.elements() if kind in game.recipe.features]
        for kind in capcom + ["script"] * bool(game.commands):
            r.choice(all_steps).append(kind)

    def operands(self, kind: str) -> Operands:
        self._used[kind] += 1
        label = f"{self.name}_{kind}{self._used[kind]}"
        field, other = (f"f_w{k}" for k in self.r.several(2, 0, 12))
        variable, number = f"g_v{self.r.randrange(8)}", self.r.randrange(1, 0x400)
        return Operands(self.name, self.r, label, field, other, variable, number, self._deferred)

    def take_deferred(self) -> str:
        text = "\n".join(self._deferred)
        self._deferred.clear()
        return text
