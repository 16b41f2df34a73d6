"""Write the demo's workspace, and record each file's hash so that a rerun keeps edits."""

import functools
import hashlib
import json
import os
from collections.abc import Callable, Mapping
from importlib import resources
from pathlib import Path

import attrs

from port.build.sets import write_zip
from port.cli import port_toml_text as workspace_text
from port.cli.git_files import write_git_files
from port.core.codec import plain, structure
from port.core.errors import FileError
from port.core.read import read_inside
from port.store.atomic import write_bytes
from port.workspace.names import WORKSPACE_FILE
from port_controls import samples

SETS = {f"roms/{sample.name}/{sample.set_name}.zip": sample for sample in samples.SAMPLES}
ORDINARY = samples.DONOR.fighter(samples.DONOR.ordinary)
GIANT = samples.DONOR.fighter(samples.DONOR.giant)
BUILDS = (ORDINARY.name, GIANT.name, f"{GIANT.name}-wide")

_RECORD = ".portkernel-demo.json"
_FORMAT = 1
_LARGEST = 256 << 20


@attrs.frozen
class _Written:
    format: int
    files: Mapping[str, str]  # path -> SHA-256


def write_demo(folder: Path) -> list[str]:
    """Write each file that is missing or still as the demo left it. Return those it kept."""
    root = Path(os.path.realpath(folder))
    written = dict(_written(root))
    _record(root, written)  # first, so that an interrupted run leaves a folder that it knows
    writers: dict[str, Callable[[Path], None]] = {
        name: functools.partial(_write_set, sample) for name, sample in SETS.items()
    }
    writers[WORKSPACE_FILE] = lambda path: write_bytes(path, _workspace(root).encode())
    writers |= {f"builds/{name}.toml": _write_config for name in BUILDS}
    edited = []
    for name, write in writers.items():
        if os.path.lexists(root / name) and _digest(root, name) != written.get(name, ""):
            edited.append(name)
            continue
        write(root / name)
        written[name] = _digest(root, name) or ""
        _record(root, written)
    list(write_git_files(root, ()))
    return edited


def _written(root: Path) -> Mapping[str, str]:
    if os.path.lexists(root / _RECORD):
        file = read_inside(root, _RECORD)
        return structure(file.json(), _Written, file.name, newest=_FORMAT).files
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise FileError(
            f"{root} is already there, and the demo did not write it",
            "Name a new or empty folder with --out DIR.",
        )
    return {}


def _record(root: Path, files: Mapping[str, str]) -> None:
    write_bytes(root / _RECORD, json.dumps(plain(_Written(_FORMAT, files)), indent=1).encode())


def _digest(root: Path, name: str) -> str | None:
    try:
        return read_inside(root, name, _LARGEST).sha256
    except FileError:  # a link or a folder: not the demo's
        return None


def _write_set(sample: samples.Sample, path: Path) -> None:
    write_zip(path, samples.files(sample))


def _write_config(path: Path) -> None:
    write_bytes(path, (resources.files(samples) / "builds" / path.name).read_bytes())


def _workspace(root: Path) -> str:
    text = workspace_text.HEADER
    for name, sample in SETS.items():
        digest = hashlib.sha256(samples.program(sample)).hexdigest()
        text += workspace_text.set_table(sample.name, root / name, root, digest, sample.title)
    for fighter, comment in ((ORDINARY, "An ordinary fighter."), (GIANT, "A giant.")):
        port = {
            "donor": samples.DONOR.name,
            "host": samples.HOST.name,
            "fighter": fighter.name.title(),
            "host_id": f"{samples.HOST.spare:#04x}",
            "board": "cps2",
        }
        text += workspace_text.table(f"ports.{fighter.name}", port, comment)
    return text
