"""The list of operations. Each gets a command and, if it names one, an MCP tool."""

from port.ops.capacity import capacity
from port.ops.check import check
from port.ops.discover import discover
from port.ops.facts import facts
from port.ops.footprint import footprint
from port.ops.identify import identify
from port.ops.idsafety import idsafety
from port.ops.idtables import idtables
from port.ops.layouts import layouts
from port.ops.ledger import ledger
from port.ops.match import match
from port.ops.merge import merge
from port.ops.read import read
from port.ops.rebase import rebase
from port.ops.rows import rows
from port.ops.support.signature import Function, describe
from port.ops.survey import survey
from port.ops.tiles import tiles

_FUNCTIONS: tuple[Function, ...] = (
    identify,
    survey,
    read,
    capacity,
    rebase,
    rows,
    idtables,
    discover,
    idsafety,
    footprint,
    layouts,
    tiles,
    match,
    merge,
    facts,
    ledger,
    check,
)
OPERATIONS = tuple(map(describe, _FUNCTIONS))
