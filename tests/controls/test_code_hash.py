import ast
import inspect
from pathlib import Path

import pytest

from port.cli import main
from port.ops.context.tools import CONTEXT_OPERATIONS
from port.ops.measure import measure_port
from port.ops.registry import OPERATIONS
from port.workspace.code_hash import code_hash


def hashed(text, name="a.py"):
    return code_hash(name, text.encode())


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x = 1", "# why\nx = (\n    0x1  # one\n)\n"),
        ("x = 'ab'", 'x = u"a" "b"'),
        ("x = f'a{b:>{c}}de'", "x = ('a' f'{b:>{c}}d'\n 'e' '')"),
        ("class A: pass", 'class A:\n    """A record."""'),
        ("def f():\n  return 1", '"""Module."""\ndef f():\n\t"""Doc."""\n\treturn 1'),
    ],
)
def test_what_does_not_run_does_not_count(one, other):
    assert hashed(one) == hashed(other)


def test_what_runs_counts():
    values = ("1", "1.0", "True", "'1'", "b'1'", "None", "...", "''", "[]", "[1]", "()", "y", "'y'")
    strings = ("f'{y}'", "f'{y!r}'", "f'{y:4}'", "f'{y} '", "f' {y}'", "'#'", "'# a'")
    others = ("y[1:]", "y[:1]", "y[::1]", "{**y, 1: y}", "{1: y, **y}", "f(a=y)", "f(**y)", "(")
    programs = [
        *(f"x = {value}" for value in (*values, *strings, *others)),
        "if x:\n a()\n b()",
        "if x:\n a()\nb()",
        "if x:\n a()",
        "if x: pass\nelse:\n a()",
        "def f(*, a=1, b): pass",
        "def f(*, a, b=1): pass",
        "from a import b",
        "from .a import b",
        "match x:\n case None: a()",
        "match x:\n case False: a()",
        "x = 'é'",
        "# coding: latin-1\nx = 'é'",
    ]
    assert len(set(map(hashed, programs))) == len(programs)
    assert hashed("-- a", "a.lua") != hashed("-- b", "a.lua")


def test_every_python_gives_the_same_hash():
    """Pythons 3.11, 3.12 and 3.14 gave this. Their trees differ in f-strings and generics."""
    text = "class A:\n def f(x, *, y=None):\n  return f'{x:{y}}' '' f'\\U0001fae9{x!r:>4}{y=:}'"
    assert hashed(text) == "1f520b03d7a9d50d65790481be5b8ac52939a6a64afeb603e9cf2ed043f98b8f"


def handlers(parser):
    yield parser.get_default("run")
    groups = parser._subparsers._group_actions if parser._subparsers else ()
    for inner in (*parser.actions.values(), *(p for g in groups for p in g.choices.values())):
        yield from handlers(inner)


def test_a_docstring_that_users_see_counts():
    shown = {
        *(run for run in handlers(main.build_parser()) if inspect.isfunction(run) and run.__doc__),
        *(operation.function for operation in (*OPERATIONS, *CONTEXT_OPERATIONS)),
        measure_port,
    }
    assert len(shown) > 50
    for function in map(inspect.unwrap, shown):
        text = Path(inspect.getfile(function)).read_text("utf-8")
        tree = ast.parse(text)
        [found] = (node for node in tree.body if getattr(node, "name", "") == function.__name__)
        found.body[0].value.value += "Edited."
        assert hashed(ast.unparse(tree)) != hashed(text), function
