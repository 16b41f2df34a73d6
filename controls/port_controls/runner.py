"""Run the controls, and compare what they find with the receipts."""

import contextlib
import importlib.util
import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Literal

from attrs import frozen

from port.core.codec import plain
from port.core.errors import ArgumentError, PortError
from port.core.result import Coverage, Finding, Gap, Result, Severity, conclude
from port.store.atomic import write_bytes
from port.workspace.code_hash import code_hash, text_hash
from port.workspace.gate import PACKAGE, receipt_path
from port.workspace.receipts import (
    RECEIPT_FORMAT,
    ControlOutcome,
    Receipt,
    Tier,
    Verdict,
    highest_tier,
    read_receipt,
)
from port.workspace.source_files import sources_of
from port.workspace.source_index import INDEX_NAME, SourceIndex, digest, read_index
from port_controls.checks import MODULES
from port_controls.inputs.cache import RUN_VARIABLE
from port_controls.worker import outcomes_of

_WRITING = threading.Lock()  # the modules share one source index
_SLOWEST = {"build", "rebase", "survey", "footprint", "capacity"}  # they start first
_EXTRA = ("cattrs", "elftools", "m68000_python")
_RETAIL = Gap("retail controls", "not_run: they need your own dumps, in --roms DIR", needed=False)


@frozen
class ModuleRun:
    """One module's controls, and how its stored receipt stands after the run."""

    module: str
    verdict: Verdict
    tier: Tier | None
    receipt: Literal["current", "written", "stale", "missing"]
    controls: tuple[ControlOutcome, ...]


@frozen
class ControlsRun:
    modules: tuple[ModuleRun, ...]
    retail: Verdict = "not_run"


def run_controls(
    modules: Sequence[str] = (),
    *,
    update: bool = False,
    progress: Callable[[ModuleRun], object] | None = None,
) -> Result[ControlsRun]:
    """Run the controls of `modules`, or of all. `progress` hears of each module as it ends.

    Only `update` writes receipts. Without it, a receipt with another digest or verdict blocks.
    A control that could not run leaves the result `not_checked`; with CI=true it blocks.
    """
    names = _chosen(modules)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
    analyses = tempfile.TemporaryDirectory(prefix="portkernel-analyses-")
    environment = {**os.environ, RUN_VARIABLE: analyses.name}
    try:
        order = sorted(names, key=lambda name: name not in _SLOWEST)
        jobs = {name: pool.submit(_run_module, name, update, environment) for name in order}
        for job in as_completed(jobs.values()):
            if progress:
                progress(job.result()[0])
        runs, findings = zip(*(jobs[name].result() for name in names), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
        analyses.cleanup()
    outcomes = [(f"{run.module}: {one.name}", one) for run in runs for one in run.controls]
    ran = [(place, one) for place, one in outcomes if one.verdict != "not_run"]
    gaps = [Gap(place, f"not_run: {o.reason}") for place, o in outcomes if o.verdict == "not_run"]
    tiers = ", ".join(sorted({one.tier for _, one in ran})) or "no"
    coverage = Coverage(
        f"{len(ran)} of {len(outcomes)} controls, with negative twins, on {tiers} inputs",
        tuple(place for place, _ in ran),
        (*gaps, _RETAIL),
    )
    return conclude(ControlsRun(runs), [f for some in findings for f in some], coverage, {})


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() in ("true", "1")


def make_receipt(
    module: str, outcomes: Sequence[ControlOutcome], sources: Mapping[str, str]
) -> Receipt:
    """Retail outcomes are about one user's dumps, so they stay out of the shipped receipt."""
    kept = tuple(outcome for outcome in outcomes if outcome.tier != "retail")
    verdicts = {outcome.verdict for outcome in kept}
    verdict: Verdict = "pass"
    if "fail" in verdicts or not kept:
        verdict = "fail"
    elif "not_run" in verdicts:
        verdict = "not_run"
    tier = highest_tier(kept)
    return Receipt(RECEIPT_FORMAT, module, verdict, tier, kept, digest(sources), sources)


def write_receipt(path: Path, receipt: Receipt, package: Path = PACKAGE) -> None:
    """Write the receipt, and record its sources in the index beside it."""
    stored = {
        key: value for key, value in plain(receipt).items() if key not in ("digest", "sources")
    }
    data = f"{json.dumps(stored, indent=1)}\n".encode()
    texts = dict(_text_hashes(receipt.sources, package))
    with _WRITING:
        try:
            index = read_index(path.parent)
        except PortError:  # a merge conflict, say: every module must then be run again
            index = SourceIndex()
        index = index.with_module(receipt.module, text_hash(data), receipt.sources, texts)
        write_bytes(path, data)
        write_bytes(path.with_name(INDEX_NAME), index.text().encode())


def _text_hashes(sources: Mapping[str, str], package: Path) -> Iterator[tuple[str, str]]:
    """Of the files that still have the code that the controls ran."""
    for name, code in sources.items():
        with contextlib.suppress(OSError):
            if code_hash(name, data := (package / name).read_bytes()) == code:
                yield name, text_hash(data)


def settle(
    fresh: Receipt, path: Path, *, update: bool, strict: bool
) -> tuple[ModuleRun, list[Finding]]:
    """Compare a run with the receipt at `path`, and replace that if `update` allows."""
    stored = _stored(path)
    lowered = list(_lowered_floors(fresh, stored)) if stored else []
    findings = [*_failures(fresh, strict), *lowered]
    complete = all(outcome.verdict != "not_run" for outcome in fresh.controls)

    def about_receipt(code: str, severity: Severity, message: str) -> None:
        remedy = f"Run `portkernel controls {fresh.module} --update` and commit the receipt."
        findings.append(Finding(code, severity, fresh.module, message, remedy))

    state: Literal["current", "written", "stale", "missing"] = "current"
    if update and complete and not lowered:
        write_receipt(path, fresh)
        state = "written"
    elif stored is None:
        about_receipt("receipt_missing", "blocker", "There is no readable receipt.")
        state = "missing"
    elif difference := _difference(fresh, stored):
        about_receipt("receipt_stale", "blocker", difference)
        state = "stale"
    elif complete and fresh != stored:
        about_receipt("receipt_drifted", "warning", "The figures differ from the receipt's.")
    return ModuleRun(fresh.module, fresh.verdict, fresh.tier, state, fresh.controls), findings


def _chosen(modules: Sequence[str]) -> list[str]:
    if unknown := [name for name in modules if name not in MODULES]:
        raise ArgumentError(f"{unknown[0]} has no controls", f"Choose from {', '.join(MODULES)}.")
    if missing := [name for name in _EXTRA if importlib.util.find_spec(name) is None]:
        raise PortError(
            f"the controls need {', '.join(missing)}",
            'Install portkernel with its controls extra; in a clone: pip install ".[controls]"',
        )
    return [name for name in MODULES if name in modules or not modules]


def _run_module(
    module: str, update: bool, environment: Mapping[str, str]
) -> tuple[ModuleRun, list[Finding]]:
    broken = []
    try:
        sources = sources_of(MODULES[module])
        outcomes = outcomes_of(f"port_controls.checks.{module}", environment)
    except (PortError, SyntaxError) as error:
        sources, outcomes, update = {}, (), False
        broken = [Finding("controls_broken", "blocker", module, str(error), "Mend what it names.")]
    fresh = make_receipt(module, outcomes, sources)
    run, findings = settle(fresh, receipt_path(module), update=update, strict=in_ci())
    return run, broken or findings


def _stored(path: Path) -> Receipt | None:
    try:
        return read_receipt(path)
    except PortError:
        return None


def _failures(fresh: Receipt, strict: bool) -> Iterator[Finding]:
    if not fresh.controls:
        yield Finding("no_controls", "blocker", fresh.module, "CONTROLS is empty.", "Write one.")
    for outcome in fresh.controls:
        place = f"{fresh.module}: {outcome.name}"
        if outcome.verdict == "fail":
            remedy = f"Do not rely on {fresh.module} until this passes."
            yield Finding("control_failed", "blocker", place, outcome.reason, remedy)
        elif outcome.verdict == "not_run" and strict:
            remedy = "With CI=true every control must run: supply what is missing."
            yield Finding("control_not_run", "blocker", place, outcome.reason, remedy)


def _difference(fresh: Receipt, stored: Receipt) -> str:
    if not stored.sources:
        return f"The receipt is not the one that {INDEX_NAME} records."
    if fresh.digest != stored.digest or fresh.sources != stored.sources:
        changed = {name for name, _ in fresh.sources.items() ^ stored.sources.items()}
        return f"The receipt is about other source. Changed: {', '.join(sorted(changed))}."
    verdicts = {outcome.name: outcome.verdict for outcome in stored.controls}
    for outcome in fresh.controls:
        before = verdicts.pop(outcome.name, "absent")
        if outcome.verdict not in (before, "not_run"):
            return f"{outcome.name} is {before} in the receipt and {outcome.verdict} now."
    if verdicts:
        return f"The receipt has controls that no longer exist: {', '.join(verdicts)}."
    if fresh.verdict != "not_run" and (fresh.verdict, fresh.tier) != (stored.verdict, stored.tier):
        return f"The receipt says {stored.verdict} at tier {stored.tier}."
    return ""


def _lowered_floors(fresh: Receipt, stored: Receipt) -> Iterator[Finding]:
    floors = {(one.name, f.name): f.floor for one in stored.controls for f in one.figures}
    for outcome in fresh.controls:
        for figure in outcome.figures:
            if figure.floor < (before := floors.get((outcome.name, figure.name), 0)):
                yield Finding(
                    "floor_lowered",
                    "blocker",
                    f"{fresh.module}: {outcome.name}",
                    f"The floor of {figure.name!r} fell from {before:.2%} to {figure.floor:.2%}.",
                    "A floor only ever rises: put it back.",
                )
