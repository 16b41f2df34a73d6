"""An id's row in every declared table, and whose data it points at."""

from port.fighters.rows.model import Directory, DirectoryRow
from port.fighters.rows.report import directory_rows

__all__ = ["Directory", "DirectoryRow", "directory_rows"]
