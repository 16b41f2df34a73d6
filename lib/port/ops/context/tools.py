"""The context tools."""

from port.ops.signature import Operation

CONTEXT_OPERATIONS: tuple[Operation, ...] = ()
