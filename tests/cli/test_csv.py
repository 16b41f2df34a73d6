import csv
import io
from pathlib import Path

SURVEY = ("survey", "nops", "--board", "raw", "--base", "0x1000", "--entry", "0x1000", "--csv")


def addresses(ran):
    return [int(row["address"], 16) for row in csv.DictReader(io.StringIO(ran.out))]


def test_a_list_comes_whole_or_in_pages_with_the_verdict_aside(cli):
    Path("nops").write_bytes(bytes.fromhex("4e71") * 149 + bytes.fromhex("4e75"))
    whole = cli(*SURVEY, "--list", "instructions")
    assert addresses(whole) == list(range(0x1000, 0x1000 + 300, 2))
    assert whole.status == 0 and whole.err.startswith("PASS for")
    first = cli(*SURVEY, "--list", "instructions", "--limit", 120)
    cursor = first.err.splitlines()[0].rpartition("--cursor ")[2]
    rest = cli(*SURVEY, "--list", "instructions", "--cursor", cursor)
    assert (len(addresses(first)), addresses(first) + addresses(rest)) == (120, addresses(whole))
    assert cli(*SURVEY, "--list", "findings").out == "code,severity,place,message,next,sites\n"


def test_it_needs_a_list_and_excludes_json(cli):
    assert "Name it with --list: " in cli(*SURVEY).err
    assert "not allowed with" in cli(*SURVEY, "--list", "instructions", "--json").err
