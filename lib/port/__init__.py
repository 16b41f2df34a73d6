"""Measure before you port a fighter between Capcom CPS-2 games.

The names below are the public API, and make up `__all__`; everything else may change. Each is
imported on first use, so that a plugin or `portkernel --help` does not pay for numpy.
"""

import ast
import functools
import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from port.analysis.rom import Rom as Rom
    from port.build.package.create import create_package as create_package
    from port.build.package.rebuild import apply_package as apply_package
    from port.build.patching import apply_patch as apply_patch
    from port.build.patching import create_patch as create_patch
    from port.build.run import build_set as build_set
    from port.core.errors import PortError as PortError
    from port.core.ranges import Range as Range
    from port.core.result import Coverage as Coverage
    from port.core.result import Finding as Finding
    from port.core.result import Gap as Gap
    from port.core.result import Listing as Listing
    from port.core.result import Meta as Meta
    from port.core.result import Result as Result
    from port.core.result import Validation as Validation
    from port.core.version import VERSION as __version__  # noqa: F401
    from port.games.hints import FormatHint as FormatHint
    from port.games.hints import Hints as Hints
    from port.games.hints import TableHint as TableHint
    from port.games.hooks import API_VERSION as API_VERSION
    from port.games.hooks import hookimpl as hookimpl
    from port.games.read import read_game as read_game
    from port.games.records import Condition as Condition
    from port.games.records import Field as Field
    from port.games.records import Game as Game
    from port.games.records import IdTable as IdTable
    from port.games.records import RecordFormat as RecordFormat
    from port.games.records import Sprite as Sprite
    from port.ops.capacity import capacity as capacity
    from port.ops.check import check as check
    from port.ops.check import plan_build as plan_build
    from port.ops.context.acceptance import acceptance as acceptance
    from port.ops.context.artifacts import artifact_lookup as artifact_lookup
    from port.ops.context.handoff import handoff_packet as handoff_packet
    from port.ops.context.json_fields import artifact_read_json as artifact_read_json
    from port.ops.context.ports import blocker_summary as blocker_summary
    from port.ops.context.ports import evidence_matrix as evidence_matrix
    from port.ops.context.ports import harness_snapshot as harness_snapshot
    from port.ops.context.ports import port_brief as port_brief
    from port.ops.context.preflight import preflight_status as preflight_status
    from port.ops.context.search import context_search as context_search
    from port.ops.context.topics import topic_brief as topic_brief
    from port.ops.context.topics import topic_list as topic_list
    from port.ops.discover import discover as discover
    from port.ops.facts import facts as facts
    from port.ops.footprint import footprint as footprint
    from port.ops.identify import identify as identify
    from port.ops.idsafety import idsafety as idsafety
    from port.ops.idtables import idtables as idtables
    from port.ops.layouts import layouts as layouts
    from port.ops.ledger import ledger as ledger
    from port.ops.match import match as match
    from port.ops.measure import measure_port as measure_port
    from port.ops.merge import merge as merge
    from port.ops.read import read as read
    from port.ops.rebase import rebase as rebase
    from port.ops.rows import rows as rows
    from port.ops.survey import survey as survey
    from port.ops.tiles import tiles as tiles
    from port.plan.draft import Draft as Draft
    from port.store.cache import Cache as Cache
    from port.views.draw import picture as picture
    from port.workspace.load import load as load
    from port.workspace.port_toml import Workspace as Workspace
    from port.workspace.port_toml import open_workspace as open_workspace


@functools.cache
def _homes() -> dict[str, str]:
    """Each public name's module, read from the imports above so that they are listed once."""
    with open(__file__, "rb") as file:  # noqa: PTH123
        block = next(node for node in ast.parse(file.read()).body if isinstance(node, ast.If))
    imports = (node for node in block.body if isinstance(node, ast.ImportFrom))
    return {
        name.name: str(node.module)
        for node in imports
        for name in node.names
        if name.asname == name.name
    }


def _views() -> object:
    """What shows a result in a notebook. See core/display.py."""
    return importlib.import_module("port.views.notebook")


if not TYPE_CHECKING:  # a type checker would take this to mean that every name exists

    def __getattr__(name):
        if name == "__version__":
            return importlib.import_module("port.core.version").VERSION
        if name == "__all__":
            return sorted(_homes())
        if name in _homes():
            return getattr(importlib.import_module(_homes()[name]), name)
        raise AttributeError(f"module 'port' has no attribute {name!r}")

    def __dir__():
        return sorted(_homes())
