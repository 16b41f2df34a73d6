"""The README's picture of the demo's report: `python -m port_controls.screenshot FILE`."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from port.store.atomic import write_bytes
from port_controls.browser import chromium


def screenshot(folder: Path) -> bytes:
    portkernel = [sys.executable, "-m", "port"]
    subprocess.run([*portkernel, "demo", "--out", folder], check=True, stdout=subprocess.DEVNULL)
    subprocess.run([*portkernel, "report", "vesper"], cwd=folder, check=False)  # it is blocked
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 716}, color_scheme="dark")
        page.goto((folder / "out/vesper.html").as_uri())
        page.wait_for_selector("#program-map.ready")
        # Zoom in on the host's engine, where the build writes the rows of its id tables.
        page.click("#tables tr:has-text('init_code') .place")
        for key in "--":
            page.keyboard.press(key)
        page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")
        return page.screenshot()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="portkernel-screenshot-") as scratch:
        image = Image.open(io.BytesIO(screenshot(Path(scratch))))
    small = io.BytesIO()
    image.quantize(256, Image.Quantize.FASTOCTREE).save(small, "PNG", optimize=True)
    write_bytes(Path(sys.argv[1]), small.getvalue())
