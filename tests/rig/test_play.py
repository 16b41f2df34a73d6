"""A played run in real MAME under Xvfb, and what its recording is good for."""

import json
import struct

import pytest

pytestmark = pytest.mark.mame


def test_a_played_run_keeps_its_video_and_recording_and_earns_nothing(cli, workspace, desktop):
    cli("rig", "play", "out/mvsc", "--seconds", 2, "--video")
    (path,) = (workspace / "receipts/runs").iterdir()
    receipt = json.loads(path.read_text())
    assert receipt["evidence_class"] == "diagnostic_play"
    saw = ("--lane", "select", "--accept", "--by", "test fixture", "--saw", "Nothing.")
    refusal = cli("acceptance", "review", "first", "--run", path.stem, *saw)["error"]
    assert "diagnostic" in refusal["message"]

    run = workspace / "runs" / path.stem
    (video,) = run.glob("*.avi")
    with video.open("rb") as file:
        head = file.read(72)
    assert (head[:4], head[8:12], head[24:28]) == (b"RIFF", b"AVI ", b"avih")
    frames, width, height = struct.unpack_from("<I12xII", head, 48)  # AVIMAINHEADER
    assert (width, height) == (384, 224)
    assert 118 <= frames <= 122  # two seconds at 59.637 Hz
    assert "video" in {pin["role"] for pin in receipt["artifacts"]}
    video.unlink()  # 30 MB

    same = cli("rig", "diff", "out/mvsc", "out/mvsc", "--replay", run / "input.inp", "--out", "d")
    assert same["status"] == "pass"
    assert same["result"]["frames"] in (120, 121)
    assert (same["result"]["memory_frame"], same["result"]["picture_frame"]) == (None, None)
