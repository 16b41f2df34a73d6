"""The choices that make one game, as the templates in asm/ ask for them."""

import functools
from typing import TypeVar

from port_controls.second_engine.generator.cast import DONOR, NEWCOMERS, VETERANS, Side
from port_controls.second_engine.generator.chance import Stream, stream
from port_controls.second_engine.generator.ram import lay_out, with_capcom
from port_controls.second_engine.generator.recipe import CAPCOM, Recipe

_PLAIN_SHOTS = 4
_GROWTH = 3  # of a fighter's moves, and of the steps in each
SHEET_TILES = 0x1200  # for each fighter
_EVERYONE = [*VETERANS.values(), *NEWCOMERS.values()]
_VBLANK, _FIRST_TRAP = 26, 32  # vectors
_COMMANDS = {
    "inline_scripts": ["do_speed", "do_goto"],
    "script_calls": ["do_call"],
    "script_fields": ["do_set"],
}
_T = TypeVar("_T")


class Design:
    """`r` draws what is this game's alone. All else is the same in its sibling."""

    def __init__(self, recipe: Recipe, side: Side) -> None:
        self.recipe, self.side = recipe, side
        self.is_donor = side is DONOR
        self.growth = _GROWTH if recipe.full_size else 1
        self.names = list(side.cast.values())
        self.r = self.stream(side.name)
        self.ram = lay_out(self.r, donor=self.is_donor)
        self.has_capcom = not recipe.features.isdisjoint(CAPCOM)
        if self.has_capcom:
            r, moved = self.stream("capcom ram"), "ram_word" in recipe.features
            self.ram = with_capcom(self.ram, r, donor=self.is_donor, players_moved=moved)
        self.watchdog = self.r.getrandbits(32) | 0x40000000
        order = self.names.copy()
        self.r.shuffle(order)
        self.first_tiles = {
            name: (2 + k % 2) * 0x10000 + 0x4400 + k // 2 * SHEET_TILES + self.r.randrange(16) * 16
            for k, name in enumerate(order)
        }

    def stream(self, *key: object) -> Stream:
        return stream(self.recipe.seed, *key)

    def value(self, name: object, what: object, low: int, high: int) -> int:
        return self.stream(name, what).randrange(low, high)

    def values(
        self, name: str, what: tuple[str, ...], count: int, low: int, high: int
    ) -> list[int]:
        return [self.value(name, (*what, k), low, high) for k in range(count)]

    def spelling(self, what: str, *choices: _T) -> _T:
        """One of several ways to write the same thing."""
        return self.stream("spelling", what).choice(choices)

    @property
    def traps(self) -> dict[str, int]:
        """The trap number of each call of the task kernel."""
        calls = (
            ("task_create", "task_sleep", "task_exit") if "tasks" in self.recipe.features else ()
        )
        return dict(zip(calls, self.stream("traps").sample(range(8), len(calls)), strict=True))

    @property
    def handlers(self) -> dict[int, str]:
        """By vector."""
        return {_VBLANK: "vblank"} | {_FIRST_TRAP + n: call for call, n in self.traps.items()}

    @functools.cached_property
    def commands(self) -> list[str]:
        """The handlers of script commands, by number. Empty if the game has no scripts."""
        own = [name for key in _COMMANDS if key in self.recipe.features for name in _COMMANDS[key]]
        commands = ["do_end", "do_wait", "do_add", *own] if own else []
        self.stream("commands").shuffle(commands)
        return commands

    def bit_set(self, what: object) -> int:
        return sum(self.value(self.side.fighter_for(id), what, 0, 2) << id for id in range(32))

    def bank_bits(self, name: str) -> int:
        """As in a sprite's y word."""
        return self.first_tiles[name] >> 16 << 13

    def move_count(self, name: str) -> int:
        return self.value(name, "moves", 8, 20) * self.growth

    def has_quirk(self, name: str) -> bool:
        return name in NEWCOMERS.values() or self.value(name, "quirky", 0, 4) == 0

    def shot_type(self, name: str, which: int) -> int:
        return _PLAIN_SHOTS + 2 * _EVERYONE.index(name) + which

    @property
    def shot_handlers(self) -> list[str]:
        """By type number."""
        owners = _EVERYONE if self.is_donor else VETERANS.values()
        plain = [f"plain_shot{k}" for k in range(_PLAIN_SHOTS)]
        if "spawn_lists" in self.recipe.features:
            plain[1] = "debris"
        return plain + [
            f"{name}_shot{which}" if name in self.names else "plain_shot0"
            for name in owners
            for which in (0, 1)
        ]
