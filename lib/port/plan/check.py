"""Check a config: plan it, and keep the summary in the cache until one of its inputs changes."""

import attrs

from port.core.errors import PortError
from port.core.result import Result
from port.plan.config.fighter import own_map
from port.plan.digest import plan_sha256
from port.plan.inputs import Inputs
from port.plan.report import BuildCheck, checked_plan
from port.workspace.cache import graphics_key


@attrs.frozen
class PlanSummary:
    check: Result[BuildCheck]
    sha256: str | None  # of what the plan writes; None unless it is whole


def check_config(inputs: Inputs) -> PlanSummary:
    config = inputs.config
    if config.merge or inputs.objects:  # these read more than the key below covers
        return _planned(inputs)
    names = config.host, *(entry.donor for entry in config.fighters.values() if entry.donor)
    paths = [entry.file for entry in config.code.values() if entry.file is not None]
    paths += (entry.file for entry in config.binaries.values())
    paths += (entry.file for entry in config.sheets.values())
    try:
        roms = {name: inputs.rom(name) for name in names}
        files = {path: inputs.file(path) for path in paths}
    except PortError:  # the planner reports it, beside all else that is wrong
        return _planned(inputs)
    has_tiles = bool(config.fighters or config.sheets)
    read = (
        *roms.values(),
        [(rom.findings, rom.controls, has_tiles and graphics_key(rom)) for rom in roms.values()],
        [(file.name, file.sha256) for file in files.values()],
        [own_map(entry) for entry in config.fighters.values()],
    )
    # The planner can now read nothing that the key leaves out.
    sealed = attrs.evolve(inputs, rom=roms.__getitem__, file=files.__getitem__)
    given = inputs.build, config, inputs.ledger, *read
    return roms[config.host].analysis("check", PlanSummary, lambda: _planned(sealed), *given)


def _planned(inputs: Inputs) -> PlanSummary:
    from port.plan.run import make_plan

    made = make_plan(inputs)
    return PlanSummary(
        checked_plan(made), plan_sha256(made.result) if made.result.complete else None
    )
