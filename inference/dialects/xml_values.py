"""Arguments that are written without quotes, so that only the schema tells their type."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from inference.constraint import json_rule

Schema = Mapping[str, Any]

_JSON_TYPES = {"integer": (int,), "number": (int, float), "array": (list,), "object": (dict,)}


def spell(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)


class Parameter:
    def __init__(self, schema: Schema, definitions: Schema) -> None:
        self._definitions = definitions
        options = list(options_of(schema, definitions))
        self._constants = [option["const"] for option in options if "const" in option]
        kinds = [option for option in options if "const" not in option]
        self._typed = [option for option in kinds if option.get("type", "string") != "string"]
        self.is_text = len(self._typed) < len(kinds)

    def alternatives(self) -> list[str]:
        """Lark expressions for the values of a parameter that is not text."""
        literals = [json.dumps(spelling, ensure_ascii=False) for spelling in self._spellings()]
        return literals + [json_rule({**option, "$defs": self._definitions}) for option in self._typed]

    def read(self, text: str) -> Any:
        spellings = self._spellings()
        # A constant's last line break may have been taken for the one before the closing tag.
        for spelling in (text, f"{text}\n"):
            if spelling in spellings:
                return spellings[spelling]
        if not self.is_text:
            return json.loads(text, strict=False)
        with suppress(ValueError):
            if self._typed and any(
                type(value := json.loads(text)) in _JSON_TYPES.get(option["type"], ())
                for option in self._typed
            ):
                return value
        return text

    def _spellings(self) -> dict[str, Any]:
        others = [value for value in self._constants if not isinstance(value, str)]
        return {json.dumps(value, ensure_ascii=False): value for value in others} | {
            spell(value): value for value in self._constants
        }


def options_of(schema: Schema, definitions: Schema) -> Iterator[Schema]:
    """The schema as a choice between constants and single types. What cannot be followed allows anything."""
    if "$ref" in schema:
        yield from options_of(definitions.get(schema["$ref"].removeprefix("#/$defs/"), {}), definitions)
    elif "const" in schema or "enum" in schema:
        yield from ({"const": value} for value in schema.get("enum", [schema.get("const")]))
    elif branches := schema.get("anyOf") or schema.get("oneOf"):
        for branch in branches:
            yield from options_of(branch, definitions)
    elif isinstance(schema.get("type"), list):
        for kind in schema["type"]:
            yield from options_of({**schema, "type": kind}, definitions)
    elif schema.get("type") == "boolean":
        yield from ({"const": True}, {"const": False})
    else:
        yield {"const": None} if schema.get("type") == "null" else schema


def properties_of(schema: Schema) -> dict[str, Schema]:
    properties = {key: {} for key in schema.get("required", ())} | schema.get("properties", {})
    return {key: {} if each is True else each for key, each in properties.items() if each is not False}


def parameters_of(schema: Schema) -> dict[str, Parameter]:
    return {key: Parameter(each, schema.get("$defs", {})) for key, each in properties_of(schema).items()}
