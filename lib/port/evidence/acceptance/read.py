"""Read one contract, run receipt or review ledger, or raise an error that names its fault."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Literal

from port.core.codec import structure
from port.core.errors import ArgumentError, FileError, FormatError, PortError
from port.core.read import Snapshot
from port.core.words import some
from port.evidence.acceptance import model
from port.evidence.acceptance.model import Contract, Pin, Review, RunReceipt, SealedRun
from port.workspace.files import Files
from port.workspace.names import BUILDS, ID_RULE, check_id, is_id, spelled
from port.workspace.port_toml import Workspace
from port.workspace.sealed import Journal, parse_journal, parse_sealed

PinState = Literal["intact", "missing", "altered"]


def port_ids(workspace: Workspace, files: Files) -> list[str]:
    """Whatever has an entry under [ports], a build config, a contract or a ledger."""
    folders = ((BUILDS, ".toml"), (model.CONTRACTS, ".toml"), (model.LEDGERS, ".jsonl"))
    named = (stem for folder, ending in folders for stem in files.stems(folder, ending))
    return sorted(filter(is_id, {*workspace.ports, *named}))


def check_port(workspace: Workspace, files: Files, port: str) -> str:
    """Returns the id as the workspace spells it."""
    known = port_ids(workspace, files)
    if port not in known and (port := spelled(port, known, "port")) not in known:
        remedy = f"Try {some(known, 12)}." if known else "Add [ports.ID] or builds/ID.toml."
        raise ArgumentError(f"no port or build has the id {port[:80]!r}", remedy)
    return port


def read_contract(files: Files, port: str) -> Contract:
    path = model.contract_path(check_id(port))
    if not files.exists(path):
        raise FileError(
            f"{port} has no contract", f"`portkernel acceptance draft {port}` makes one."
        )
    return files.parsed(path, parse_contract)


def parse_contract(file: Snapshot) -> Contract:
    data = file.toml(paths=("candidate",))
    contract = structure(data, Contract, file.name, newest=model.CONTRACT_FORMAT)
    if faults := list(_contract_faults(contract)):
        raise FormatError(f"{file.name}: {'; '.join(faults)}")
    return contract


def _contract_faults(contract: Contract) -> Iterator[str]:
    if not contract.lanes:
        yield "lanes: there are none, so nothing would have to be seen"
    if contract.candidate is not None and (not contract.candidate or "\0" in contract.candidate):
        yield "candidate: is not a set's id or a path"
    for name, count in Counter(lane.id.lower() for lane in contract.lanes).items():
        if count > 1:
            yield f"lanes: {count} have the id {name[:80]!r}"
    for number, lane in enumerate(contract.lanes):
        if not is_id(lane.id):
            yield f"lanes[{number}].id: use {ID_RULE}"
        if not lane.expect.strip():
            yield f"lanes[{number}].expect: say what must be seen"
        if not lane.evidence:
            yield f"lanes[{number}].evidence: allows no class, so it could never close"


def read_run(files: Files, run: str) -> SealedRun:
    path = model.receipt_path(check_id(run))
    if not files.exists(path):
        raise FileError(f"the run {run} has no receipt", f"Look in {model.RUN_RECEIPTS}/.")
    return files.parsed(path, _parse_run)


def read_runs(files: Files) -> dict[str, SealedRun | PortError]:
    """Every receipt by its id, or what is wrong with it."""
    found: dict[str, SealedRun | PortError] = {}
    for name in files.stems(model.RUN_RECEIPTS, ".json"):
        try:
            found[name] = read_run(files, name)
        except PortError as error:
            found[name] = error
    return found


def _parse_run(file: Snapshot) -> SealedRun:
    receipt, seal = parse_sealed(file, model.RUN_FORMAT, RunReceipt, file.name)
    if receipt.id != PurePosixPath(file.name).stem:
        raise FormatError(
            f"{file.name} is the receipt of {receipt.id[:80]}, renamed", "Give it its name back."
        )
    return SealedRun(receipt, seal)


def read_ledger(files: Files, port: str) -> Journal[Review]:
    path = model.ledger_path(check_id(port))
    return files.parsed(path, parse_ledger) if files.exists(path) else Journal()


def parse_ledger(file: Snapshot) -> Journal[Review]:
    ledger = parse_journal(file, model.LEDGER_FORMAT, lambda data: structure(data, Review, "it"))
    port, known = PurePosixPath(file.name).stem, {e.id: e.record for e in ledger.entries}
    return ledger.checked(lambda review: _review_faults(review, port, known))


def _review_faults(review: Review, port: str, known: Mapping[str, Review]) -> Iterator[str]:
    if review.port != port:
        yield f"it is a review of {review.port[:80]}"
    if not (review.reviewer.strip() and review.saw.strip()):
        yield "it does not say who saw what"
    for name in review.supersedes:
        if name not in known or known[name].lane != review.lane:
            yield f"it supersedes {name[:20]}, which is no review of that lane"


def pin_of(files: Files, role: str, path: str) -> Pin:
    return Pin(role, path, files.sha256(path), (files.root / path).stat().st_size)


def pin_state(files: Files, pin: Pin) -> PinState:
    """A link, a folder and a path that leads outside the root all count as missing."""
    try:
        return "intact" if files.sha256(pin.path) == pin.sha256 else "altered"
    except (PortError, OSError, ValueError):
        return "missing"
