"""Measure before you port a fighter between Capcom CPS-2 games.

The names in `__all__` are the public API; everything else may change. Each is imported on first
use, so that a plugin or `portkernel --help` does not pay for numpy.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from port.analysis.rom import Rom
    from port.build.package.create import create_package
    from port.build.package.rebuild import apply_package
    from port.build.patching import apply_patch, create_patch
    from port.build.run import build_set
    from port.core.errors import PortError
    from port.core.ranges import Range
    from port.core.result import Coverage, Finding, Gap, Listing, Meta, Result, Validation
    from port.core.version import VERSION as __version__  # noqa: F401
    from port.games.hints import Hints, TableHint
    from port.games.hooks import API_VERSION, hookimpl
    from port.games.read import read_game
    from port.games.records import Condition, Field, Game, IdTable, RecordFormat, Sprite
    from port.ops.acceptance import acceptance
    from port.ops.capacity import capacity
    from port.ops.check import check, plan_build
    from port.ops.context.tools import (
        artifact_lookup,
        artifact_read_json,
        blocker_summary,
        context_search,
        evidence_matrix,
        handoff_packet,
        harness_snapshot,
        port_brief,
        preflight_status,
        topic_brief,
        topic_list,
    )
    from port.ops.discover import discover
    from port.ops.facts import facts
    from port.ops.footprint import footprint
    from port.ops.identify import identify
    from port.ops.idsafety import idsafety
    from port.ops.idtables import idtables
    from port.ops.ledger import ledger
    from port.ops.match import match
    from port.ops.measure import measure_port
    from port.ops.merge import merge
    from port.ops.read import read
    from port.ops.rebase import rebase
    from port.ops.rows import rows
    from port.ops.survey import survey
    from port.ops.tiles import tiles
    from port.plan.draft import Draft
    from port.store.cache import Cache
    from port.views.draw import picture
    from port.workspace.load import load
    from port.workspace.port_toml import Workspace, open_workspace

__all__ = [
    "API_VERSION",
    "Cache",
    "Condition",
    "Coverage",
    "Draft",
    "Field",
    "Finding",
    "Game",
    "Gap",
    "Hints",
    "IdTable",
    "Listing",
    "Meta",
    "PortError",
    "Range",
    "RecordFormat",
    "Result",
    "Rom",
    "Sprite",
    "TableHint",
    "Validation",
    "Workspace",
    "acceptance",
    "apply_package",
    "apply_patch",
    "artifact_lookup",
    "artifact_read_json",
    "blocker_summary",
    "build_set",
    "capacity",
    "check",
    "context_search",
    "create_package",
    "create_patch",
    "discover",
    "evidence_matrix",
    "facts",
    "footprint",
    "handoff_packet",
    "harness_snapshot",
    "hookimpl",
    "identify",
    "idsafety",
    "idtables",
    "ledger",
    "load",
    "match",
    "measure_port",
    "merge",
    "open_workspace",
    "picture",
    "plan_build",
    "port_brief",
    "preflight_status",
    "read",
    "read_game",
    "rebase",
    "rows",
    "survey",
    "tiles",
    "topic_brief",
    "topic_list",
]

_HOMES = {
    "build.package.create": ("create_package",),
    "build.package.rebuild": ("apply_package",),
    "build.patching": ("apply_patch", "create_patch"),
    "build.run": ("build_set",),
    "core.errors": ("PortError",),
    "core.ranges": ("Range",),
    "core.result": ("Coverage", "Finding", "Gap", "Listing", "Meta", "Result", "Validation"),
    "games.hints": ("Hints", "TableHint"),
    "games.hooks": ("API_VERSION", "hookimpl"),
    "games.read": ("read_game",),
    "games.records": ("Condition", "Field", "Game", "IdTable", "RecordFormat", "Sprite"),
    "analysis.rom": ("Rom",),
    "ops.acceptance": ("acceptance",),
    "ops.capacity": ("capacity",),
    "ops.check": ("check", "plan_build"),
    "ops.context.tools": (
        "artifact_lookup",
        "artifact_read_json",
        "blocker_summary",
        "context_search",
        "evidence_matrix",
        "handoff_packet",
        "harness_snapshot",
        "port_brief",
        "preflight_status",
        "topic_brief",
        "topic_list",
    ),
    "ops.rows": ("rows",),
    "ops.discover": ("discover",),
    "ops.facts": ("facts",),
    "ops.measure": ("measure_port",),
    "ops.footprint": ("footprint",),
    "ops.identify": ("identify",),
    "ops.idsafety": ("idsafety",),
    "ops.idtables": ("idtables",),
    "ops.ledger": ("ledger",),
    "ops.match": ("match",),
    "ops.merge": ("merge",),
    "ops.read": ("read",),
    "ops.rebase": ("rebase",),
    "ops.survey": ("survey",),
    "ops.tiles": ("tiles",),
    "plan.draft": ("Draft",),
    "workspace.load": ("load",),
    "workspace.port_toml": ("Workspace", "open_workspace"),
    "store.cache": ("Cache",),
    "views.draw": ("picture",),
}


def _views() -> object:
    """What shows a result in a notebook. See core/display.py."""
    return importlib.import_module("port.views.notebook")


if not TYPE_CHECKING:  # a type checker would take this to mean that every name exists

    def __getattr__(name):
        if name == "__version__":
            return importlib.import_module("port.core.version").VERSION
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"port.{home}"), name)
        raise AttributeError(f"module 'port' has no attribute {name!r}")

    def __dir__():
        return __all__
