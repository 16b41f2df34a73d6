"""Plan a port with no config, for `measure` and `rebase`, so that they agree with `build`."""

from collections import ChainMap
from collections.abc import Mapping

import attrs

from port.analysis.rom import Rom, inputs_of
from port.core.address import hex_address
from port.core.collector import collector_paused
from port.core.errors import ArgumentError, RomError
from port.core.result import Coverage, Finding, Result, conclude
from port.fighters.contents.run import with_script_routines
from port.plan.config.build import CONFIG_FORMAT, BuildConfig
from port.plan.config.fighter import FighterEntry
from port.plan.draft import Draft
from port.plan.fighter.run import place_fighter
from port.plan.inputs import Inputs
from port.plan.load import no_files
from port.plan.newcomer import Newcomer
from port.plan.run import draft_plan
from port.relocate.rebase.findings import NOT_ADDRESSES
from port.relocate.rebase.model import RebasePlan
from port.study.fit.model import DryRun, PortQuestion
from port.workspace.names import is_id

_MAP_OPTION = "With no config, give the twin with --map or in the port's `map`."


@collector_paused()
def dry_run(port: PortQuestion) -> DryRun:
    """With no id in the host, only the fighter's own bytes are planned."""
    name = (port.donor.game.fighters if port.donor.game else {}).get(port.fighter, "").lower()
    name, entry = name if is_id(name) else "new", _entry(port)
    config = BuildConfig(CONFIG_FORMAT, "host", port.board, fighters={name: entry})
    inputs = Inputs(name, config, {"donor": port.donor, "host": port.host}.__getitem__, no_files)
    newcomer = Newcomer(
        name, entry, with_script_routines(port.donor, port.fighter), port.fighter, port.fighter
    )
    try:
        draft = _bytes_only(inputs, newcomer) if port.host_id is None else draft_plan(inputs)
    except RomError as error:  # such as a set without its graphics, which stops a build
        draft = _bytes_only(inputs, newcomer)
        draft.report(Finding(error.code, "blocker", "a build", f"{error.cause}.", error.remedy))
    told = (f for f in draft.accepts.settle(draft.findings) if f.severity != "note")
    return DryRun(draft.relocated.get(name), tuple(_reworded(f, newcomer.key) for f in told))


def rebase_fighter(
    donor: Rom, host: Rom, fighter: int, mapping: Mapping[int, int]
) -> Result[RebasePlan]:
    """The move of the fighter's blocks to where a build would put them."""
    found = dry_run(PortQuestion(donor, host, fighter, mapping=mapping))
    if not (found.relocated and (plan := found.relocated.rebase_plan())):
        stop = [finding for finding in found.findings if finding.severity == "blocker"][-1]
        raise ArgumentError(f"the fighter cannot be moved. {stop.message.rstrip('.')}", stop.next)
    study, size = found.relocated.study, found.relocated.layout.size
    scope = f"the addresses affected by moving {study.name}'s {size:,} bytes"
    coverage = Coverage(scope, (), (*study.gaps, NOT_ADDRESSES))
    return conclude(plan, found.findings, coverage, inputs_of(donor=donor, host=host))


def _bytes_only(inputs: Inputs, newcomer: Newcomer) -> Draft:
    draft = Draft(inputs)
    with draft.step(newcomer.key):
        place_fighter(draft, newcomer, [newcomer])
    return draft


def _entry(port: PortQuestion) -> FighterEntry:
    twins: dict[str, int | str] = {hex_address(old): new for old, new in port.mapping.items()}
    replaces = port.host.game is not None and port.host_id in port.host.game.cast
    return FighterEntry(
        donor="donor",
        fighter=port.fighter,
        id=None if replaces else port.host_id,
        replace=port.host_id if replaces else None,
        map=ChainMap({}, twins),  # as a port's map, which may serve other fighters too
    )


def _reworded(finding: Finding, key: str) -> Finding:
    """There is one fighter, so a place in the donor need not name it."""
    place = finding.place.removeprefix(f"{key}, ")
    is_twin = finding.code in ("twin_missing", "twin_unsure")
    remedy = f"{finding.next} {_MAP_OPTION}" if is_twin else finding.next
    return attrs.evolve(finding, place=place, next=remedy)
