"""The report's map of a 4 MiB program in 500,000 ranges: its size, and Chromium's CPU time."""

import itertools
import tempfile
from pathlib import Path

import attrs
import numpy as np

from port.space.model import Region
from port.views.report.gather import gather
from port.views.report.page import render
from port.views.report.space import map_of
from port.workspace.port_toml import Workspace
from port_controls.browser import chromium

SIZE, RANGES = 0x400000, 500_000
MOST_BYTES, MOST_MILLISECONDS = 1_500_000, 100
PAINTS = 10


def crowded_page(folder: Path) -> bytes:
    random = np.random.default_rng(1)
    cuts = np.sort(random.choice(SIZE - 1, RANGES - 1, replace=False)) + 1
    names = random.choice(["code", "data", "unknown"], RANGES).tolist()
    edges = itertools.pairwise([0, *cuts.tolist(), SIZE])
    regions = (Region(*e, name, "random", "measured") for e, name in zip(edges, names, strict=True))
    (folder / "builds").mkdir()
    (folder / "builds/empty.toml").touch()
    report = gather(Workspace(folder), "empty")
    return render(attrs.evolve(report, program=map_of(regions, (), None, unit="byte")))


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        file = Path(scratch, "page.html")
        size = file.write_bytes(crowded_page(Path(scratch)))
        page = browser.new_page(viewport={"width": 1200, "height": 760})
        page.goto(file.as_uri())
        page.wait_for_selector("#program-map.ready")
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        for _ in range(PAINTS):
            page.evaluate("maps.get('program-map').paint()")
        spent = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
    paint = 1000 * spent["TaskDuration"] / PAINTS
    print(f"page: {size:,} bytes (at most {MOST_BYTES:,})")
    print(f"drawing the whole program: {paint:.0f} ms (at most {MOST_MILLISECONDS})")
    return int(size > MOST_BYTES or paint > MOST_MILLISECONDS)


if __name__ == "__main__":
    raise SystemExit(main())
