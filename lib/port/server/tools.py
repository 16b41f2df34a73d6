"""Make an operation's MCP schemas, and check and read its arguments."""

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import jsonschema

from port.core.errors import ArgumentError
from port.core.schema import Schema
from port.ops.support.paging import DEFAULT_LIMIT, Json, PageRequest, item_types
from port.ops.support.signature import DeclaredOperation, Parameter, record_of
from port.server.limits import PAGE_ITEMS
from port.server.pictures import PAINTERS, PICTURE

# JSON Schema counts 5.0 as an integer; an address must not arrive as a float.
_Validator = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
    jsonschema.Draft202012Validator,
    type_checker=jsonschema.Draft202012Validator.TYPE_CHECKER.redefine(
        "integer", lambda _, value: type(value) is int
    ),
)


@attrs.frozen(eq=False)
class Tool:
    name: str
    operation: DeclaredOperation

    @property
    def modules(self) -> tuple[str, ...]:
        """Those whose receipts it needs."""
        return self.operation.declared.controls

    @functools.cached_property
    def records(self) -> list[type]:
        functions = (self.operation.function, self.operation.declared.overview)
        return [record_of(function) for function in functions if function]

    @functools.cached_property
    def input_schema(self) -> Schema:
        parameters = self.operation.parameters
        properties = {p.name: _property(p) for p in parameters}
        if painter := PAINTERS.get(self.name):
            properties[PICTURE] = {"type": "boolean", "description": painter.help}
        return paged_input_schema(
            properties, [p.name for p in parameters if p.required], self.records
        )

    def read(self, arguments: Json) -> tuple[dict[str, Any], PageRequest]:
        """The operation's arguments, with ROMs still as ids, and the page that is asked for."""
        check_arguments(arguments, self.input_schema)
        given = (p for p in self.operation.parameters if p.name in arguments)
        request = page_asked(arguments, self.operation.main_list(arguments))
        values = {p.name: p.read(arguments[p.name]) for p in given}
        if arguments.get(PICTURE):
            values |= PAINTERS[self.name].implies
        return values | self.operation.flags_for(request.name), request


def paged_input_schema(properties: Schema, required: list[str], records: Sequence[type]) -> Schema:
    """With the arguments for paging. The server's instructions explain those once for all."""
    lists = dict.fromkeys(name for record in records for name in item_types(record))
    paging = {
        "list": {"enum": list(lists)},
        "limit": {"type": "integer", "minimum": 1, "maximum": PAGE_ITEMS},
        "cursor": {"type": "string"},
    }
    return {
        "type": "object",
        "properties": properties | paging,
        "required": required,
        "additionalProperties": False,
    }


def page_asked(arguments: Json, main_list: str | None = None) -> PageRequest:
    limit = arguments.get("limit", DEFAULT_LIMIT)
    return PageRequest(arguments.get("list", main_list), limit, arguments.get("cursor"))


def check_arguments(arguments: Json, schema: Schema) -> None:
    if error := jsonschema.exceptions.best_match(_Validator(schema).iter_errors(arguments)):
        name = f"{error.absolute_path[0]}: " if error.absolute_path else ""
        known = ", ".join(schema["properties"]) or "none"
        raise ArgumentError(f"{name}{error.message[:300]}", f"The arguments are: {known}.")


def _property(parameter: Parameter) -> Schema:
    one, form = parameter.spelling.schema, parameter.spelling.in_json
    shape = {"type": "array", "items": one, "maxItems": 4096} if parameter.many else one
    said = f"{parameter.help} {form}".strip()
    return {**shape, "description": said} if said else shape
