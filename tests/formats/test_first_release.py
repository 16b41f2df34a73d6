"""A workspace in which 0.1.0 built and claimed goes on working, and loses nothing."""

import pytest

import port
from port.core.read import read_inside
from port.workspace.allocations import parse_ledger, read_ledger
from port.workspace.build_receipts import parse_build_receipt


@pytest.fixture
def workspace(root):
    return port.open_workspace(root / "release-0.1.0")


def held(ledger):
    return {(one.owner, one.start, one.by_hand) for one in ledger.claims}


CLAIMS = {("plain", 0x1004, False), ("stepped", 0x1020, False), ("rogue", 0x1026, True)}


def test_claims_by_hand_are_told_from_those_of_builds_and_steps(workspace, root):
    assert held(read_ledger(workspace.root, "host")) == CLAIMS
    assert held(parse_ledger(read_inside(root, "ledger-2.toml"))) == CLAIMS
    (workspace.root / "builds/rogue.toml").write_text('format = 1\nhost = "host"\n')
    assert port.build_set(workspace, "rogue").result.written
    assert held(read_ledger(workspace.root, "host")) == CLAIMS


def test_a_build_that_can_be_planned_again_is_current_and_may_be_replaced(workspace):
    assert port.port_brief(workspace, "plain").result.build_state == "current"
    config = workspace.root / "builds/plain.toml"
    config.write_text(config.read_text().replace("0001", "0002"))
    assert port.build_set(workspace, "plain").result.written
    assert (workspace.root / "built/plain.bin").read_bytes()[4:6] == b"\0\2"


def test_a_step_that_was_never_pinned_is_stale_and_is_not_dropped(workspace):
    assert port.port_brief(workspace, "stepped").result.build_state == "stale"
    assert not port.build_set(workspace, "stepped").result.written
    assert b"BY ME!" in (workspace.root / "built/stepped.bin").read_bytes()


def test_a_receipt_of_format_2(root):
    receipt = parse_build_receipt(read_inside(root, "build-receipt-2.json"))
    assert (receipt.steps, list(receipt.step_files)) == (("credit",), ["make.py"])
    assert len(receipt.kernel) == len(receipt.sets["host"].facts) == 64
