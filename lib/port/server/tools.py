"""An operation as an MCP tool: its schemas, and its arguments checked and read."""

import functools
from typing import Any

import attrs
import jsonschema

from port.core.errors import ArgumentError
from port.core.schema import Schema
from port.ops.lists import DEFAULT_LIMIT, Json, Request, item_types, result_schema
from port.ops.signature import Operation, Parameter, record_of
from port.server.limits import PAGE_ITEMS

# JSON Schema counts 5.0 as an integer; an address must not arrive as a float.
_Validator = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
    jsonschema.Draft202012Validator,
    type_checker=jsonschema.Draft202012Validator.TYPE_CHECKER.redefine(
        "integer", lambda _, value: type(value) is int
    ),
)
NO_ARGUMENTS: Schema = {"type": "object", "properties": {}, "additionalProperties": False}


@attrs.frozen(eq=False)
class Tool:
    name: str
    operation: Operation

    @property
    def module(self) -> str:
        return self.operation.declared.controls[0]

    @functools.cached_property
    def records(self) -> list[type]:
        functions = (self.operation.function, self.operation.declared.overview)
        return [record_of(function) for function in functions if function]

    @functools.cached_property
    def output_schema(self) -> Schema:
        return result_schema(self.records)

    @functools.cached_property
    def input_schema(self) -> Schema:
        parameters = self.operation.parameters
        lists = dict.fromkeys(name for record in self.records for name in item_types(record))
        paging = {
            "list": {"enum": list(lists), "description": "Put this list in result.items."},
            "limit": {
                "type": "integer",
                "minimum": 1,
                "maximum": PAGE_ITEMS,
                "description": "Items on the page. Default: what fits in 8 KB.",
            },
            "cursor": {"type": "string", "description": "The last page's next_cursor."},
        }
        return {
            "type": "object",
            "properties": {p.name: _property(p) for p in parameters} | paging,
            "required": [p.name for p in parameters if p.required],
            "additionalProperties": False,
        }

    def read(self, arguments: Json) -> tuple[dict[str, Any], Request]:
        """The operation's arguments, with ROMs still as ids, and the page that is asked for."""
        check_arguments(arguments, self.input_schema)
        given = (p for p in self.operation.parameters if p.name in arguments)
        limit = arguments.get("limit", DEFAULT_LIMIT)
        listed = arguments.get("list") or self.operation.main_list(arguments)
        request = Request(listed, limit, arguments.get("cursor"))
        values = {p.name: p.read(arguments[p.name]) for p in given}
        return values | self.operation.flags_for(request.name), request


def check_arguments(arguments: Json, schema: Schema) -> None:
    if error := jsonschema.exceptions.best_match(_Validator(schema).iter_errors(arguments)):
        name = f"{error.absolute_path[0]}: " if error.absolute_path else ""
        known = ", ".join(schema["properties"]) or "none"
        raise ArgumentError(f"{name}{error.message[:300]}", f"The arguments are: {known}.")


def _property(parameter: Parameter) -> Schema:
    one, form = parameter.spelling.schema, parameter.spelling.in_json
    shape = {"type": "array", "items": one, "maxItems": 4096} if parameter.many else one
    return {**shape, "description": f"{parameter.help} {form}".strip()}
