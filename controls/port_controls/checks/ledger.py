"""What the ledger hands out is really free, and it names the right owner afterwards."""

import functools
import random
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs

from port.analysis.rom import Rom
from port.build import claims
from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.ops.ledger import ledger
from port.space.census import program_census
from port.workspace.allocations import Claim
from port.workspace.port_toml import SetEntry, Workspace
from port_controls import samples
from port_controls.checks.support.loaded import sample_rom
from port_controls.control import Figure, Trial, control, none_of, share

_REQUESTS = 24


def _ask(workspace: Workspace, number: int) -> Claim | None:
    size, code = random.Random(number).randrange(1, 3000), number % 2 == 0
    try:
        owner = f"owner{number}"
        return claims.allocate(
            workspace, "host", size, owner, f"block {number}", code=code, align=2
        )
    except ArgumentError:
        return None


def _misled(rom: Rom, spans: list[Range]) -> Rom:
    """A host whose census believes these ranges to be all that is free."""
    census, other = attrs.evolve(program_census(rom), seatable=tuple(spans)), attrs.evolve(rom)
    other.once("program census", lambda: census, given=())
    return other


@control(
    tier="sample",
    truth="the ranges that the host's linker filled, and what each of several writers was told",
    twin="the census offers space that the linker filled",
)
def concurrent_claims(trial: Trial) -> Iterator[Figure]:
    rom, used = sample_rom(samples.HOST), [o.range for o in samples.truth(samples.HOST).owned]
    trial.uses_bytes(samples.HOST.name, rom.program.data)
    host = _misled(rom, sorted(used)) if trial.damaged else rom
    with tempfile.TemporaryDirectory(prefix="portkernel-ledger-") as scratch:
        sets = {"host": SetEntry("host.zip", rom.image.sha256)}
        workspace = Workspace(Path(scratch), sets, loader=lambda _: host)
        with ThreadPoolExecutor(4) as writers:
            made = list(
                filter(None, writers.map(functools.partial(_ask, workspace), range(_REQUESTS)))
            )
        yield share("requests granted", len(made), _REQUESTS)
        taken = sum(any(claim.range.overlaps(span) for span in used) for claim in made)
        yield none_of("claims clear of all that the linker placed", taken, len(made))
        shared = sum(any(a is not b and a.range.overlaps(b.range) for b in made) for a in made)
        yield none_of("claims clear of each other", shared, len(made))
        asked = [(at, claim.owner) for claim in made for at in (claim.start, claim.end - 1)]
        right = sum(
            [held.owner for held in ledger(workspace, at=at).result.claims] == [owner]
            for at, owner in asked
        )
        yield share("first and last bytes whose owner the ledger names", right, len(asked))
        kept = sum(_ask(workspace, int(c.owner.removeprefix("owner"))) == c for c in made)
        yield share("claims that stay put when asked for again", kept, len(made))


CONTROLS = [concurrent_claims]
