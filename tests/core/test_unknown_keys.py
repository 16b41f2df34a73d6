import pytest

from port.core.codec import structure
from port.core.errors import FormatError
from port.evidence.acceptance.model import Contract
from port.plan.config.build import BuildConfig
from port.workspace.port_toml import SetEntry


@pytest.mark.parametrize(
    ("kind", "slip"), [(BuildConfig, "hots"), (Contract, "mision"), (SetEntry, "pth")]
)
def test_only_a_key_with_no_close_spelling_may_be_from_a_later_version(kind, slip):
    for key, later in ((slip, False), ("zzyzx", True)):
        with pytest.raises(FormatError) as raised:
            structure({key: 1}, kind, "a.toml")
        assert ("later version" in str(raised.value)) == later
        assert ("perhaps for" in str(raised.value)) != later


@pytest.mark.parametrize(
    ("key", "said"),
    [("ledger", "top of the file"), ("host_id", "for 'id'"), ("host_bnak", "for 'host_bank'")],
)
def test_a_key_in_the_wrong_place_is_told_from_a_misspelt_one(key, said):
    with pytest.raises(FormatError, match=said):
        structure({"fighters": {"new": {key: 1}}}, BuildConfig, "a.toml")
