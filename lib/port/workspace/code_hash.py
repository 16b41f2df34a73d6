"""Hash what a source file does, ignoring comments, formatting and docstrings that no user sees.

The hash is the same on every supported Python, whose syntax trees differ in small ways.
"""

import ast
import functools
import hashlib
import json
from collections.abc import Iterable

# A function's docstring is help text if one of these decorates it.
_SHOW_DOCSTRINGS = {"operation", "context_tool", "Command"}
_IGNORED_FIELDS = {"ctx", "kind", "type_comment", "type_ignores"}


def text_hash(data: bytes) -> str:
    """The SHA-256 of a text file, whatever its line endings."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


@functools.lru_cache(2048)  # most files are behind every module
def code_hash(name: str, data: bytes) -> str:
    """Python and JSON are hashed as parsed. Any other file, or one that is broken, as text."""
    try:
        if name.endswith(".py"):
            tree = ast.parse(data, name)
            shown = (
                _help_functions(tree) if any(n.encode() in data for n in _SHOW_DOCSTRINGS) else ()
            )
            return text_hash(ascii(_plain(tree, frozenset(shown))).encode())
        if name.endswith(".json"):
            return text_hash(json.dumps(json.loads(data)).encode())
    except (SyntaxError, ValueError, RecursionError):
        pass
    return text_hash(b"unparsed " + data)


def _help_functions(tree: ast.AST) -> Iterable[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and any(map(_shows_docstring, node.decorator_list)):
            yield node.name


def _shows_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") in _SHOW_DOCSTRINGS


def _plain(node: object, shown: frozenset[str]) -> object:
    """A syntax tree as nested lists. Empty fields are left out, since later Pythons add some."""
    if isinstance(node, list):
        return [_plain(item, shown) for item in node if not _does_nothing(item)]
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.Constant):
        return [node.value]
    if isinstance(node, ast.JoinedStr):
        return _joined(node, shown)
    plain: list[object] = [type(node).__name__]
    if isinstance(node, ast.FunctionDef) and node.name in shown:
        plain.append(ast.get_docstring(node))
    for field in sorted(node._fields):
        if field not in _IGNORED_FIELDS:
            value = _plain(getattr(node, field, None), shown)
            if value is not None and value != []:
                plain += (field, value)
    return plain


def _does_nothing(node: object) -> bool:
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)  # a docstring, or `...`
    return isinstance(node, ast.Pass)


def _joined(node: ast.JoinedStr, shown: frozenset[str]) -> list[object]:
    """An f-string's parts. Pythons differ in where they split its text and put empty parts."""
    parts: list[object] = [""]
    for part in node.values:
        if isinstance(part, ast.Constant):
            parts[-1] = f"{parts[-1]}{part.value!s}"
        else:
            parts += (_plain(part, shown), "")
    return parts
