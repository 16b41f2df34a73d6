"""The official TypeScript client, and a server with a workspace for it to talk to."""

import hashlib
import io
import shutil
import tarfile
from pathlib import Path

import pytest

from port.cli.demo_files import write_demo
from port.rig.programs import ProgramFailed, find_program, run_program
from port_controls.checks import MODULES
from port_controls.checks.support.checkout import Checkout
from port_controls.checks.support.ledgers import Project
from port_controls.control import Unavailable
from port_controls.inputs.cache import cached

HERE = Path(__file__).parent


def _install(scratch):
    """npm checks each package against the lock's hash, and asks whichever registry it is set to."""
    for name in ("package.json", "package-lock.json"):
        shutil.copy(HERE / name, scratch)
    try:
        run_program("npm", ["ci", "--ignore-scripts", "--no-audit", "--no-fund"], folder=scratch)
    except ProgramFailed as error:
        raise Unavailable(f"cannot install the TypeScript client: {error.cause}") from None
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.add(scratch / "node_modules", "node_modules")
    return packed.getvalue()


@pytest.fixture(scope="session")
def script(tmp_path_factory):
    """A copy of drive.mjs, beside the packages that it imports."""
    find_program("node")
    lock = hashlib.sha256((HERE / "package-lock.json").read_bytes()).hexdigest()
    folder = tmp_path_factory.mktemp("client")
    run_program("tar", ["-xf", cached(f"mcp-client-{lock[:16]}.tar", _install)], folder=folder)
    return Path(shutil.copy(HERE / "drive.mjs", folder))


@pytest.fixture(scope="session")
def vouched_kernel(tmp_path_factory):
    """With stand-in receipts, so that no tool is withheld while the real ones are stale."""
    return Checkout.made_in(tmp_path_factory.mktemp("kernel")).vouch(*MODULES)


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    """The demo's workspace, unbuilt, with a note and a port that has one of two lanes closed."""
    folder = tmp_path_factory.mktemp("root")
    write_demo(folder)
    for config in folder.glob("builds/basalt*.toml"):  # planning the giant would only add time
        config.unlink()
    project = Project(folder, ["walk", "throw"])
    project.run("good", ["walk"])
    project.review("good", "walk")
    project.write("notes/plan.md", "# Plan\n\nThe throw is next.\n")
    return folder
