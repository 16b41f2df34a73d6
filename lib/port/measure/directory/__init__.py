"""An id's row in every declared table, and whose data it points at."""

from port.measure.directory.model import Directory, DirectoryRow
from port.measure.directory.report import directory_rows

__all__ = ["Directory", "DirectoryRow", "directory_rows"]
