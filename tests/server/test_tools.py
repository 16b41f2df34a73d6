import base64
import io
import json
import shutil

import anyio
import jsonschema
import pytest
from PIL import Image

from port_controls import samples
from port_controls.checks.gate import TOOLS

SURVEY = "port_codeblock_survey"


def validate(answer, tool):
    jsonschema.Draft202012Validator(tool["outputSchema"]).validate(answer)


def test_tools_are_read_only_small_and_state_their_tier(either_era):
    tools = either_era.tools()
    assert set(tools) == TOOLS
    for name, tool in tools.items():
        assert tool["annotations"]["readOnlyHint"] is True
        assert tool["outputSchema"]["type"] == "object"
        jsonschema.Draft202012Validator.check_schema(tool["inputSchema"])
        assert tool["description"].endswith("tier passed: sample.") == (name != "server_manifest")
    seen_by_a_model = [(t["name"], t["description"], t["inputSchema"]) for t in tools.values()]
    assert len(json.dumps(seen_by_a_model)) < 24_000


def test_row_30_a_long_list_comes_in_small_pages_that_join(server):
    summary = server.call(SURVEY, rom="nops")
    assert summary["result"]["lists"]["instructions"] == 100_001
    assert len(server.last_line) < 8000
    page = server.call(SURVEY, rom="nops", list="instructions")["result"]
    assert len(server.last_line) < 8000
    assert page["page"]["total"] == 100_001
    addresses = [item["address"] for item in page["items"]]
    while cursor := page["page"]["next_cursor"]:
        page = server.call(SURVEY, rom="nops", list="instructions", cursor=cursor, limit=5000)
        page = page["result"]
        addresses += [item["address"] for item in page["items"]]
    assert addresses == [f"0x{0x1000 + 2 * n:06x}" for n in range(100_001)]


def test_a_cursor_is_good_for_its_own_list_only(server):
    page = server.call(SURVEY, rom="small", list="instructions", limit=1)["result"]["page"]
    error = server.error(SURVEY, rom="nops", list="instructions", cursor=page["next_cursor"])
    assert "cursor" in error["message"]


def test_row_31_every_spelling_of_an_address_means_one_place(server):
    answers = [
        server.call("port_rebase_plan", rom="small", ranges=["0x1008:0x100c"], to=[to])
        for to in ("0x1000", "$1000", 4096, "start")
    ]
    assert all(answer == answers[0] for answer in answers)
    assert "0x001000" in json.dumps(answers[0]["result"])


@pytest.mark.parametrize("to", ["1000", -1, True, 4096.0, None, "nowhere"])
def test_row_31_an_ambiguous_address_is_an_error(server, to):
    error = server.error("port_rebase_plan", rom="small", ranges=["0x1008:0x100c"], to=[to])
    assert error["code"] == "bad_argument"


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"rom": "absent"},
        {"rom": "small.raw"},
        {"rom": "../root/small"},
        {"rom": "small", "colour": "red"},
        {"rom": "small", "list": "colours"},
        {"rom": "small", "list": "instructions", "limit": 0},
        {"rom": "small", "list": "instructions", "limit": "5"},
        {"rom": "x" * 500_000},
    ],
    ids=lambda arguments: str(arguments)[:60],
)
def test_bad_arguments_give_a_typed_bounded_error(server, arguments):
    error = server.error(SURVEY, **arguments)
    assert error["code"] == "bad_argument"
    assert error["remedy"]
    assert len(server.last_line) < 2000


def test_the_sdk_client_accepts_the_answers(kernel, root):
    """It holds each answer to the tool's output schema. tests/client has both eras."""
    import mcp  # late: it takes a second, and every worker collects this file

    program, *arguments = kernel.command("serve", "--root", root)

    async def session():
        parameters = mcp.StdioServerParameters(command=program, args=arguments, env=kernel.env)
        async with mcp.Client(parameters, mode="auto") as client:
            assert {tool.name for tool in (await client.list_tools()).tools} == TOOLS
            manifest = await client.call_tool("server_manifest", {})
            assert manifest.structured_content["result"]["withheld"] == []
            games = await client.call_tool("port_games", {})
            assert [s["id"] for s in games.structured_content["result"]["sets"]] == [
                "small",
                "nops",
            ]
            survey = await client.call_tool(SURVEY, {"rom": "small", "list": "references"})
            assert survey.structured_content["result"]["items"][0]["to"] == "0x001008"
            assert (await client.call_tool(SURVEY, {"rom": "absent"})).is_error

    anyio.run(session)


def test_every_tool_answers_about_the_sample_games_within_8_kb(server, sample_zip):
    for sample in samples.SAMPLES:
        shutil.copytree(sample_zip(sample).parent, server.home / "roms" / sample.name)
    questions = {
        "port_games": ({"rom": "mvsc"}, "files"),
        "port_codeblock_survey": ({"rom": "mvsc"}, "references"),
        "port_capacity": ({"rom": "mvsc", "blocks": [4096, "0x100"]}, "tile_regions"),
        "port_rebase_plan": ({"rom": "mvsc", "ranges": ["$400:$900"], "to": ["$f0000"]}, "sites"),
        "port_directory_rows": ({"rom": "mvsc", "fighter": 8}, "rows"),
        "port_idtables": ({"old": "mvsc", "new": "mvsc"}, "rows"),
        "port_engine_match": ({"donor": "xmvsf", "host": "mvsc", "fields": [32]}, "functions"),
        "port_merge_classify": ({"original": "mvsc", "hacks": ["mvsc", "xmvsf"]}, "pairs"),
        "port_footprint": ({"rom": "xmvsf", "fighter": "Vesper"}, "routines"),
        "port_layouts": ({"rom": "xmvsf", "fighter": "Vesper"}, "proofs"),
        "port_tiles": ({"rom": "xmvsf", "fighter": "Basalt", "host": "mvsc"}, "sprites"),
    }
    tools = server.tools()
    for name, (arguments, listed) in questions.items():
        for paging in ({}, {"list": listed}):
            answer = server.call(name, **arguments, **paging)
            assert len(server.last_line) < 8000, name
            validate(answer, tools[name])
            assert answer["meta"]["controls"][0]["validated"]
        assert answer["result"]["items"]
    for arguments, key in (({"donor": "xmvsf"}, "tables"), ({"id": 8}, "at_least")):
        answer = server.call("port_idtables", rom="mvsc", **arguments)
        assert len(server.last_line) < 8000
        validate(answer, tools["port_idtables"])
        assert answer["result"][key]
    for name, arguments in (("port_tiles", {"fighter": "Basalt"}), ("port_capacity", {})):
        asked = {"rom": "xmvsf", "picture": True, **arguments}
        _, image, caption = server.ask("tools/call", name=name, arguments=asked)["result"][
            "content"
        ]
        drawn = Image.open(io.BytesIO(base64.b64decode(image["data"])))
        assert (drawn.format, image["mimeType"]) == ("PNG", "image/png")
        assert len(drawn.getcolors()) > 1 and "picture" in caption["text"]
    assert "graphics" in server.error("port_tiles", count=5, picture=True)["message"]
