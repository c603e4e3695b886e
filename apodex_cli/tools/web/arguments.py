"""An argument that is one text or several."""

import json
from contextlib import suppress

MOST = 8


def listed(given: str | list[str]) -> list[str]:
    """A model that is held to no schema, or to that of a string, may quote the list."""
    if isinstance(given, list):
        return given
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(given), list) and all(isinstance(each, str) for each in items):
            return items
    return [given]
