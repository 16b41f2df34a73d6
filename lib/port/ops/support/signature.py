"""Read an operation's parameters and help from its signature and docstring."""

import inspect
import re
import textwrap
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal

import attrs

from port.analysis.rom import Rom
from port.core.result import Result
from port.core.schema import UNIONS
from port.ops.support.arguments import PLAIN, ROM, Spelling
from port.ops.support.declare import Declaration
from port.workspace.argument_checks import WORKSPACE

Function = Callable[..., Result[Any]]


@attrs.frozen
class Parameter:
    name: str
    help: str
    spelling: Spelling
    many: bool
    positional: bool
    required: bool

    @property
    def flag(self) -> str:
        """On the command line, without its dashes. `ranges` is given one --range at a time."""
        return (self.name.removesuffix("s") if self.many else self.name).replace("_", "-")

    def read(self, value: Any) -> Any:
        return tuple(map(self.spelling.read, value)) if self.many else self.spelling.read(value)


@attrs.frozen
class DeclaredOperation:
    function: Function
    declared: Declaration
    summary: str
    description: str  # the summary and the paragraphs after it
    parameters: tuple[Parameter, ...]
    takes_workspace: bool  # which is not among the parameters

    def main_list(self, given: Mapping[str, Any]) -> str | None:
        """The list to page when the caller names none. An argument that is None was not given."""
        values = {p.name: given[p.name] for p in self.parameters if given.get(p.name) is not None}
        main = self.declared.main_list
        return main(**values) if callable(main) else main

    def flags_for(self, listed: str | None) -> dict[str, bool]:
        """The arguments that asking for this list implies."""
        return {flag: True for name, flag in self.declared.switches.items() if name == listed}


def describe(function: Function) -> DeclaredOperation:
    declared: Declaration = vars(function)["declaration"]
    prose, _, section = (inspect.getdoc(function) or "").partition("\n\nArgs:\n")
    entries = re.findall(r"^(\w+): (.*(?:\n +.*)*)", textwrap.dedent(section), re.MULTILINE)
    helps = {name: " ".join(text.split()) for name, text in entries}
    parameters = []
    signature = dict(inspect.signature(function).parameters)
    takes_workspace = signature.pop(WORKSPACE, None) is not None
    for name, given in signature.items():
        spelling, many = _spelling(given.annotation)
        positional = given.kind is not given.KEYWORD_ONLY
        required = given.default is given.empty and not declared.overview
        parameters.append(
            Parameter(name, helps.get(name, ""), spelling, many, positional, required)
        )
    summary = prose.partition("\n")[0]
    return DeclaredOperation(function, declared, summary, prose, tuple(parameters), takes_workspace)


def _spelling(kind: Any) -> tuple[Spelling, bool]:
    """How one value is spelled, and whether there may be several."""
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if origin is Annotated:
        return args[1], False
    if origin in UNIONS:  # with None, which means "not given"
        return _spelling(args[0])
    if origin is Sequence:
        return _spelling(args[0])[0], True
    if origin is Literal:
        return Spelling("|".join(args), {"enum": list(args)}), False
    return (ROM if kind is Rom else PLAIN[kind]), False
