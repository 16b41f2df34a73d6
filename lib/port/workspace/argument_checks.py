"""Check a public function's arguments, and turn numpy's values into plain ones."""

import functools
import inspect
import os
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar

import attrs

from port.analysis.rom import Rom
from port.core.errors import wrong_type
from port.core.numbers import plain_number
from port.core.paths import check_path
from port.games.hints import FormatHint, Hints, TableHint

P = ParamSpec("P")
T = TypeVar("T")
WORKSPACE = "workspace"  # known by its name, since operations import its type late
_OPEN_ONE = "Open one with port.open_workspace(FOLDER)."
_GET_A_ROM = "Get one from port.load(PATH) or workspace.rom(ID)."
_WHOLE = str | bytes | bytearray | memoryview


def checked(function: Callable[P, T]) -> Callable[P, T]:
    """Check each argument against its parameter's annotation."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        call = signature.bind(*args, **kwargs)
        for name, value in call.arguments.items():
            call.arguments[name] = _argument(signature.parameters[name], value)
        return function(*call.args, **call.kwargs)

    return run


def _argument(parameter: inspect.Parameter, value: Any) -> Any:
    name, kind = parameter.name, parameter.annotation
    if value is None and _allows(kind, type(None)):
        return None
    if name == WORKSPACE:
        from port.workspace.port_toml import Workspace

        if not isinstance(value, Workspace):
            raise wrong_type(name, "a Workspace", value, _OPEN_ONE)
    elif _allows(kind, Rom) or _allows(kind, os.PathLike):
        if several := _allows(kind, Sequence) or _allows(kind, Iterable):
            value = _several(value)
        for one in value if several else (value,):
            if not _allows(kind, Rom):
                check_path(name, one)
            elif not isinstance(one, Rom):
                raise wrong_type(name, "a Rom", one, _GET_A_ROM)
    elif typing.get_origin(kind) is Sequence:  # one value may stand for several
        return _several(_plain(value))
    elif not _allows(kind, bytes):
        return _plain(value)
    return value


def _allows(annotation: Any, kind: object) -> bool:
    if kind in (annotation, typing.get_origin(annotation)):
        return True
    return any(_allows(inner, kind) for inner in typing.get_args(annotation))


def _several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if _is_several(value) else (value,)


def _is_several(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, _WHOLE)


def _plain(value: Any) -> Any:
    if hasattr(value, "dtype") and hasattr(value, "tolist"):  # numpy's and pandas' own conversion
        value = value.tolist()
    if isinstance(value, Hints | TableHint | FormatHint):
        fields = attrs.asdict(value, recurse=False)
        return attrs.evolve(value, **{name: _plain(held) for name, held in fields.items()})
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    return tuple(map(_plain, value)) if _is_several(value) else plain_number(value)
