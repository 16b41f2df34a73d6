"""Two builds' id tables, compared row by row."""

from port.fighters.table_diff.diff import diff_tables
from port.fighters.table_diff.model import Alias, RowDiff, TableDiff, TablesDiff

__all__ = ["Alias", "RowDiff", "TableDiff", "TablesDiff", "diff_tables"]
