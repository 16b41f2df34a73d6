import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from port.core.ranges import total
from port_controls.control import Unavailable
from port_controls.inputs import airstriker, aros, compiled
from port_controls.inputs.cache import FOLDER_VARIABLE, cached
from port_controls.inputs.elf import RAM_START

PINNED = hashlib.sha256(b"right").hexdigest()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    return tmp_path


def test_a_download_with_another_hash_is_not_kept(folder):
    with pytest.raises(Unavailable, match=PINNED):
        cached("rom", lambda _: b"wrong", PINNED)
    assert not (folder / "rom").exists()


def test_a_damaged_file_is_fetched_again_and_only_once(folder):
    (folder / "rom").write_bytes(b"rigt")
    downloads = []

    def fetch(_):
        return cached("rom", lambda scratch: downloads.append(scratch) or b"right", PINNED)

    with ThreadPoolExecutor(8) as pool:
        assert {path.read_bytes() for path in pool.map(fetch, range(8))} == {b"right"}
    assert len(downloads) == 1


@pytest.mark.toolchain
@pytest.mark.parametrize("name", compiled.NAMES)
def test_the_truth_of_a_compiled_program_is_complete(name):
    low, high = compiled.link(name, compiled.LOW), compiled.link(name, compiled.HIGH)
    truth, moved = low.truth, bytearray(low.data)
    for relocation in truth.relocations:
        if relocation.target < RAM_START:
            at = relocation.site - low.base
            moved[at : at + 4] = (relocation.target + high.base - low.base).to_bytes(4)
    assert moved == high.data
    assert total(truth.owned) + total(truth.padding) == len(low.data)
    starts = set(truth.instructions)
    assert {function.address for function in truth.functions} < starts
    assert {target for table in truth.jump_tables for target in table.targets} < starts
    assert {low.data[table.jump - low.base :][:2] for table in truth.jump_tables} == {b"\x4e\xfb"}


def test_the_stored_traces_agree_with_each_other():
    executed, data = airstriker.executed(), airstriker.read_as_data()
    assert int.from_bytes(airstriker.rom().data[4:8]) in executed
    assert np.isin(np.union1d(executed, data), airstriker.bytes_read()).all()
    assert aros.ENTRY in aros.executed(aros.main())
    assert not (np.concatenate([executed, aros.executed(aros.extension())]) & 1).any()
