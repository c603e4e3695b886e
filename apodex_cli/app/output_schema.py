"""The user's JSON Schema. Its faults are found before the task, and not when the answer is due."""

import json
from typing import TYPE_CHECKING, Any

import jsonschema
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, SchemaResource

if TYPE_CHECKING:
    from referencing._core import Resolver


def checked(schema: dict[str, Any]) -> dict[str, Any]:
    """Raises ValueError."""
    try:
        json.dumps(schema, allow_nan=False)
        jsonschema.Draft202012Validator.check_schema({"$schema": schema.get("$schema", "")})
        jsonschema.validators.validator_for(schema).check_schema(schema)
        root = DRAFT202012.detect(schema).create_resource(schema)
        _follow_references(root, Registry().resolver_with_root(root))
    except jsonschema.SchemaError as error:
        raise ValueError(f"not a JSON Schema at {error.json_path}: {error.message[:200]}") from None
    except Unresolvable as error:
        raise ValueError(f"the $ref {error.ref!r} is not in the file, and nothing is fetched") from None
    except (RecursionError, TypeError) as error:
        raise ValueError(f"not a JSON Schema: {error}") from None
    # The empty schema allows any JSON, which is not the same as having none.
    return schema or {"description": "Any JSON value."}


def _follow_references(resource: SchemaResource, resolver: "Resolver[Any]") -> None:
    resolver = resolver.in_subresource(resource)
    if not isinstance(resource.contents, bool) and "$ref" in resource.contents:
        resolver.lookup(resource.contents["$ref"])
    for inner in resource.subresources():
        _follow_references(inner, resolver)
