import hashlib
import json

import pytest

import port
from port.server import watch
from port.workspace.file_index import scan

REPORT = "runs/accepted-once/report.json"


def id_of(project, query):
    return port.artifact_lookup(project.workspace, query=query).result.artifact.id


def test_an_artifact_is_held_against_its_pin(project):
    sha256 = hashlib.sha256((project.root / REPORT).read_bytes()).hexdigest()
    name = id_of(project, "report")
    assert id_of(project, sha256[:10]) == name
    answer = port.artifact_lookup(project.workspace, name)
    assert (answer.status, answer.result.artifact.sha256) == ("pass", sha256)
    field = port.artifact_read_json(project.workspace, name, "/lanes/1")
    assert (field.status, field.result.value) == ("pass", "kick")

    project.write(REPORT, '{"verdict": "BETTER"}')
    assert port.artifact_lookup(project.workspace, name).result.artifact.state == "altered"
    assert port.artifact_read_json(project.workspace, name).status == "blocked"
    (project.root / REPORT).unlink()
    assert port.artifact_lookup(project.workspace, name).result.artifact.state == "missing"


def test_the_pass_in_an_old_report_is_not_passed_on(blocked):
    field = port.artifact_read_json(blocked.workspace, id_of(blocked, "report"), "/verdict")
    assert (field.result.value, field.status) == ("PASS", "not_checked")
    assert [finding.code for finding in field.findings] == ["other_candidate", "port_not_done"]


def test_a_large_value_comes_in_parts_that_join(project):
    data = {"a/b": ["x" * 5000, *range(999)], "none": None}
    project.write("reports/large.json", json.dumps(data))
    name = id_of(project, "large")

    def read(pointer):
        field = port.artifact_read_json(project.workspace, name, pointer).result
        values = [one.value if one.whole else read(one.pointer) for one in field.parts]
        return field.value if field.whole else "".join(values) if field.type == "string" else values

    assert read("") == list(data.values())
    assert port.artifact_read_json(project.workspace, name).status == "not_checked"  # no pin


def test_only_json_artifacts_are_read_and_only_by_id(project, tmp_path):
    for path in (tmp_path / "far.json", project.root / "settings.json"):
        path.write_text("{}")
    (project.root / "runs/link.json").symlink_to(tmp_path / "far.json")
    project.write(".hidden/secret.json", "{}")
    for query in ("settings", "link", "secret"):
        assert not port.artifact_lookup(project.workspace, query=query).result.matches
    project.write("runs/twice.json", '{"a": 1, "a": 2}')
    for name, pointer, cause in (
        (REPORT, "", "no artifact"),
        (id_of(project, "accepted-once/input"), "", "not a .json"),
        (id_of(project, "twice"), "", "duplicate key"),
        (id_of(project, "report"), "verdict", "not a JSON pointer"),
    ):
        with pytest.raises(port.PortError, match=cause):
            port.artifact_read_json(project.workspace, name, pointer)


@pytest.mark.parametrize("events", [True, False])
def test_every_kind_of_edit_changes_the_snapshot_id(tmp_path, monkeypatch, events):
    if not events:
        monkeypatch.setattr(watch, "_LOCAL", frozenset())
    file = tmp_path / "a/b/file"
    watching = watch.Watch(tmp_path)
    seen = [watching.index().snapshot]
    for edit in (
        lambda: file.parent.mkdir(parents=True) or file.write_text("1"),
        lambda: file.write_text("2"),  # at once, and of the same size
        lambda: (tmp_path / "a").rename(tmp_path / ".c"),
        lambda: (tmp_path / ".c/b/file").write_text("3"),
    ):
        edit()
        seen.append(watching.index().snapshot)
    assert len(set(seen)) == len(seen)
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/index").touch()
    assert watching.index().snapshot == seen[-1] == scan(tmp_path).snapshot


def test_a_quiet_workspace_is_not_listed_again(tmp_path):
    watching = watch.Watch(tmp_path)
    if not watching.notified:
        pytest.skip("this file system raises no events")
    assert watching.index() is watching.index()
