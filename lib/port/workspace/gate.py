"""Check that a module's receipt passes, and is about the source that is installed.

Every answer carries this, so it only hashes the files that are listed for the receipt, and parses
only those whose text has changed. No import can be added without changing one of them.
"""

import functools
from pathlib import Path

from port.core.errors import PortError
from port.core.read import TEXT_LIMIT, read_given, settled_stamp
from port.core.result import Validation
from port.workspace.code_hash import code_hash, text_hash
from port.workspace.receipts import parse_receipt
from port.workspace.source_index import INDEX_NAME, SourceFile, SourceIndex, digest, read_index

RETAIL = "retail:"  # before a set's name, where `meta.controls` names a dump and not a module
BUILD_CONTROLS = ("build", "material", "ledger")  # the modules behind a plan or a build
PACKAGE = Path(__file__).parent.parent


def receipts_folder(package: Path = PACKAGE) -> Path:
    """A wheel ships its receipts beside the package; a checkout reads its own."""
    shipped = package.parent / "port_receipts"
    return shipped if shipped.is_dir() else package.parents[1] / "receipts"


def receipt_path(module: str, package: Path = PACKAGE) -> Path:
    return receipts_folder(package) / f"{module}.json"


def source_hash(package: Path, name: str) -> str:
    """The `text_hash` of a file, which is read again only if it has changed."""
    path = f"{package}/{name}"
    return _text_hash_at(path, settled_stamp(path) or object())


@functools.lru_cache(4096)
def _text_hash_at(path: str, _stamp: object) -> str:
    with open(path, "rb", 0) as stream:  # noqa: PTH123 (twice as fast)
        return text_hash(stream.read())


def standing(module: str, package: Path = PACKAGE) -> Validation:
    """Whether `module` is validated and at which tier, or why not. Never raises."""
    return ReceiptCheck(package).standing(module)


class ReceiptCheck:
    """Checks any number of modules, and reads each source file once."""

    def __init__(self, package: Path = PACKAGE) -> None:
        self._package = package
        self._matches = functools.cache(functools.partial(_matches, package))

    @functools.cached_property
    def _index(self) -> SourceIndex:
        return read_index(receipts_folder(self._package))

    def standing(self, module: str) -> Validation:
        def refuse(why: str) -> Validation:
            remedy = f"`portkernel controls {module} --update` reruns its controls"
            return Validation(module, False, why_not=f"{why}; {remedy}")

        path = receipt_path(module, self._package)
        if not path.exists():
            return refuse("it has no receipt")
        try:
            receipt = read_given(path, TEXT_LIMIT)
            stored = parse_receipt(receipt)
            sources = self._index.sources_of(module, text_hash(receipt.data))
        except PortError as error:
            return refuse(f"its receipt is unreadable ({error.cause})")
        if stored.module != module:
            return refuse(f"its receipt is unreadable ({module}.json is incomplete or was edited)")
        if stored.verdict != "pass":
            return refuse("its controls failed")
        if not sources:
            return refuse(f"its receipt is not the one that {INDEX_NAME} records")
        for file in self._index.files_of(module):
            if not self._matches(file):
                return refuse(f"port/{file.path} changed after its controls ran")
        return Validation(module, True, stored.tier, digest(sources))


def _matches(package: Path, file: SourceFile) -> bool:
    try:
        if source_hash(package, file.path) == file.text:
            return True
        return code_hash(file.path, (package / file.path).read_bytes()) == file.code
    except (OSError, ValueError):
        return False
