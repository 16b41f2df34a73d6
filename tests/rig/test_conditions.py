"""Each condition of an evidence run fails by itself, on observations that are made up."""

import hashlib
import zlib

import attrs
import pytest

from port.core.errors import FormatError, RomError
from port.core.read import Snapshot
from port.rig import conditions, mame, staged_files
from port.rig.emulator import ListedFile, System
from port.rig.inp import parse_input
from port.rig.observe import Observer, ProcessSample
from port.rig.session import Ended, Session

BINARY = (1, 2, 3)
PRESSES = [0, 0, 1, 1, 0, 0]


@pytest.fixture
def unmet(tmp_path, recording):
    def judge(*, look=None, clock=lambda t: t, files=None, found=(), mode=0o700, status=0):
        session = Session(tmp_path, "mvsc", {"rom": b"1"}, b"keys", recording(PRESSES))
        left = {"inp/input.inp": recording(PRESSES), "mame.log": b"Audio: Driver is alsa\n"}
        mame.stage(tmp_path, session.files | left | (files or {}))
        tmp_path.chmod(mode)
        looks = [
            ProcessSample(n, "640x480", 50 * n, BINARY, session.arguments, str(tmp_path), False)
            for n in range(1, 5)
        ]
        looks[2] = attrs.evolve(looks[2], **look or {})
        ticks = [(n / 2, clock(n / 2)) for n in range(200)]
        observer = Observer(0, tmp_path, ticks, looks)
        ended = Ended(tmp_path, frozenset([*session.files, *found]), status, observer)
        faults = conditions.faults(session, ended, BINARY, conditions.observed(session, ended))
        return {fault.condition for fault in faults}

    return judge


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ({}, ""),
        ({"status": -11}, "clean_exit"),
        ({"look": {"window": None}}, "window"),
        ({"look": {"audio_wakeups": 100}}, "sound"),
        ({"files": {"mame.log": b"Audio: Driver is dummy\n"}}, "sound"),
        ({"look": {"binary": (1, 2, 4)}}, "pinned_mame"),
        ({"look": {"traced": True}}, "no_memory_write"),
        ({"look": {"arguments": ("mvsc", "-cheat")}}, "no_script no_memory_write"),
        ({"clock": lambda t: 1.1 * t}, "throttled"),
        ({"clock": lambda t: 0.8 * t}, "throttled"),
        ({"clock": lambda t: t + (2 if t > 50 else 0)}, "throttled"),  # 102% over all
        ({"mode": 0o755}, "private_staging"),
        ({"files": {"roms/mvsc/rom": b"2"}}, "private_staging"),
        ({"files": {"ctrlr/rig.cfg": b"other keys"}}, "clean_config"),
        ({"found": ["nvram/mvsc/eeprom"]}, "private_staging clean_config clean_nvram"),
        ({"look": {"folder": "/"}}, "private_staging clean_config clean_nvram"),
        ({"files": {"inp/input.inp": b""}}, "recorded_input"),
    ],
)
def test_one_thing_wrong(unmet, change, wanted):
    assert unmet(**change) == set(wanted.split())


@pytest.mark.parametrize("states", [PRESSES[:-1], [0] * 6])
def test_a_replay_must_deliver_the_whole_recording(unmet, recording, states):
    assert unmet(files={"inp/input.inp": recording(states)}) == {"recorded_input"}


def test_a_recording_is_read_or_refused(recording):
    def read(data):
        return parse_input(Snapshot("a.inp", data), "mvsc")

    assert (read(recording(PRESSES)).frames, read(recording(PRESSES)).changes) == (5, 2)
    for data, why in (
        (b"MAME", "not a MAME input"),
        (recording(PRESSES)[:-6], "cut short"),
        (recording(PRESSES)[:64] + b"garbage", "damaged"),
        (recording(PRESSES, "xmvsf"), "recorded on xmvsf"),
        (recording(PRESSES, frames=[0, 1, 2, 900, 901, 902]), "unbroken"),  # a state was loaded
    ):
        with pytest.raises(FormatError, match=why):
            read(data)


def test_a_candidate_must_be_what_mame_would_load(tmp_path):
    def listed(data):
        return ListedFile(len(data), f"{zlib.crc32(data):08x}", hashlib.sha1(data).hexdigest())

    system = System("mvsc", "0.251", {"a.03": listed(b"old")}, listed(b"dsp"))
    staged_files.check_loadable(tmp_path, {"a.03": b"new", "dl-1425.bin": b""}, system)
    for files, why in (
        ({}, "lacks a.03"),
        ({"a.03": b"longer"}, "another size"),
        ({"a.03": b"new", "a.11": b"more"}, "no place"),
        ({"a.03": b"new", "a.bak": b"old"}, "in place of the patched file"),
    ):
        with pytest.raises(RomError, match=why):
            staged_files.check_loadable(tmp_path, files, system)
    assert staged_files.is_known(b"dsp", system)
    assert not staged_files.is_known(b"\0\0\0", system)


def test_the_qsound_image_is_found_beside_the_candidate(tmp_path):
    mame.stage(tmp_path, {"qsound_hle/dl-1425.bin": b"dsp"})
    assert staged_files.qsound_image(None, tmp_path / "mvsc.zip", {}) == b"dsp"
