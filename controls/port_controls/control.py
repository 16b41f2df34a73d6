"""How to write a control: a check whose right answer comes from somewhere else.

A control is a function that takes a `Trial` and yields figures. It is called twice. The first call
must meet every floor. The second is the negative twin: `trial.damaged` is true, the function
damages its input, and at least one figure must fall below its floor. A complete
`port_controls/checks/survey.py`:

    from collections.abc import Iterator

    from port_controls.control import Figure, Trial, control, share
    from port_controls.inputs import airstriker

    @control(
        tier="third_party",
        truth="the addresses that MAME executed while playing level 1",
        twin="the vectors are zeroed",
    )
    def airstriker_recall(trial: Trial) -> Iterator[Figure]:
        rom = trial.uses(airstriker.rom()).data
        if trial.damaged:
            rom = bytes(0x100) + rom[0x100:]
        executed = set(airstriker.executed().tolist())
        found = instruction_starts(rom)  # the module under test, with no cache
        yield share("executed addresses found", len(executed & found), len(executed),
                    floor=0.95, target=0.99)

    CONTROLS = [airstriker_recall]

- Yield figures with `share`, `none_of`, `exactly`, `same` and `holds`. They go into the receipt,
  so they must not hold times, paths or unseeded randomness.
- Name every input with `trial.uses(third_party_input)` or `trial.uses_bytes(name, data)`.
- The twin stops at its first failing figure, so yield cheap figures first. Put work that both
  calls share, such as a MAME run, under `functools.cache`: a module's controls share a process.
- A missing program or download makes the control `not_run`. Any other exception fails it, in the
  twin too: a crash does not show that the check can tell right from wrong.
- For one check over several inputs, apply the decorator by hand:
  `control(name=f"{name}_recall", ...)(functools.partial(recall, name))`.

Try it with `portkernel controls survey`.
"""

import hashlib
import traceback
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any, Protocol, TypeVar

import numpy as np
from attrs import define, field, frozen
from numpy.typing import NDArray

from port.core.errors import PortError
from port.rig.programs import MissingProgram
from port.workspace.receipts import (
    ControlOutcome,
    Figure,
    FigureTarget,
    Input,
    NegativeTwin,
    Tier,
    Verdict,
)

__all__ = [
    "Control",
    "Figure",
    "Input",
    "Trial",
    "Unavailable",
    "control",
    "exactly",
    "holds",
    "none_of",
    "passes",
    "same",
    "share",
]


class Unavailable(PortError):
    """An input cannot be had on this machine, so the controls that need it are `not_run`."""


class Identified(Protocol):
    @property
    def identity(self) -> Input: ...


Used = TypeVar("Used", bound=Identified)


@define
class Trial:
    """One call of a control. When `damaged` is true, it is the negative twin."""

    damaged: bool
    inputs: dict[str, Input] = field(factory=dict)

    def uses(self, source: Used) -> Used:
        """Record an input that has an `identity`, and hand it back."""
        self.inputs[source.identity.name] = source.identity
        return source

    def uses_bytes(self, name: str, data: bytes, *, flags: str = "") -> bytes:
        """Record an input by hash. For a compiled one, give its source and the flags."""
        self.inputs[name] = Input(name, hashlib.sha256(data).hexdigest(), flags)
        return data


Check = Callable[[Trial], Iterable[Figure]]


@frozen
class Control:
    name: str
    tier: Tier
    truth: str
    twin: str
    check: Check

    def run(self) -> ControlOutcome:
        """Run the check, then its twin. Whatever goes wrong ends up in the outcome."""
        trial = Trial(damaged=False)
        figures: list[Figure] = []
        caught_by: Figure | None = None
        verdict: Verdict
        try:
            figures.extend(self.check(trial))  # keeps what came before an exception
            caught_by = next((f for f in self.check(Trial(damaged=True)) if not passes(f)), None)
        except (MissingProgram, Unavailable) as error:
            reason = _shortfall(figures)
            verdict, reason = ("fail", reason) if reason else ("not_run", str(error))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            verdict, reason = "fail", f"{place.name}, line {place.lineno}, raised {error!r}"
        else:
            reason = _fault(trial, figures, caught_by)
            verdict = "fail" if reason else "pass"
        return ControlOutcome(
            name=self.name,
            tier=self.tier,
            truth=self.truth,
            verdict=verdict,
            reason=reason,
            inputs=tuple(trial.inputs.values()),
            figures=tuple(figures),
            twin=NegativeTwin(self.twin, caught_by),
        )


def control(*, tier: Tier, truth: str, twin: str, name: str = "") -> Callable[[Check], Control]:
    """Declare a control. `truth` says where right answers come from, `twin` what gets damaged.

    Tiers: `third_party` (programs that nobody here wrote), `sample` (the sample games), `retail`
    (a user's dumps), and `synthetic` (invented data, judged by MAME, a peer or a specification).
    """
    return lambda check: Control(name or check.__name__, tier, truth, twin, check)


def share(
    name: str,
    count: int,
    of: int,
    *,
    floor: float = 1.0,
    target: float | None = None,
    note: str = "",
) -> Figure:
    """`count` right answers out of `of`. The floor must be above 0, and 0 out of 0 fails."""
    count, of = int(count), int(of)
    aim = None
    if target is not None:
        aim = FigureTarget(float(target), "met" if _reaches(count, of, target) else "short")
    return Figure(name, count, of, float(floor), aim, note)


def none_of(name: str, wrong: int, of: int, *, note: str = "") -> Figure:
    """No wrong answer among `of`. The figure counts the right ones, so name it after those."""
    return share(name, of - wrong, of, note=note)


def exactly(name: str, found: int, expected: int) -> Figure:
    """A measured quantity equals a known, positive one."""
    return share(name, found, expected)


def holds(name: str, condition: object, *, note: str = "") -> Figure:
    """One yes-or-no fact."""
    return share(name, bool(condition), 1, note=note)


def same(
    name: str, found: Sequence[object] | NDArray[Any], expected: Sequence[object] | NDArray[Any]
) -> Figure:
    """Bytes, arrays or lists are equal item for item; missing and extra items are wrong."""
    left, right = _flat(found), _flat(expected)
    common, total = sorted((len(left), len(right)))
    equal = np.zeros(total, bool)
    equal[:common] = left[:common] == right[:common]
    note = "" if equal.all() else f"first difference at index {int(equal.argmin()):#x}"
    return share(name, int(np.count_nonzero(equal)), total, note=note)


def passes(figure: Figure) -> bool:
    return _reaches(figure.count, figure.of, figure.floor)


def _reaches(count: int, of: int, level: float) -> bool:
    return of > 0 and Fraction(str(level)) * of <= count <= of


def _flat(items: Sequence[object] | NDArray[Any]) -> NDArray[Any]:
    if isinstance(items, bytes | bytearray):
        return np.frombuffer(items, np.uint8)
    if isinstance(items, np.ndarray):
        return items.ravel()
    return np.fromiter(items, object, len(items))


def _shortfall(figures: Sequence[Figure]) -> str:
    return "; ".join(
        f"{f.name}: {f.count:,} of {f.of:,} (floor {f.floor:.2%}) {f.note}".strip()
        for f in figures
        if not passes(f)
    )


def _fault(trial: Trial, figures: Sequence[Figure], caught_by: Figure | None) -> str:
    if not figures:
        return "it measured nothing"
    if reason := _shortfall(figures):
        return reason
    if idle := [figure.name for figure in figures if figure.floor <= 0]:
        return f"the floor of {idle[0]!r} is not above 0, so that figure cannot fail"
    if not trial.inputs:
        return "it named no input"
    return "" if caught_by else "its negative twin passed, so the check cannot fail"
