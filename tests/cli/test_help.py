"""`--help`, for every command and sub-command."""

import argparse
import re
import shlex
import subprocess
import sys

from port.cli.help_overview import JOBS
from port.cli.main import build_parser

TOP = build_parser()
# Before it has anything to do, the program needs nothing from outside Python but attrs.
LIGHT = """
import sys
before = set(sys.modules)
from port.cli import main
parser = main.build_parser()
main.build_parser = lambda *_: parser
for command in sys.argv[1:]:
    assert main.main([*command.split()[1:], "--help"]) == 0
packages = {name.partition(".")[0] for name in set(sys.modules) - before}
sys.exit(" ".join(packages - sys.stdlib_module_names - {"port", "attr", "attrs"}) or 0)
"""


def below(parser):
    groups = [a.choices for a in parser._actions if isinstance(a, argparse._SubParsersAction)]
    return {name: child for group in (*groups, parser.actions) for name, child in group.items()}


def every(parser):
    return [parser, *(one for child in below(parser).values() for one in every(child))]


def test_each_has_examples_of_itself_that_parse():
    for parser in every(TOP):
        examples = re.findall(r"(?m)^  (portkernel .*?)(?:   .*)?$", parser.format_help())
        assert examples, parser.prog
        for example in examples:
            assert example.startswith(parser.prog)
            assert TOP.parse_args(shlex.split(example)[1:]).run


def test_each_command_is_listed_once_under_a_job():
    assert sorted(" ".join(JOBS.values()).split()) == sorted(below(TOP))
    listed = re.findall(r"(?m)^  ([a-z]+)  +[A-Z]", TOP.format_help())
    assert listed == " ".join(JOBS.values()).split()


def test_it_imports_no_library():
    commands = [parser.prog for parser in every(TOP)]
    done = subprocess.run([sys.executable, "-c", LIGHT, *commands], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
