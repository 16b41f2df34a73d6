"""Writers that meet, die or run out of room."""

import errno
import multiprocessing
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from port.core.errors import ArgumentError, FileError
from port.core.json import follow
from port.store.lock import locked

forking = pytest.mark.skipif(not hasattr(os, "fork"), reason="a fresh interpreter is too slow")


def in_processes(*jobs):
    children = [multiprocessing.get_context("fork").Process(target=job) for job in jobs]
    for child in children:
        child.start()
    for child in children:
        child.join()
    return [child.exitcode for child in children]


@forking
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_writers_at_once_lose_nothing_and_a_dead_one_blocks_nobody(project):
    project.run("good", ["walk"])

    def review():
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda _: project.review("good", "walk"), range(3)))

    def die():
        with locked(project.ledger):
            os._exit(9)

    assert in_processes(die, review, review, review) == [9, 0, 0, 0]
    one = project.judge().result
    assert (one.structure, len(one.evidence)) == ("PASS", 9)


def test_waiting_too_long_is_a_clear_error(tmp_path):
    path = tmp_path / "ledger.toml"

    def second():
        with locked(path, timeout=0.01):
            pass

    with locked(path), ThreadPoolExecutor(1) as pool, pytest.raises(FileError, match="locked for"):
        pool.submit(second).result()


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_sees_no_lock(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    with locked(tmp_path / "ledgers" / "host.toml"):
        assert subprocess.check_output(["git", "-C", tmp_path, "status", "--porcelain"]) == b""


def test_a_full_disk_leaves_the_ledger_as_it_was(accepted, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = accepted.ledger.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FileError, match="No space"):
        accepted.review("good", "walk", accept=False)
    assert (accepted.ledger.read_bytes(), accepted.judge().status) == (before, "pass")


def test_json_pointers_follow_rfc_6901():
    data = {"foo": ["bar", "baz"], "": 0, "a/b": 1, "m~n": 8, "~1": 9}
    found = [follow(data, pointer) for pointer in ("", "/foo/1", "/", "/a~1b", "/m~0n", "/~01")]
    assert found == [data, "baz", 0, 1, 8, 9]
    for pointer in ("foo", "/foo/01", "/foo/-", "/foo/2", "/foo/0/0", "/m~n"):
        with pytest.raises(ArgumentError):
            follow(data, pointer)
