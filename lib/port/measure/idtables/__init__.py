"""Two builds' id tables, compared row by row."""

from port.measure.idtables.diff import diff_tables
from port.measure.idtables.model import Alias, RowDiff, TableDiff, TablesDiff

__all__ = ["Alias", "RowDiff", "TableDiff", "TablesDiff", "diff_tables"]
