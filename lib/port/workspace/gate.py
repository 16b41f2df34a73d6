"""Check that a module's receipt passes, and is about the source that is installed.

Every answer carries this, so it only hashes the files that are listed for the receipt, and parses
only those whose text has changed. No import can be added without changing one of them.
"""

import functools
from pathlib import Path

from port.core.codec import check_format
from port.core.errors import FormatError, PortError
from port.core.read import TEXT_LIMIT, Snapshot, read_given
from port.core.result import Validation
from port.workspace.code_hash import code_hash, text_hash
from port.workspace.source_index import INDEX_NAME, SourceFile, SourceIndex, digest, read_index

RECEIPT_FORMAT = 2
RETAIL = "retail:"  # before a set's name, where `meta.controls` names a dump and not a module
BUILD_CONTROLS = ("build", "material", "ledger")  # the modules behind a plan or a build
PACKAGE = Path(__file__).parent.parent


def receipts_folder(package: Path = PACKAGE) -> Path:
    """A wheel ships its receipts beside the package; a checkout reads its own."""
    shipped = package.parent / "port_receipts"
    return shipped if shipped.is_dir() else package.parents[1] / "receipts"


def receipt_path(module: str, package: Path = PACKAGE) -> Path:
    return receipts_folder(package) / f"{module}.json"


def read_source(package: Path, name: str) -> bytes:
    with open(f"{package}/{name}", "rb", 0) as stream:  # noqa: PTH123 (twice as fast)
        return stream.read()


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
            verdict, tier = _verdict_and_tier(receipt, module)
            sources = self._index.sources_of(module, text_hash(receipt.data))
        except PortError as error:
            return refuse(f"its receipt is unreadable ({error.cause})")
        if verdict != "pass":
            return refuse("its controls failed")
        if not sources:
            return refuse(f"its receipt is not the one that {INDEX_NAME} records")
        for file in self._index.files_of(module):
            if not self._matches(file):
                return refuse(f"port/{file.path} changed after its controls ran")
        return Validation(module, True, tier, digest(sources))


def _verdict_and_tier(receipt: Snapshot, module: str) -> tuple[str, str]:
    # Not receipts.parse_receipt: importing its validator would add 0.1 s to every command.
    data = receipt.json()
    check_format(data, RECEIPT_FORMAT, f"{module}.json")
    match data:
        case {"verdict": str(verdict), "tier": str() | None as tier} if (
            data.get("module") == module
        ):
            return verdict, str(tier)
    raise FormatError(f"{module}.json is incomplete or was edited")


def _matches(package: Path, file: SourceFile) -> bool:
    try:
        data = read_source(package, file.path)
    except (OSError, ValueError):
        return False
    return text_hash(data) == file.text or code_hash(file.path, data) == file.code
