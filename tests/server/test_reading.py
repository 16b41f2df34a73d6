"""`port_read`, and advice in the words of a tool's caller."""

import jsonschema
import pytest

from port.server.advice import reworded


def test_a_listing_comes_unasked_and_fits(server):
    first = server.call("port_read", rom="small", at="start")
    assert len(server.last_line) < 8000
    jsonschema.validate(first, server.tools()["port_read"]["outputSchema"])
    assert first["result"]["items"][0]["text"] == "jsr sub_001008.l"
    page = first["result"]["page"]
    second = server.call("port_read", rom="small", at="start", cursor=page["next_cursor"])
    assert second["result"]["page"]["start"] == len(first["result"]["items"])
    callers = server.call("port_read", rom="small", at="sub_001008", references=True)
    assert [item["within"] for item in callers["result"]["items"]] == ["start"]


def test_advice_names_arguments(server):
    assert server.error("port_read", rom="small")["remedy"] == "Give `at`, `range` or `find`."
    inside = server.call("port_read", rom="small", at="0x1002", count=1)["findings"][0]
    assert inside["next"].startswith("`type` code")


@pytest.mark.parametrize(
    ("advice", "expected"),
    [
        ("See --list unmapped, and --map A=B.", "See `list` unmapped, and `maps` A=B."),
        ("survey --why ADDRESS shows it.", "port_codeblock_survey with `why` ADDRESS shows it."),
        ("Give an --entry.", "Give the set's port.toml key `hints.entries`."),
        ("The operator can allow it with --roms.", "The operator can allow it with --roms."),
    ],
)
def test_rewording(advice, expected):
    assert reworded(advice, "port_rebase_plan") == expected


@pytest.mark.parametrize(
    ("flag", "argument"), [("--only", "only"), ("--id-offset", "id_offset"), ("--new", "new")]
)
def test_a_tool_of_several_operations_knows_the_flags_of_each(flag, argument):
    assert reworded(f"Give {flag}.", "port_idtables") == f"Give `{argument}`."
