"""Headless Chromium, for the tests, the benchmark and the picture of the HTML report."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from port.rig.programs import find_program

if TYPE_CHECKING:
    from playwright.sync_api import Browser

_OFF_THE_NETWORK = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@contextlib.contextmanager
def chromium() -> Iterator["Browser"]:
    """The one on PATH, with an empty profile."""
    program = find_program("chromium")
    from playwright.sync_api import sync_playwright

    as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # it refuses a sandbox then
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program, args=_OFF_THE_NETWORK, chromium_sandbox=not as_root
        )
