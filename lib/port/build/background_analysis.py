"""Analyse the host on a second core, while the planner is busy with the donor.

The second process only fills the cache. Nothing waits for it, so if it is slow or fails, the
planner does that work itself.
"""

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from port.analysis.rom import Rom
from port.core.collector import collector_paused
from port.core.threads import cores
from port.plan.config.build import BuildConfig
from port.store.cache import Cache
from port.workspace.cache import cache_folder
from port.workspace.port_toml import open_workspace

_RTS = bytes.fromhex("4e75")
_MANY_ROUTINES = 1000  # with fewer, the survey is done before another Python has started


@contextlib.contextmanager
def working_ahead(root: Path, config: BuildConfig, host: Rom) -> Iterator[None]:
    process = None
    with contextlib.suppress(OSError, RuntimeError):  # no process, or no home for the cache
        if words := _arguments(root, config, host):
            quiet = subprocess.DEVNULL
            command = [sys.executable, "-P", "-m", __name__, *words]
            process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    try:
        yield
    finally:
        if process:
            process.kill()
            process.wait()


def _arguments(root: Path, config: BuildConfig, host: Rom) -> list[str]:
    """Empty where a second process would gain nothing."""
    cache, ported = host.cache, any(entry.donor for entry in config.fighters.values())
    if not ported or config.grow_to or not isinstance(cache, Cache):
        return []
    if cores() < 2 or not sys.executable or hasattr(sys, "frozen"):
        return []
    if cache.has_survey(host) or host.program.opcodes.count(_RTS) < _MANY_ROUTINES:
        return []
    return [str(root), str(cache.folder or cache_folder()), str(cache.limit), config.host]


@collector_paused()
def _analyse(root: str, folder: str, limit: str, host_id: str) -> None:
    """In the order in which the planner asks."""
    from port.fighters.discovery.run import discover_tables
    from port.graphics.census import declared_sprites
    from port.space.census import program_census

    host = open_workspace(root).rom(host_id, cache=Cache(Path(folder), int(limit)))
    discover_tables(host)
    program_census(host)
    declared_sprites(host)


if __name__ == "__main__":
    _analyse(*sys.argv[1:])
