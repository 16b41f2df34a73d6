"""Facts go stale when their ROM is relinked, and a recheck keeps just those that still hold."""

import hashlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from port.core.ranges import Range
from port.evidence.facts.model import REGISTRY, FactProbe
from port.evidence.facts.read import BYTES, bytes_value
from port.ops.facts import facts
from port.ops.support.declare import recording_loads
from port.store.facts import add_fact, recheck
from port.workspace.port_toml import Workspace, open_workspace
from port_controls.control import Figure, Trial, control, holds, same
from port_controls.inputs import compiled

_COUNT, _SIZE = 12, 64  # facts, and the bytes that each rests on


def _install(root: Path, data: bytes) -> Workspace:
    (root / "zlib.bin").write_bytes(data)
    entry = f'path = "zlib.bin"\nboard = "raw"\nsha256 = "{hashlib.sha256(data).hexdigest()}"'
    text = f"format = 1\n[sets.zlib]\n{entry}\nbase_address = 0\n"
    (root / "port.toml").write_text(text, encoding="utf-8")
    return recording_loads(open_workspace(root), [])  # which loads the set once


def _probe(workspace: Workspace, rom: str, probe: FactProbe) -> str:
    return bytes_value(workspace.rom(rom), probe.arguments)


def _states(workspace: Workspace, ids: list[str]) -> list[str]:
    found = {line.id: line.state for line in facts(workspace, history=True).result.facts}
    return [found.get(name, "") for name in ids]


@control(
    tier="third_party",
    truth="the linker's relocations, which are the only bytes that differ between two links",
    twin="the first link stays in place of the second",
)
def relinked_program(trial: Trial) -> Iterator[Figure]:
    old, new = (trial.uses(compiled.link("zlib", base)) for base in (compiled.LOW, compiled.HIGH))
    absolute = [r for r in old.truth.relocations if r.kind == "R_68K_32"]
    sites = [r.site - old.base for r in absolute]
    moved = [r.site - old.base for r in absolute if r.target < old.base + len(old.data)]  # not RAM
    spans = [Range(start, start + _SIZE) for start in range(0, len(old.data) - _SIZE, _SIZE)]
    touched = [s for s in spans if any(s.start <= at <= s.end - 4 for at in moved)]
    spared = [s for s in spans if not any(s.start - 4 < at < s.end for at in sites)]
    half = _COUNT // 2
    with tempfile.TemporaryDirectory(prefix="portkernel-facts-") as scratch:
        workspace, ids = _install(Path(scratch), old.data), []
        for span in (*touched[:half], *spared[:half]):
            digest = hashlib.sha256(old.data[span.start : span.end]).hexdigest()
            probe = FactProbe(BYTES, (str(span), "data"), f"sha256:{digest}")
            ids.append(
                add_fact(workspace, "zlib", str(span), source="ld", tier="measured", probe=probe)
            )
        yield same("facts current on their own ROM", _states(workspace, ids), ["current"] * _COUNT)
        workspace = _install(Path(scratch), old.data if trial.damaged else new.data)
        yield same("facts stale on the other link", _states(workspace, ids), ["stale"] * _COUNT)
        recheck(workspace, (), None, _probe)
        expected = ["stale"] * half + ["current"] * half
        yield same("facts carried over just where nothing moved", _states(workspace, ids), expected)


@control(
    tier="synthetic",
    truth="the order in which the facts were recorded",
    twin="the line that supersedes a fact is edited",
)
def superseding(trial: Trial) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="portkernel-facts-") as scratch:
        workspace = _install(Path(scratch), trial.uses_bytes("image", bytes(range(256))))
        registry = Path(scratch, REGISTRY)
        first = add_fact(workspace, "zlib", "It is 4", source="a note", tier="declared")
        before = registry.read_bytes()
        second = add_fact(
            workspace, "zlib", "It is 5", source="MAME", tier="observed", supersedes=[first]
        )
        yield holds("earlier lines are left as they were", registry.read_bytes().startswith(before))
        if trial.damaged:
            registry.write_bytes(registry.read_bytes().replace(b"It is 5", b"It is 6"))
        yield same(
            "the newer stands", _states(workspace, [first, second]), ["superseded", "current"]
        )


CONTROLS = [relinked_program, superseding]
