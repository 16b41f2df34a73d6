"""Memoise what is worked out about a workspace until it changes. The server keeps one memo."""

from port.core.memo import Memo
from port.workspace.file_index import FileIndex, scan
from port.workspace.files import Files


class WorkspaceMemo(Memo):
    def __init__(self, files: Files) -> None:
        self.files = files  # outlives `clear`: it knows when each file changes

    @property
    def index(self) -> FileIndex:
        return self.derived("index", lambda: scan(self.files.root))

    def clear(self, index: FileIndex) -> None:
        """Something has changed, and this is how the workspace stands now."""
        self.forget()
        self.derived("index", lambda: index)
