"""Every check of the project: `python3 noxfile.py`, or `nox` if you have it.

Both take nox's options, such as `-s tests -- -k survey`. All sessions share one environment in
.nox/, built from requirements.lock; nothing is installed into the Python that starts them.
"""

import functools
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
LOCK = ROOT / "requirements.lock"
ENVIRONMENT = ROOT / ".nox" / "environment"
PIP = ("-m", "pip", "-qq", "--disable-pip-version-check")
BESIDE_THE_TESTS = ("lint", "types", "imports", "package", "controls")
DEBIAN_PACKAGES = {  # by a program, or a file under /usr, that each one brings
    "mame": "mame",
    "m68k-linux-gnu-as": "binutils-m68k-linux-gnu",
    "m68k-linux-gnu-gcc": "gcc-m68k-linux-gnu",
    "m68k-linux-gnu/include/stdio.h": "libc6-dev-m68k-cross",
    "git": "git",
    "chromium": "chromium",
    "node": "nodejs",
    "npm": "npm",
    "Xvfb": "xvfb",
    "xdotool": "xdotool",
    "pulseaudio": "pulseaudio",
    "fish": "fish",
}


def script(environment: Path, name: str) -> str:
    return str(environment / ("Scripts" if os.name == "nt" else "bin") / name)


@functools.cache
def python() -> str:
    """The shared environment's interpreter, set up again whenever what defines it has changed."""
    interpreter, stamp = script(ENVIRONMENT, "python"), ENVIRONMENT / "stamp"
    recipe = LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    wanted = hashlib.sha256(recipe).hexdigest()
    if not (stamp.exists() and stamp.read_text() == wanted and shutil.which(interpreter)):
        print(f"Setting up {ENVIRONMENT}", flush=True)
        venv.create(ENVIRONMENT, clear=True, with_pip=True, symlinks=os.name != "nt")
        install = [interpreter, *PIP, "install"]
        subprocess.run([*install, "--no-deps", "--requirement", str(LOCK)], check=True)
        # With no index, this fails if the lock lacks something that pyproject.toml asks for.
        project = ["--no-index", "--no-build-isolation", "--editable", ".[controls]"]
        subprocess.run([*install, *project], check=True, cwd=ROOT)
        stamp.write_text(wanted)
    return interpreter


def run_all(command: list[str]) -> int:
    """The default sessions. The others run beside the tests, so that no core idles.

    They give way to the tests, some of which must keep MAME at full speed.
    """
    if failed := subprocess.call([*command, "-s", "programs"], cwd=ROOT):
        return failed
    nice = ["nice", "-n", "10"] if shutil.which("nice") else []
    with tempfile.TemporaryFile("w+") as log:
        others = [*nice, *command, "-s", *BESIDE_THE_TESTS]
        with subprocess.Popen(others, cwd=ROOT, stdout=log, stderr=log) as beside:
            failed = subprocess.call([*command, "-s", "tests"], cwd=ROOT)
        log.seek(0)
        print(log.read(), end="", flush=True)
    if failed:
        print("The tests failed: see further up.")
    return failed or beside.returncode


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("portkernel needs Python 3.11 or newer.")
    NOX = [python(), "-m", "nox"]
    sys.exit(subprocess.call([*NOX, *sys.argv[1:]], cwd=ROOT) if sys.argv[1:] else run_all(NOX))

import nox  # noqa: E402  # only now, so that the lines above can install it

nox.options.default_venv_backend = "none"
# The checks start hundreds of interpreters. None should compile the source again, or spin up
# threads for linear algebra that nothing here uses.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def tool(name: str) -> str:
    python()
    return script(ENVIRONMENT, name)


def system_packages(session: nox.Session) -> None:
    """As root on Debian, install what is missing. Elsewhere, say how to."""
    search = os.environ.get("PATH", "") + os.pathsep + "/usr/games"
    missing = [
        package
        for file, package in DEBIAN_PACKAGES.items()
        if not (shutil.which(file, path=search) or Path("/usr", file).is_file())
    ]
    if not missing:
        return
    install = ["apt-get", "install", "--yes", "--no-install-recommends", *missing]
    if Path("/etc/debian_version").exists() and os.geteuid() == 0:
        unattended = {"DEBIAN_FRONTEND": "noninteractive"}
        # One unreachable source fails the update, and need not stop the install.
        session.run("apt-get", "update", silent=True, success_codes=[0, 100])
        session.run(*install, env=unattended, silent=True)
    else:
        session.warn(f"Some checks cannot run here. On Debian: sudo {' '.join(install)}")


@nox.session(default=False)
def programs(session: nox.Session) -> None:
    """Install MAME and the other programs, before two sessions can both try to."""
    system_packages(session)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style and formatting with ruff."""
    session.run(tool("ruff"), "check")
    session.run(tool("ruff"), "format", "--check")


@nox.session
def types(session: nox.Session) -> None:
    """Check types with mypy, strictly."""
    session.run(tool("mypy"))


@nox.session
def imports(session: nox.Session) -> None:
    """Check that imports follow the layers, and form no cycle."""
    session.run(tool("lint-imports"))


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests. Arguments go to pytest."""
    system_packages(session)
    # A file's tests stay in one process, where they share its fixtures.
    usual = ["-q", "-rfEs", "-n", "auto", "--maxprocesses=4", "--dist=loadfile"]
    usual.append("--max-worker-restart=0")  # or a test that hung is given to the next worker
    session.run(tool("pytest"), *(session.posargs or usual))


@nox.session
def controls(session: nox.Session) -> None:
    """Run the controls and compare them with the receipts. Arguments name modules."""
    system_packages(session)
    command = (tool("portkernel"), "controls", *session.posargs, "--json")
    printed = session.run(*command, silent=True, stderr=None, success_codes=[0, 1])
    answer = json.loads(str(printed))
    for module in answer["result"]["modules"]:
        for control in module["controls"]:
            print(
                f"{control['verdict']:8}{module['module']}: {control['name']} {control['reason']}"
            )
    for finding in answer["findings"]:
        print("{severity}: {place}: {message} {next}".format(**finding))
    if answer["status"] == "blocked":
        session.error("see the blockers above")
    if answer["status"] != "pass":
        session.skip("some controls are not_run")


@nox.session
def package(session: nox.Session) -> None:
    """Install a wheel built from the sdist, then the last commit by git URL, and use each."""
    system_packages(session)
    with tempfile.TemporaryDirectory(prefix="portkernel-package-") as scratch:
        outside = Path(scratch)
        session.run(python(), "-m", "build", "--no-isolation", "--outdir", scratch, silent=True)
        wheel = next(outside.glob("*.whl"))
        sources = [f"{wheel}[controls]"]
        if (ROOT / ".git").exists():
            if left_out := not_shipped(wheel):
                session.error(f"the wheel lacks {', '.join(left_out)}")
            sources.append(f"git+{ROOT.as_uri()}")
        user = outside / "environment"
        venv.create(user, symlinks=os.name != "nt")
        pip = (python(), *PIP, "--python", script(user, "python"))
        with session.chdir(outside):
            for number, source in enumerate(sources):
                session.run(*pip, "install", "--no-compile", "--constraint", str(LOCK), source)
                session.run(
                    script(user, "portkernel"), "demo", "--out", f"demo{number}", silent=True
                )
                session.run(script(user, "python"), "-I", "-c", RECEIPTS_HOLD, log=False)
                if number == 0 and has_cross_tools():
                    session.run(script(user, "python"), "-I", "-m", "port_controls.spot_check")
                session.run(*pip, "uninstall", "--yes", "portkernel")


def has_cross_tools() -> bool:
    """CI must have them, so there the check runs in any case, and says what is missing."""
    return bool(shutil.which("m68k-linux-gnu-gcc") or os.environ.get("CI"))


def not_shipped(wheel: Path) -> list[str]:
    """The packages' committed files, such as templates, that the wheel does not have."""
    command = ["git", "ls-files", "-z", "lib", "plugins", "controls"]
    paths = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    with zipfile.ZipFile(wheel) as archive:
        shipped = set(archive.namelist())
    return [p for p in paths if (ROOT / p).is_file() and p.partition("/")[2] not in shipped]


RECEIPTS_HOLD = """
import sys
from port.workspace.gate import ReceiptCheck
from port_controls.checks import MODULES
standing = ReceiptCheck().standing
faults = [f"{module}: {why}" for module in MODULES if (why := standing(module).why_not)]
print(f"{len(MODULES) - len(faults)} of {len(MODULES)} installed receipts hold")
sys.exit("\\n".join(faults) or None)
"""


@nox.session(default=False)
def receipts(session: nox.Session) -> None:
    """Rewrite the receipts, and their page of figures. Arguments name modules."""
    system_packages(session)
    session.run(tool("portkernel"), "controls", "--update", *session.posargs)
    session.run(python(), "-m", "port_controls.figures", "receipts/figures.md")


@nox.session(default=False)
def seeds(session: nox.Session) -> None:
    """Port a fighter on fresh seeds of the second engine. Arguments replace the two usual runs."""
    system_packages(session)
    usual = [["--without", "hard"], ["--bare", "--with", "data_class,capcom"]]
    for arguments in [session.posargs] if session.posargs else usual:
        session.run(python(), "-m", "port_controls.second_engine", *arguments)


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Run the benchmarks, or those given by path."""
    system_packages(session)
    session.run(python(), *PIP, "install", "capstone==5.0.9", "r2libr==5.7.4")  # the peers
    for benchmark in session.posargs or sorted(map(str, Path("benchmarks").glob("[!_]*.py"))):
        session.run(python(), benchmark)


@nox.session(default=False)
def fuzz(session: nox.Session) -> None:
    """Fuzz the parsers for ten minutes. Arguments: [--minutes N] [TARGET ...]."""
    session.run(python(), *PIP, "install", "atheris==3.0.0")
    session.run(python(), "-m", "fuzz", *session.posargs)
