"""Downloads through pip and apt, from whichever servers this machine is set up to use."""

import platform
import sys
from collections.abc import Sequence
from pathlib import Path

from port.rig.programs import MissingProgram, ProgramFailed, run_program
from port_controls.control import Unavailable
from port_controls.inputs.cache import cache_folder

_SUITE = "bookworm"  # Debian 12 carries the pinned versions
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def wheel(requirement: str, scratch: Path) -> Path:
    """Download one wheel: the same one whatever this machine is, since it is never installed."""
    tags = ("--python-version", "3.11", "--platform", "manylinux_2_28_x86_64")
    options = ("--quiet", "--no-deps", "--only-binary", ":all:", "--disable-pip-version-check")
    _client(
        requirement,
        sys.executable,
        ["-m", "pip", "download", *tags, *options, requirement],
        scratch,
    )
    return next(scratch.glob("*.whl"))


def source_distribution(requirement: str, sha256: str, scratch: Path) -> Path:
    """Download the source archive of a package that has no wheel.

    pip runs the archive's build code to read its metadata, so pip itself must check the hash first.
    """
    (scratch / "pinned.txt").write_text(f"{requirement} --hash=sha256:{sha256}\n", encoding="utf-8")
    name = requirement.partition("==")[0]
    options = ("--quiet", "--no-deps", "--no-binary", name, "--disable-pip-version-check")
    _client(
        requirement, sys.executable, ["-m", "pip", "download", *options, "-rpinned.txt"], scratch
    )
    return next(scratch.glob("*.tar.gz"))


def debian_files(package: str, scratch: Path) -> Path:
    """Download a binary package and unpack it, without installing it."""
    _apt("deb", ["download"], package, scratch)
    _client(package, "dpkg-deb", ["-x", next(scratch.glob("*.deb")).name, "files"], scratch)
    return scratch / "files"


def debian_tarball(package: str, scratch: Path) -> Path:
    """Download the upstream tarball of a source package."""
    _apt("deb-src", ["source", "--download-only", "--tar-only"], package, scratch)
    return next(path for path in scratch.glob("*.orig.tar.*") if path.suffix != ".asc")


def _apt(kind: str, command: Sequence[str], package: str, scratch: Path) -> None:
    """Run apt-get on private lists, leaving the system's configuration and state alone."""
    private = scratch / "apt"
    for folder in ("lists/partial", "parts"):
        (private / folder).mkdir(parents=True)
    entries = (f"{kind} [signed-by={_KEYRING}] {uri} {_SUITE} main\n" for uri in _mirrors(package))
    (private / "sources.list").write_text("".join(entries), encoding="utf-8")
    settings = {
        "Dir::Etc::SourceList": private / "sources.list",
        "Dir::Etc::SourceParts": private / "parts",
        "Dir::State::Lists": private / "lists",
        "Dir::State::status": "/dev/null",
        "Dir::Cache": private,
        "Acquire::Languages": "none",
        "Acquire::Retries": 3,
    }
    options = [f"-o{key}={value}" for key, value in settings.items()]
    _client(package, "apt-get", [*options, "update"], scratch)
    _client(package, "apt-get", [*options, *command, package], scratch)


def _mirrors(package: str) -> list[str]:
    """Where this machine gets the main part of its own Debian release."""
    fields = "$(REPO_URI) $(RELEASE) $(COMPONENT)"
    query = ["indextargets", "--no-release-info", "--format", fields]
    targets = [line.split() for line in _client(package, "apt-get", query, Path()).splitlines()]
    system = platform.freedesktop_os_release()
    releases = (system.get("VERSION_CODENAME"), "stable", "testing", "unstable", "sid")
    mirrors = {t[0] for t in targets if t[2:] == ["main"] and t[1] in releases}
    if system.get("ID") != "debian" or not mirrors:
        raise _unavailable(package, "apt has no Debian archive among its sources")
    return sorted(mirrors)


def _client(package: str, program: str, arguments: Sequence[str], folder: Path) -> str:
    try:
        return run_program(program, arguments, folder=folder).decode(errors="replace")
    except (MissingProgram, ProgramFailed) as error:
        raise _unavailable(package, error.cause) from None


def _unavailable(package: str, why: str) -> Unavailable:
    return Unavailable(
        f"cannot download {package}: {why}",
        "Run `python -m port_controls.inputs fetch` on a Debian machine with a network, "
        f"and copy its input cache to {cache_folder()}.",
    )
