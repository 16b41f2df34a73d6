"""A ROM under analysis: its image, declarations and hints, and the analyses made of it so far."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

import attrs

from port.core.display import Displayed
from port.core.result import Finding, Validation
from port.games.hints import Hints
from port.games.records import Game
from port.rom.image import Image, Program

if TYPE_CHECKING:
    from port.analysis.results.survey import Survey

T = TypeVar("T")


class SurveyCache(Protocol):
    def survey(self, rom: "Rom", run: Callable[[], "Survey"]) -> "Survey":
        """What `run` returned for such a ROM before, or else what it returns now."""

    def analysis(
        self, name: str, kind: type[T], given: tuple[object, ...], run: Callable[[], T]
    ) -> T:
        """The same for a record that `run` derives from the ROMs and plain values `given`."""


@attrs.frozen(eq=False)
class Rom(Displayed):
    """An image, what its plugin declares, and the user's hints."""

    image: Image
    game: Game | None = None
    hints: Hints = attrs.field(factory=Hints)
    cache: SurveyCache | None = attrs.field(default=None, kw_only=True, repr=False)
    # What loading could not confirm. Every answer about this ROM repeats them.
    findings: tuple[Finding, ...] = attrs.field(default=(), kw_only=True)
    # What the retail controls found in this very dump. Every answer carries it in `meta`.
    controls: tuple[Validation, ...] = attrs.field(default=(), kw_only=True)
    # The SHA-256, by name, of each symbol file and trace that went into `hints`.
    hint_files: Mapping[str, str] = attrs.field(factory=dict, kw_only=True)
    # The id tables whose place or shape is the user's word, and no plugin's.
    hinted_tables: frozenset[str] = attrs.field(default=frozenset(), kw_only=True)
    # The ROM whose survey this one shares, and how it was redeclared since. See `redeclared`.
    surveyed: "Rom | None" = attrs.field(default=None, kw_only=True, repr=False)
    origin: tuple[object, ...] = attrs.field(default=(), kw_only=True, repr=False)
    _kept: dict[str, tuple[object, Any]] = attrs.field(factory=dict, init=False, repr=False)

    @property
    def program(self) -> Program:
        return self.image.program

    @property
    def labels(self) -> Mapping[str, int]:
        if self.game is None:
            return self.hints.labels
        tables = {table.name: table.address for table in self.game.tables}
        return {**tables, **self.game.labels, **self.hints.labels}

    @property
    def inputs(self) -> Mapping[str, str]:
        return {self.image.name: self.image.sha256, **self.hint_files}

    @functools.cached_property
    def survey(self) -> "Survey":
        # A copy of a redeclared ROM may have been given another image or other hints.
        shared = self.surveyed
        if shared and shared.image is self.image and shared.hints is self.hints:
            return shared.survey
        return self.cache.survey(self, self._run_survey) if self.cache else self._run_survey()

    def redeclared(self, how: object, game: Game | None) -> "Rom":
        """Under other declarations, with the same survey. `how` tells it apart in the cache."""
        origin = (*self.origin, self.game, how)
        return attrs.evolve(self, game=game, surveyed=self.surveyed or self, origin=origin)

    def once(self, name: str, make: Callable[[], T], given: object = None) -> T:
        """What `make` derives from this ROM and `given`.

        Only the latest answer under each name is kept, so a server's ROMs do not grow.
        """
        kept = self._kept.get(name)
        if kept is None or kept[0] != given:
            kept = self._kept[name] = given, make()
        return cast(T, kept[1])

    def analysis(self, name: str, kind: type[T], make: Callable[[], T], *given: object) -> T:
        """As `once`, and kept in the cache too, so `kind` must be a plain record.

        `make` may read programs, keys, game facts and hints. Graphics must be among `given`.
        """

        def cached() -> T:
            return self.cache.analysis(name, kind, (self, *given), make) if self.cache else make()

        return self.once(name, cached, given)

    def forget(self) -> None:
        """Let go of the survey and all other analyses. The cache may still have them."""
        self._kept.clear()
        self.program.forget()
        with contextlib.suppress(AttributeError):  # it was never surveyed
            object.__delattr__(self, "survey")

    def _run_survey(self) -> "Survey":
        from port.analysis.survey.run import run_survey

        return run_survey(self.program, self.game, self.hints)


def inputs_of(**roms: Rom | None) -> dict[str, str]:
    """Each is given by its role, which tells apart different files that have one name."""
    files = [(role, *file) for role, rom in roms.items() if rom for file in rom.inputs.items()]
    last = {name: digest for _, name, digest in files}
    clashing = {name for _, name, digest in files if last[name] != digest}
    return {f"{role} {name}" if name in clashing else name: digest for role, name, digest in files}
