"""The retail controls: check the sets in a user's folder, and keep receipts in their workspace."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from attrs import frozen

from port.boards.cps2.catalogue import catalogue
from port.boards.load import load_image
from port.core.codec import plain
from port.core.errors import FileError, PortError
from port.core.result import Coverage, Finding, Gap, Result, conclude
from port.core.version import VERSION
from port.core.words import some
from port.dump_checks.dump import check_dump
from port.dump_checks.model import DumpReport, Verdict
from port.games.choose import choose_game
from port.games.manager import Plugins, load_plugins
from port.rom.image import Image
from port.store.atomic import writing
from port.workspace.find_sets import find_sets
from port.workspace.retail_receipts import (
    FOLDER,
    RETAIL_FORMAT,
    RetailReceipt,
    next_path,
    read_receipts,
)

MANY_SETS = 40  # beyond this a folder is a collection, of which only the plugins' games are opened
_REMEDIES = {
    "checksums": "Replace them. If this is a hack, name its base set in the workspace.",
    "reset_vector": "Use the key of this very revision.",
    "code": "Use the key of this very revision. If the checksums pass, report this as a bug.",
    "readers": "Report this as a bug, with the receipt.",
}


@frozen
class DumpRun:
    file: str
    verdict: Verdict  # of the checks, whatever became of the published tables
    receipt: str | None  # from the workspace's folder
    report: DumpReport


@frozen
class DumpsRun:
    retail: Verdict
    dumps: tuple[DumpRun, ...]


def run_dumps(
    folders: Sequence[Path],
    root: Path | None,
    *,
    plugins: Plugins | None = None,
    progress: Callable[[DumpRun], object] = lambda _: None,
) -> Result[DumpsRun]:
    """Check each catalogued set in `folders`. Receipts go to the workspace at `root`, if any."""
    plugins = (plugins or load_plugins()).opened()
    findings = [fault.finding for fault in plugins.faults]
    gaps: list[Gap] = []
    runs: list[DumpRun] = []
    for path in [path for folder in folders for path in _paths(folder, plugins, gaps)]:
        for report in _reports(path, plugins, findings, gaps):
            kept = None if root is None else _keep(root, report)
            verdict = _worst([check.verdict for check in report.checks])
            runs.append(run := DumpRun(path.name, verdict, kept, report))
            findings += _findings(run)
            gaps += _gaps(run)
            progress(run)
    if not runs:
        gaps.append(Gap("retail controls", "not_run: no complete catalogued CPS-2 set was found"))
    elif root is None:
        message = "There is no workspace here, so no receipt was written."
        remedy = "Run `portkernel init`, or name a folder with --root DIR."
        findings.append(Finding("no_receipts", "warning", "receipts", message, remedy))
    scope = f"the retail controls of {some([run.report.set for run in runs]) or 'no set'}"
    examined = tuple(f"{r.report.set}: {check.name}" for r in runs for check in r.report.checks)
    inputs = {run.report.set: run.report.program_sha256 for run in runs}
    record = DumpsRun(_worst([run.verdict for run in runs]), tuple(runs))
    return conclude(record, findings, Coverage(scope, examined, tuple(gaps)), inputs)


def _worst(verdicts: Sequence[Verdict]) -> Verdict:
    return "fail" if "fail" in verdicts else "pass" if set(verdicts) == {"pass"} else "not_run"


def _stem(path: Path) -> str:
    return re.split("[^a-z0-9]", path.name.lower())[0]


def _paths(folder: Path, plugins: Plugins, gaps: list[Gap]) -> list[Path]:
    if not folder.exists():
        raise FileError(f"--roms {folder} does not exist", "Name the folder that holds your sets.")
    paths = list(find_sets(folder)) if folder.is_dir() else [folder]
    if len(paths) <= MANY_SETS:
        return paths
    families = {family for plugin in plugins.loaded for family in plugin.families}
    names = {known.name for known in catalogue().sets.values() if known.family in families}
    wanted = [path for path in paths if _stem(path) in names]
    why = "They are not named after a plugin's game. Give --roms the path of one to check it."
    gaps.append(Gap(f"{len(paths) - len(wanted):,} sets in {folder}", why, needed=False))
    return wanted


def _reports(
    path: Path, plugins: Plugins, findings: list[Finding], gaps: list[Gap]
) -> Iterator[DumpReport]:
    try:
        for image in _images(path, plugins):
            identity = image.identity() if image.identity and image.board == "cps2" else None
            if identity is None or identity.match in ("layout", "unknown"):
                why = "It has no file of a catalogued CPS-2 set, so it is no retail dump."
                gaps.append(Gap(path.name, why, needed=False))
            elif not image.program.data:
                missing = [file.name for file in identity.files if file.state == "missing"]
                gaps.append(Gap(path.name, f"not_run: {identity.set} lacks {some(missing)}."))
            else:
                yield check_dump(image, choose_game(plugins, image).game)
    except PortError as error:
        if _stem(path) in catalogue().sets:
            findings.append(Finding("not_loaded", "blocker", path.name, error.cause, error.remedy))
        else:
            gaps.append(Gap(path.name, f"It does not load: {error.cause}.", needed=False))


def _images(path: Path, plugins: Plugins) -> Iterator[Image]:
    """The set and, of a merged archive, each clone for which tables are published."""
    yield (image := load_image(path, allow_missing=True))
    games = plugins.games.values()
    tabled = {table.set for game in games if game.published for table in game.published.tables}
    for name in image.identity().other_sets if image.identity else ():
        if name in tabled:
            yield load_image(path, set=name, allow_missing=True)


def _keep(root: Path, report: DumpReport) -> str:
    """Write a receipt, unless the newest for these very files already says the same."""
    receipt = RetailReceipt(RETAIL_FORMAT, VERSION, report)
    for name, stored in read_receipts(root, report.program_sha256):
        if stored == receipt:
            return (FOLDER / name).as_posix()
        if isinstance(stored, PortError) or _subject(stored.dump) == _subject(report):
            break
    path = next_path(root, report)
    with writing(path, exclusive=True) as file:
        file.write(f"{json.dumps(plain(receipt), indent=1)}\n".encode())
    return (FOLDER / path.name).as_posix()


def _subject(report: DumpReport) -> tuple[str, tuple[str, ...]]:
    return report.opcodes_sha256, report.damaged


def _findings(run: DumpRun) -> Iterator[Finding]:
    for check in run.report.checks:
        if check.verdict == "fail":
            place = f"{run.file}: {check.name}"
            yield Finding("control_failed", "blocker", place, check.detail, _REMEDIES[check.name])
    for table in run.report.tables:
        if table.verdict == "contradicted":
            place = f"{run.report.set}: {table.name}"
            remedy = "It is left out from now on. Declare the right table, and correct the plugin."
            yield Finding("fact_contradicted", "review", place, table.detail, remedy)


def _gaps(run: DumpRun) -> Iterator[Gap]:
    report = run.report
    for check in report.checks:
        if check.verdict == "not_run":
            yield Gap(f"{run.file}: {check.name}", f"not_run: {check.detail}")
    if left := Counter(table.verdict for table in report.tables)["unconfirmed"]:
        why = "They were not rediscovered, which does not show them wrong. They stay unverified."
        yield Gap(f"{left} of the {len(report.tables)} published tables of {report.set}", why)
    if not report.tables and run.verdict != "fail":
        yield Gap(f"the tables of {report.set}", "None is published for it.", needed=False)
