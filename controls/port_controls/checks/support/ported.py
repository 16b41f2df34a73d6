"""The sample donor's fighters, ported as a user would: from a workspace and a config."""

import atexit
import functools
import hashlib
import shutil
import tempfile
from pathlib import Path

import attrs

from port.analysis.rom import Rom
from port.boards.load import load_image
from port.build.compose import compose
from port.build.run import Built, build_set
from port.build.sets import write_folder
from port.core.read import Snapshot
from port.core.result import Result
from port.plan.apply import stored_program
from port.plan.load import load_inputs
from port.plan.model import Plan
from port.plan.run import make_plan
from port.rig import mame
from port.workspace.port_toml import Workspace, open_workspace
from port_controls import samples
from port_controls.inputs.cache import run_cache
from port_controls.samples import HOST, SAMPLES

HEAD = 'format = 1\nhost = "host"\n'
# What each finding of a bare entry asks for. No line lists a relocation.
_ENGINE = 'map."0x01fb2c" = "0x024ce0"\nfields."0x10" = "0x10"\nlike = "Ember"\n'
_ENGINE += 'tests."0x0006c0" = "leave"\n'
_NEW_ID = 'masks = { "0x0247fe" = "widen", "0x024ab6" = "leave" }\ntests."0x0249ec" = "leave"\n'
_IN_PLACE = 'tests."0x024fae" = "Marlin"\n'  # or she would raise dust as Ember does
_COUNTER = 'fields."0x80" = "0x88"\n'
_OWN = {
    "vesper": _COUNTER + 'watchdog = "host"\n',
    "tock": _COUNTER,
    "juniper": _COUNTER,
    "basalt": 'fields."0x84" = "0x8e"\nopponents.others = "Tock"\n'
    'tests."donor:0x01f8ec" = "leave"\n',
}


def entry(name: str, id: int | None = None) -> str:
    """Without an id, the fighter takes Ember's place."""
    seat = f'replace = "Ember"\n{_IN_PLACE}' if id is None else f"id = {id:#04x}\n{_NEW_ID}"
    return f'[fighters.{name}]\ndonor = "donor"\nfighter = "{name}"\n{seat}{_ENGINE}{_OWN[name]}'


@attrs.frozen(eq=False)
class Game:
    machine: mame.Machine
    program: bytes  # as stored


@functools.cache
def workspace() -> Workspace:
    """The sample games on disk. Each is loaded and analysed once for all builds."""
    root = Path(tempfile.mkdtemp(prefix="portkernel-ported-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    (root / "builds").mkdir()
    text = "format = 1\n"
    for sample in SAMPLES:
        (root / sample.name).mkdir()
        write_folder(root / sample.name / sample.set_name, samples.files(sample))
        text += f'[sets.{sample.name}]\npath = "{sample.name}/{sample.set_name}"\n'
        text += f'sha256 = "{hashlib.sha256(samples.program(sample)).hexdigest()}"\n'
    (root / "port.toml").write_text(text, encoding="utf-8")
    opened = open_workspace(root)
    return opened.loading_once(run_cache())


def original(sample: samples.Sample) -> Game:
    return Game(mame.cps2(sample.set_name, workspace().root / sample.name), samples.program(sample))


@functools.cache
def undeclared(name: str) -> Rom:
    """The set, without the tables, record formats and bank table of its plugin."""
    rom = workspace().rom(name)
    assert rom.game
    return attrs.evolve(rom, game=attrs.evolve(rom.game, tables=(), records={}, bank_table=None))


def planned(config: str, *, bare: bool = False) -> Result[Plan]:
    """`config` is all that follows the host's name. With `bare`, both sets are `undeclared`."""
    games = attrs.evolve(workspace(), loader=undeclared) if bare else workspace()
    file = Snapshot("trial.toml", (HEAD + config).encode())
    return make_plan(load_inputs(games, "trial", file))


def whole(config: str, *, bare: bool = False) -> Plan:
    result = planned(config, bare=bare)
    if not result.result.complete:
        raise RuntimeError(f"the plan is blocked: {result.findings[0]}")
    return result.result


def in_memory(plan: Plan) -> Game:
    files = compose(plan.host.image, plan.board, plan.edits, plan.tile_edits).files
    return Game(mame.cps2(HOST.set_name, files), stored_program(plan.host.image, plan.edits))


def demo_config(name: str) -> str:
    """All that follows the host's name in a config that `portkernel demo` writes."""
    path = Path(samples.__file__).with_name("builds") / f"{name}.toml"
    return path.read_text(encoding="utf-8").partition(HEAD)[2]


@functools.cache
def built(name: str, config: str) -> Result[Built]:
    """As `portkernel build` does it."""
    text = f'{HEAD}ledger = "{name}"\nout = "out/{name}/{HOST.set_name}.zip"\n{config}'
    (workspace().root / "builds" / f"{name}.toml").write_text(text, encoding="utf-8")
    return build_set(workspace(), name)


def zip_of(result: Result[Built]) -> Path:
    if result.result.out is None:
        raise RuntimeError(f"the build is refused: {result.findings[0]}")
    return workspace().root / result.result.out


def on_disk(path: Path) -> Game:
    return Game(mame.cps2(HOST.set_name, path), load_image(path).program.data)
