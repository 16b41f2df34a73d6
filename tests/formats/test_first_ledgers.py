"""In a ledger of format 1, only a receipt makes a claim a build's."""

import json

import pytest

import port
from port.workspace.allocations import read_ledger


@pytest.mark.parametrize("owner", ["storm", "plain", "stepped"])
@pytest.mark.parametrize("purpose", ["sheets.portrait", "notes"])
def test_a_claim_by_hand_stays_whatever_its_owner_and_purpose(root, owner, purpose):
    root /= "release-0.1.0"
    line = f'{{space="program", start=0x1040, end=0x1044, owner="{owner}", purpose="{purpose}"}},'
    path = root / "ledgers/host.toml"
    path.write_text(path.read_text().replace("claims = [", f"claims = [\n{line}"))
    (root / "builds/storm.toml").write_text('format = 1\nhost = "host"\nout = "storm.bin"\n')
    assert port.build_set(port.open_workspace(root), "storm").result.written
    by_hand = {claim.start: claim.by_hand for claim in read_ledger(root, "host").claims}
    assert by_hand == {0x1004: False, 0x1020: False, 0x1026: True, 0x1040: True}


@pytest.mark.parametrize("change", [{"ledger": "other"}, {"claims_sha256": "0" * 64}])
def test_a_receipt_of_other_claims_shows_nothing(root, change):
    path = root / "release-0.1.0/receipts/builds/plain.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    claims = read_ledger(root / "release-0.1.0", "host").claims
    assert [claim.by_hand for claim in claims if claim.owner == "plain"] == [True]


def test_without_its_receipt_a_config_still_owns_the_claims_of_its_entries(root):
    root /= "release-0.1.0"
    (root / "receipts/builds/plain.json").unlink()
    assert port.build_set(port.open_workspace(root), "plain", force=True).result.written
