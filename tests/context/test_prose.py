import json
import os

import pytest

import port
from port.ops.context.roles import ROLES
from port.ops.context.text import clip, slices, terms


def topics(project):
    return {line.title: line for line in port.topic_list(project.workspace).result.topics}


@pytest.mark.parametrize("query", ["nearly done", "ready to ship", "throw freeze", "vesper lanes"])
def test_a_blocker_outranks_the_old_note_that_matches_better(blocked, query):
    answer = port.context_search(blocked.workspace, query)
    hits = answer.result.hits[:]
    assert (answer.status, hits[0].kind, hits[0].standing) == ("blocked", "blocker", "current")
    notes = [hit for hit in hits if hit.kind == "note"]
    assert notes and notes == hits[-len(notes) :]
    assert all(note.standing == "stale" and note.why for note in notes)


def test_a_search_finds_the_passage_and_any_spelling_of_an_address(project):
    filler = "Nothing of note here. " * 200
    project.write("notes/palettes.md", f"# Palettes\n{filler}\n## Fade\nThe loop is at $00AB12.\n")
    (hit,) = port.context_search(project.workspace, "0xab12").result.hits
    assert (hit.standing, hit.text) == ("unverified", "## Fade The loop is at $00AB12.")
    (fact,) = port.context_search(project.workspace, "throw", kind="fact").result.hits
    assert "row 2" in fact.text
    with pytest.raises(port.PortError, match="no word"):
        port.context_search(project.workspace, "what is it?")


def test_a_note_is_stale_once_the_records_overtake_it(project):
    assert not [line for line in topics(project).values() if line.standing == "stale"]
    project.write("notes/a.md", "# Honest\nVesper will ship once all lanes pass. It is not done.")
    project.write("notes/b.md", "# Undated\nVesper's cape flickers.")
    os.utime(project.root / "notes/b.md", (1e9, 1e9))
    project.move_on()
    found = topics(project)
    assert found["Honest"].standing == "unverified"
    assert "2001-09-09" in found["Undated"].why
    assert "nearly done" in found["Status"].why
    assert project.old[:8] in found["Throws"].why
    assert port.topic_brief(project.workspace, found["Status"].id).status == "blocked"


def test_a_topic_is_never_a_pass_and_its_passages_are_the_whole_note(project):
    text = "intro\n# One\n```\n# code\n```\n" + "é word " * 900 + "\n## Two\nlast\n"
    project.write("notes/long.md", text)
    name = topics(project)["One"].id
    answer = port.topic_brief(project.workspace, name)
    passages = answer.result.passages
    assert (answer.status, "".join(one.text for one in passages)) == ("not_checked", text)
    assert {one.heading for one in passages} == {"", "One", "Two"}
    (last,) = port.topic_brief(project.workspace, name, query="last").result.passages
    assert last.line == 7
    with pytest.raises(port.PortError, match="no topic"):
        port.topic_brief(project.workspace, "notes/long.md")


def test_links_roms_and_hidden_files_are_not_notes(project, tmp_path):
    before = topics(project).keys()
    (tmp_path / "outside.md").write_text("# Outside\n")
    (project.root / "notes/link.md").symlink_to(tmp_path / "outside.md")
    (project.root / "roms/game.md").write_bytes(bytes(64))
    project.write(".private/note.md", "# Hidden\n")
    assert topics(project).keys() == before
    assert "notes/link.md" in port.topic_list(project.workspace).coverage.not_examined[-1].what


@pytest.mark.parametrize("role", ROLES)
def test_a_packet_names_the_blockers_and_no_authority(blocked, role):
    answer = port.handoff_packet(blocked.workspace, role, port="vesper")
    packet = answer.result
    assert (answer.status, packet.ports[0].blockers) == ("blocked", len(blocked.planted))
    assert "no authority" in packet.authority
    first = {
        "parity_analysis": "it froze",
        "artifact_audit": "builds/vesper.toml is altered",
    }.get(role, "Status")
    assert first in packet.context[0].text


@pytest.mark.parametrize("text", ["", "a" * 50, "\U0001f600" * 50, 'é"\n ' * 50])
def test_text_is_cut_by_its_size_in_json(text):
    assert "".join(slices(text, 30)) == text
    assert all(len(json.dumps(piece)) <= 32 for piece in (clip(text, 30), *slices(text, 30)))


def test_forms_of_a_word_are_one_term():
    assert len(set(terms("block blocks blocked Blocker blockers blocking"))) == 1
    assert len(set(terms("pass passes passed"))) == len(set(terms("lane lanes"))) == 1
