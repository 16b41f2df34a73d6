"""The planner's inputs: a config, its ledger, and loaders for ROMs and files."""

from collections.abc import Callable, Mapping

import attrs

from port.analysis.rom import Rom
from port.core.read import Snapshot
from port.plan.config.build import BuildConfig
from port.workspace.allocations import Ledger


@attrs.frozen
class Inputs:
    build: str  # the config's id, which owns its claims
    config: BuildConfig
    rom: Callable[[str], Rom]  # by a set's id
    file: Callable[[str], Snapshot]  # by a path from the workspace's folder
    ledger: Ledger = attrs.field(factory=Ledger)
    # What the assembler made of each `[code.NAME]` that is source. Only `build` has them.
    objects: Mapping[str, bytes] = attrs.field(factory=dict, repr=False)
