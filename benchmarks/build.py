"""Speed of `portkernel build` on games of full size: `python benchmarks/build.py [RUNS]`.

Each build is a new process. Exits 1 on a miss.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _games import write_workspace

from port.store.cache import Cache
from port.workspace.cache import FOLDER_VARIABLE
from port.workspace.port_toml import open_workspace
from port_controls import samples
from port_controls.samples import DONOR, HOST

FIRST, AGAIN = 15, 3  # seconds
BRING = 'bring = ["0x01fb7e"]\nnot_pointers = ["0x01fb9a"]\n'  # the routine that ends her throw
# The linker confirms the two twins. The table holds her rival, and these games are not played.
ACCEPTED = ["twin_suspect@0xff5060", "field_suspect@0x02004a", "row_copied_as_is@0x0248a2"]


def vesper(*, old=False):
    """The demo's config, for 0.1.0 if `old`. Amid so much other code, more twins are unsure."""
    text = (Path(samples.__file__).with_name("builds") / "vesper.toml").read_text(encoding="utf-8")
    donor, host = samples.truth(DONOR), samples.truth(HOST)
    twins = (
        (donor.symbols["shot_allocate"], host.symbols["shot_allocate"]),
        (donor.globals["shake"], host.globals["shake"]),
        (0x01FB2C, 0x024CE0),
    )
    fields = [
        (donor.fields[name], host.fields[name])
        for name in ("step", "vx", "vy", "gravity", "move", "pressed", "shots")
    ]
    fields += [(0x10, 0x10), (0x80, 0x88)]
    fields.append(tuple(truth.globals["specials"] - 0xFF8000 for truth in (donor, host)))
    text += "".join(f'map."{old:#x}" = "{new:#x}"\n' for old, new in twins)
    text += "" if old else f"accept = {json.dumps(ACCEPTED)}\n"
    return text + "".join(f'fields."{old:#x}" = "{new:#x}"\n' for old, new in fields)


def build(root, config):
    """Seconds on the clock and of CPU, and the set's hash."""
    (root / "builds/vesper.toml").write_text(config, encoding="utf-8")
    command = [sys.executable, "-m", "port", "build", "vesper", "--json"]
    environment = os.environ | {FOLDER_VARIABLE: str(root / "cache")}
    start, before = time.perf_counter(), os.times()
    done = subprocess.run(command, cwd=root, env=environment, stdout=subprocess.PIPE, check=False)
    clock, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
    answer = json.loads(done.stdout)
    if done.returncode:
        sys.exit(f"the build is refused: {answer.get('findings', [answer])[0]}")
    return clock, cpu, answer["result"]["candidate_sha256"]


def main(runs):
    config = vesper()
    edited = config.replace('like = "Ember"', 'like = "Quill"')
    brought = edited.replace("accept = [", 'accept = ["twin_differs@0x01fb9e", ') + BRING
    jobs = {
        "first build, with an empty cache": (config, FIRST),
        "after changing `like`": (edited, AGAIN),
        "after adding to `bring`": (brought, None),
    }
    times = {name: [] for name in jobs}
    with tempfile.TemporaryDirectory() as scratch:
        (root := Path(scratch)).joinpath("builds").mkdir()
        write_workspace(root)
        for _ in range(runs):
            for made in ("cache", "out", "ledgers", "receipts"):
                shutil.rmtree(root / made, ignore_errors=True)
            for name, (text, _) in jobs.items():
                times[name].append(build(root, text))
        assert len({taken[0][2] for taken in times.values()}) == len(jobs), "a change had no effect"
        describe(root)
    met = []
    for name, (_, target) in jobs.items():
        clock, cpu, _ = min(times[name])
        print(f"{name}: {clock:.1f} s, {cpu:.1f} s of CPU; target: {target or 'none'}")
        met.append(target is None or clock <= target)
    return not all(met)


def describe(root):
    for name in (DONOR.name, HOST.name):
        rom = open_workspace(root).rom(name, cache=Cache(root / "cache"))
        print(f"{name}: {len(rom.program.data):,} bytes, {len(rom.survey.starts):,} instructions")


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 3))
