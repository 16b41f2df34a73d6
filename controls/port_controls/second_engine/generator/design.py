"""The choices that make one game, as the templates in asm/ ask for them."""

from port_controls.second_engine.generator.cast import DONOR, NEWCOMERS, VETERANS, Side
from port_controls.second_engine.generator.chance import Stream, stream
from port_controls.second_engine.generator.ram import lay_out
from port_controls.second_engine.generator.recipe import Recipe

_PLAIN_SHOTS = 4
_GROWTH = 3  # of a fighter's moves, and of the steps in each
SHEET_TILES = 0x1200  # for each fighter
_EVERYONE = [*VETERANS.values(), *NEWCOMERS.values()]


class Design:
    """`r` draws what is this game's alone. All else is the same in its sibling."""

    def __init__(self, recipe: Recipe, side: Side) -> None:
        self.recipe, self.side = recipe, side
        self.is_donor = side is DONOR
        self.growth = _GROWTH if recipe.full_size else 1
        self.names = list(side.cast.values())
        self.r = self.stream(side.name)
        self.ram = lay_out(self.r, donor=self.is_donor)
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
        return [f"plain_shot{k}" for k in range(_PLAIN_SHOTS)] + [
            f"{name}_shot{which}" if name in self.names else "plain_shot0"
            for name in owners
            for which in (0, 1)
        ]
