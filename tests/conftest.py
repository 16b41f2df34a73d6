"""What every test shares: repeatable property tests, private caches, and outside programs."""

import contextlib
import functools
import hashlib
import os
import sys
import zlib

import pytest
from hypothesis import HealthCheck, settings

from port.build.sets import write_zip
from port.cli.process import tune_process
from port.games.manager import load_plugins
from port.rig.programs import CROSS, MAME, MissingProgram, find_program
from port_controls import samples
from port_controls.control import Unavailable
from port_controls.inputs.cache import FOLDER_VARIABLE, cache_folder
from port_controls.runner import in_ci

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

PROGRAMS = {"mame": MAME, "toolchain": f"{CROSS}gcc"}


def pytest_configure(config):
    tune_process()  # as for a command
    for marker, program in PROGRAMS.items():
        config.addinivalue_line("markers", f"{marker}: needs {program}; only CI insists on it")


@contextlib.contextmanager
def skipping_what_is_missing():
    """A missing program or download skips the test."""
    try:
        yield
    except (MissingProgram, Unavailable) as error:
        pytest.skip(str(error))


def failing_skips_in_ci(report):
    if in_ci() and report.skipped:
        report.outcome, report.longrepr = "failed", f"CI runs every test: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return failing_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return failing_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_setup(item):
    with skipping_what_is_missing():
        yield
        for marker, program in PROGRAMS.items():
            if item.get_closest_marker(marker):
                find_program(program)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call():
    with skipping_what_is_missing():
        return (yield)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test touches the cache of the user. Third-party inputs, being pinned, stay shared."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", "110")  # as when output goes to a pipe, whatever started the tests
        patch.setenv(FOLDER_VARIABLE, str(cache_folder()))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        own = tmp_path_factory.getbasetemp()
        of_the_run = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
        patch.setenv("PORTKERNEL_CACHE", str(of_the_run / "surveys"))
        yield


@pytest.fixture(scope="session", autouse=True)
def repeated_work_is_shared():
    """Hundreds of tests load the same plugins, and deflate the same sample files."""
    search_path, bundled, packed, compress = list(sys.path), load_plugins(), {}, zlib.compress

    def plugins():  # a test installs one of its own by changing the path
        return bundled if sys.path == search_path else load_plugins()

    def compress_once(data, *settings, **named):
        if len(data) < 1 << 20:
            return compress(data, *settings, **named)
        key = hashlib.sha256(data).digest(), *settings, *named.items()
        if (found := packed.get(key)) is None and len(
            found := compress(data, *settings, **named)
        ) < 1 << 18:
            packed[key] = found
        return found

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("port.workspace.recipe.load_plugins", plugins)
        patch.setattr(zlib, "compress", compress_once)
        yield


@pytest.fixture(scope="session")
def sample_zip(tmp_path_factory):
    """`sample_zip(HOST)` is the path of that sample game's set, which no test may change."""

    @functools.cache
    def written(name):
        [sample] = (sample for sample in samples.SAMPLES if sample.name == name)
        path = tmp_path_factory.mktemp(name) / f"{sample.set_name}.zip"
        write_zip(path, samples.files(sample))
        return path

    return lambda sample: written(sample.name)
