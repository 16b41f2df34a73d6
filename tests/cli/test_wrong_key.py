"""A key that does not fit its program stops every answer, and is named once."""

import pytest

import port
from port.boards.cps2.key import encode_key
from port.build.sets import write_zip
from port_controls import samples

KEYS = {"another set's": encode_key(samples.DONOR.key), "dead": b"\xff" * 20}


@pytest.fixture(scope="module", params=KEYS)
def wrong(request, tmp_path_factory):
    files = dict(samples.files(samples.HOST)) | {"mvsc.key": KEYS[request.param]}
    path = tmp_path_factory.mktemp("wrong") / "mvsc.zip"
    write_zip(path, {name: data for name, data in files.items() if not name.endswith("m")})
    return path


@pytest.mark.parametrize(
    "words",
    ["identify", "capacity", "survey", "rows --fighter 2", "dump --view opcode --out op.bin"],
)
def test_every_answer_is_blocked_once(cli, wrong, words):
    command, *options = words.split()
    answer = cli(command, wrong, *options, "--json").json
    places = [f["place"] for f in answer["findings"] if f["code"] == "wrong_key"]
    assert (answer["status"], places) == ("blocked", ["mvsc.zip"])


def test_identify_and_init_say_so(cli, wrong):
    assert port.identify(port.load(wrong)).result.key == "wrong"
    assert [f["code"] for f in cli("init", wrong, "--json").json["findings"]] == ["wrong_key"]


def test_the_right_key_is_not_doubted(sample_zip):
    answer = port.identify(port.load(sample_zip(samples.HOST)))
    assert (answer.status, answer.result.key) == ("pass", "live")
