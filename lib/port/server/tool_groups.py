"""Group the operations that share one tool name, and choose among them by arguments."""

import functools
from collections.abc import Iterable

import attrs

from port.core.errors import ArgumentError
from port.core.schema import Schema
from port.ops.support.paging import Json
from port.ops.support.signature import DeclaredOperation
from port.server.reply import stamped_schema
from port.server.tools import Tool, check_arguments


@attrs.frozen(eq=False)
class ToolGroup:
    name: str
    tools: tuple[Tool, ...]

    @property
    def modules(self) -> tuple[str, ...]:
        return tuple(module for tool in self.tools for module in tool.modules)

    @property
    def records(self) -> list[type]:
        return [record for tool in self.tools for record in tool.records]

    @property
    def description(self) -> str:
        several = len(self.tools) > 1
        texts = (f"With {_needs(t)}: " * several + t.operation.description for t in self.tools)
        return " ".join(" ".join(texts).split())

    @functools.cached_property
    def output_schema(self) -> Schema:
        return stamped_schema(self.records)

    @functools.cached_property
    def input_schema(self) -> Schema:
        schemas = [tool.input_schema for tool in self.tools]
        properties = {key: value for one in schemas for key, value in one["properties"].items()}
        lists = dict.fromkeys(name for one in schemas for name in one["properties"]["list"]["enum"])
        properties["list"] = {**properties["list"], "enum": list(lists)}
        required = [key for key in properties if all(key in one["required"] for one in schemas)]
        return {**schemas[0], "properties": properties, "required": required}

    def choose(self, arguments: Json) -> Tool:
        """Of those whose required arguments are all there, the one that requires the most."""
        check_arguments(arguments, self.input_schema)
        fitting = [t for t in self.tools if arguments.keys() >= set(t.input_schema["required"])]
        if not fitting:
            choices = "; or ".join(map(_needs, self.tools))
            raise ArgumentError("required arguments are missing", f"Give {choices}.")
        return max(fitting, key=lambda tool: len(tool.input_schema["required"]))


def _needs(tool: Tool) -> str:
    return " and ".join(tool.input_schema["required"])


def by_name(operations: Iterable[DeclaredOperation]) -> dict[str, ToolGroup]:
    tools: dict[str, list[Tool]] = {}
    for operation in operations:
        if name := operation.declared.tool:
            tools.setdefault(name, []).append(Tool(name, operation))
    return {name: ToolGroup(name, tuple(forms)) for name, forms in tools.items()}
