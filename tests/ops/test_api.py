import inspect
import pkgutil
import subprocess
import sys

import pytest

import port
from port.boards.cps2.profiles import PROFILES
from port.fighters.lookup import fighter_id
from port.ops.registry import OPERATIONS
from port.ops.support.arguments import CPS2_BOARDS, parse_count
from port.workspace.source_files import sources_of
from port_controls.checks import MODULES


def file_of(operation):
    return operation.function.__module__.removeprefix("port.").replace(".", "/") + ".py"


def test_no_public_name_is_a_module():
    assert not [name for name in port.__all__ if inspect.ismodule(getattr(port, name))]
    assert not {module.name for module in pkgutil.iter_modules(port.__path__)} & {*port.__all__}
    assert not hasattr(port, "load_rom")


def test_importing_the_package_imports_nothing_else():
    script = "import sys, port; print([name for name in sys.modules if name.startswith('port.')])"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"[]"


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda op: op.declared.command)
def test_an_operation_is_public_documented_and_under_its_own_receipt(operation):
    assert getattr(port, operation.function.__name__) is operation.function
    assert all(parameter.help.endswith(".") for parameter in operation.parameters)
    sources = sources_of(MODULES[operation.declared.controls[0]])
    own = file_of(operation)
    assert own in sources
    assert not ({"ops/registry.py", *map(file_of, OPERATIONS)} - {own}) & sources.keys()


def test_an_answer_names_the_receipt_behind_it():
    (validation,) = port.tiles(count=16, to="0x100").meta.controls
    assert validation.module == "tiles"
    assert validation.validated != bool(validation.why_not)


def test_the_boards_offered_are_the_profiles():
    assert list(CPS2_BOARDS) == [profile.name for profile in PROFILES]


@pytest.mark.parametrize("text", [4096, "4096", "4,096", "0x1000", "$1000", "04096"])
def test_a_count_is_decimal_unless_marked(text):
    assert parse_count(text) == 4096


@pytest.mark.parametrize("text", [-1, True, "", "1k", "1.5", "1,2", "ff", "9" * 5000])
def test_anything_else_is_no_count(text):
    with pytest.raises(port.PortError):
        parse_count(text)


def test_a_fighter_is_an_id_or_an_unambiguous_name():
    rom = port.Rom(None, port.Game("g", "G", fighters={2: "Ace", 4: "Twin", 6: "twin"}))
    assert [fighter_id(rom, given) for given in ("ACE", "0x2c", "$2", 44)] == [2, 44, 2, 44]
    with pytest.raises(port.PortError, match="0x04 and 0x06"):
        fighter_id(rom, "twin")
