"""Builds that are killed, run out of space, or run at once. Each is a process of its own."""

import errno
import itertools
import os
import resource
import signal
import sys
import traceback

import attrs
import pytest

import port
from port.workspace.allocations import read_ledger
from port.workspace.build_receipts import read_build_receipt, stale_outputs
from port.workspace.files import Files

LEDGER, RECEIPT = "ledgers/host.toml", "receipts/builds/hack.json"
REFUSED = 2


def start(work):
    if pid := os.fork():
        return pid
    try:
        os._exit(int(work().status != "pass"))
    except port.PortError:
        os._exit(REFUSED)
    except BaseException:
        traceback.print_exc()
        os._exit(70)


def ended(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def at_write(number, act, events=("open", "os.link", "os.rename")):
    """Act just before this process creates or renames its nth file."""
    count = itertools.count()

    def hook(event, arguments):
        staged = event in events and any(".staged" in str(given) for given in arguments[:2])
        if staged and (event != "open" or arguments[2] & os.O_CREAT) and next(count) == number:
            act()

    sys.addaudithook(hook)


@pytest.fixture
def rebuilt(project):
    """Yields the exit status and the files after each disturbed rebuild, until one succeeds."""
    host = project.workspace.rom("host")
    workspace = attrs.evolve(project.workspace, loader=lambda _: host)

    def build(address):
        return port.build_set(workspace, "hack", steps=[project.poke(address, b"ab")])

    build(0x4900)
    new = project.snapshot()
    build(0x4800)
    old = project.snapshot()

    def attempts(disturb):
        for number in range(30):
            status = ended(start(lambda n=number: disturb(n) or build(0x4900)))
            if status == 0:
                break
            yield status, old, new, (now := project.snapshot())
            for name in (name for name in old if now[name] != old[name]):
                (project.root / name).write_bytes(old[name])
        assert project.snapshot() == new
        assert not list(project.root.rglob("*.staged"))

    return attempts


def test_a_kill_before_each_write_leaves_every_file_whole(project, rebuilt):
    renamed = []
    for status, old, new, now in rebuilt(lambda n: at_write(n, killer(signal.SIGKILL))):
        assert status == -signal.SIGKILL
        assert now.keys() == old.keys()
        assert all(now[name] in (old[name], new[name]) for name in now)
        renamed.append(changed := {name for name in now if now[name] != old[name]})
        if changed:  # between two renames: the space is claimed, and the receipt is not fooled
            assert LEDGER in changed and RECEIPT not in changed
            files = Files(project.root)
            stale = stale_outputs(files, read_build_receipt(files, "hack"))
            assert len(stale) == len(changed) - 1
    assert [len(changed) for changed in renamed] == [0] * 19 + [1, 2, 3, 4, 5]


def killer(number):
    return lambda: os.kill(os.getpid(), number)


def test_a_polite_kill_waits_for_the_last_rename(rebuilt):
    attempts = rebuilt(lambda _: at_write(2, killer(signal.SIGTERM), ["os.rename"]))
    status, _, new, now = next(attempts)
    assert (status, now) == (-signal.SIGTERM, new)


def test_each_write_or_rename_that_fails_changes_nothing(project, rebuilt):
    def full():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    failures = 0
    for status, old, _, now in rebuilt(lambda n: at_write(n, full, ["open", "os.rename"])):
        assert (status, now) == (REFUSED, old)
        assert not list(project.root.rglob("*.staged"))
        failures += 1
    assert failures == 18


def test_a_disk_that_fills_inside_a_file_changes_nothing(rebuilt):
    def limit(number):
        resource.setrlimit(resource.RLIMIT_FSIZE, (64 << 6 * number,) * 2)

    outcomes = [(status, now == old) for status, old, _, now in rebuilt(limit)]
    assert outcomes == [(REFUSED, True)] * 2


def test_builds_that_plan_at_once_each_get_space_of_their_own(project):
    names = ["a", "b", "c"]
    arrived, go = os.pipe(), os.pipe()

    def build(name):
        waits = [True]

        def step(draft):
            draft.label("text", draft.add("text", name.encode() * 16))
            if waits and waits.pop():  # until all have planned with the empty ledger
                os.write(arrived[1], b".")
                os.read(go[0], 1)

        return project.build(step, name=name)

    for name in names:
        project.config(name, f'out = "out/{name}/mvsc.zip"')
    started = [start(lambda name=name: build(name)) for name in names]
    os.close(arrived[1])
    for _ in names:
        os.read(arrived[0], 1)
    os.write(go[1], b"." * len(names))
    assert [ended(pid) for pid in started] == [0, 0, 0]
    for end in (arrived[0], *go):
        os.close(end)

    claims = read_ledger(project.root, "host").claims
    assert sorted(claim.owner for claim in claims) == names
    assert len({claim.start for claim in claims}) == len(names)
    for claim in claims:
        project.out = project.root / f"out/{claim.owner}/mvsc.zip"
        assert project.built()["t.04"][claim.start - 0x4000 :][:16] == claim.owner.encode() * 16
