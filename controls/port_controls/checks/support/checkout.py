"""A copy of the kernel that child processes import instead of the installed one."""

import os
import shutil
import sys
from pathlib import Path
from typing import Literal, Self

from attrs import frozen

from port.workspace.gate import PACKAGE, receipt_path
from port.workspace.receipts import ControlOutcome, NegativeTwin
from port.workspace.source_files import sources_of
from port_controls.checks import MODULES
from port_controls.runner import make_receipt, write_receipt


@frozen
class Checkout:
    root: Path

    @classmethod
    def made_in(cls, root: Path) -> Self:
        copy = cls(root)
        shutil.copytree(PACKAGE, copy.package)
        return copy

    @property
    def package(self) -> Path:
        return self.root / "lib/port"

    @property
    def env(self) -> dict[str, str]:
        search = filter(None, [str(self.package.parent), os.environ.get("PYTHONPATH")])
        return {**os.environ, "PYTHONPATH": os.pathsep.join(search)}

    def command(self, *arguments: object) -> list[str]:
        return [sys.executable, "-P", "-m", "port", *map(str, arguments)]

    def append(self, file: str, text: str) -> None:
        path = self.package / file
        path.write_bytes(path.read_bytes() + text.encode())

    def vouch(self, *modules: str, verdict: Literal["pass", "fail"] = "pass") -> Self:
        """Write stand-in receipts for the copy's source as it is now."""
        outcome = ControlOutcome(
            "stand_in", "sample", "none", verdict, "", (), (), NegativeTwin("none", None)
        )
        for module in modules:
            receipt = make_receipt(module, [outcome], sources_of(MODULES[module], self.package))
            write_receipt(receipt_path(module, self.package), receipt, self.package)
        return self
