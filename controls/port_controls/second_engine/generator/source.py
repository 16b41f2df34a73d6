"""A game's assembly, rendered from the templates in asm/."""

import functools
from collections.abc import Iterable
from pathlib import Path

import jinja2

from port_controls.second_engine.generator.art import Art
from port_controls.second_engine.generator.cast import NEWCOMERS, SHARED, TICKS
from port_controls.second_engine.generator.design import Design
from port_controls.second_engine.generator.filler import filler
from port_controls.second_engine.generator.moveset import Moveset
from port_controls.second_engine.generator.truth import ENGINE, FILLER

_ROUTINE = "| @routine\n"
_ENGINE_AGAIN = f"| @owner {ENGINE}\n"


class Source:
    """`text`, the files that it includes, and the art that it draws."""

    def __init__(self, game: Design) -> None:
        self._game = game
        self.art = Art(game)
        self.included: dict[str, bytes] = {}
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).with_name("asm")),
            line_statement_prefix="%",
            undefined=jinja2.StrictUndefined,
        )
        self._templates.filters["commas"] = _commas
        self._templates.globals.update(
            game=game,
            features=game.recipe.features,
            art=self.art,
            newcomers=NEWCOMERS.values(),
            shared_ids=list(SHARED),
            ticks=TICKS,
            moveset=functools.partial(Moveset, game),
            numbered=_numbered,
            jitter=self._jitter,
            filler=self._filler,
            shuffled=self._shuffled,
        )
        self.text = self._render("program")

    def _render(self, name: str) -> str:
        return self._templates.get_template(f"{name}.s.j2").render() + "\n"

    def _jitter(self, words: int) -> int:
        return 2 * self._game.r.randrange(words)

    def _filler(self, size: int) -> str:
        name, game = f"filler{len(self.included)}", self._game
        lookalikes = "lookalikes" in game.recipe.features
        self.included[f"{name}.bin"] = filler(size, game.r.getrandbits(32), lookalikes=lookalikes)
        return f'| @owner {FILLER}\n{name}:\n        .incbin "{name}.bin"\n{_ENGINE_AGAIN}'

    def _shuffled(self, *files: str) -> str:
        """The routines of these files, in an order of which the sibling has about four fifths."""
        texts = (self._render(f"engine/{file}") for file in files)
        routines = [routine for text in texts for routine in text.split(_ROUTINE)[1:]]
        self._game.stream("order").shuffle(routines)
        for _ in range(len(routines) // 5):
            to, moved = self._game.r.several(2, 0, len(routines))
            routines.insert(to, routines.pop(moved))
        return "".join(routine + _ENGINE_AGAIN for routine in routines)


def _commas(values: Iterable[object]) -> str:
    return ",".join(map(str, values))


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}{k}" for k in range(count)]
