"""Every operation. Adding one here gives it a command and, if it names one, an MCP tool."""

from port.ops.capacity import capacity
from port.ops.directory import rows
from port.ops.games import identify
from port.ops.idtables import idtables
from port.ops.signature import describe
from port.ops.tiles import tiles

OPERATIONS = (
    describe(identify),
    describe(capacity),
    describe(rows),
    describe(idtables),
    describe(tiles),
)
