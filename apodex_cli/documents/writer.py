"""Runs the writers in a jail, which can change none of the user's files."""

import base64
import pickle
from collections.abc import Sequence

from pydantic import BaseModel

from apodex_cli.documents.blocks import Block, Unwritable
from apodex_cli.documents.python_jail import PythonJail
from sandbox.plan import Access

_SECONDS = 300


class _Answer(BaseModel):
    data: str = ""
    remarks: list[str] = []
    error: str = ""


async def render(jail: PythonJail, suffix: str, blocks: Sequence[Block]) -> tuple[bytes, list[str]]:
    """The file, and what its author should know of it."""
    # Pickles go only into the jail. What comes out is JSON.
    order = base64.b64encode(pickle.dumps(blocks, protocol=5)).decode()
    result, lines = await jail.run(
        "apodex_cli.documents.writers.main", [suffix], stdin=order, timeout=_SECONDS, access=Access(only=())
    )
    if result.exit_code or not lines:
        cause = result.note or ("It ran out of time." if result.timed_out else "The writer crashed.")
        raise Unwritable(f"The file could not be made. {cause}")
    if lines[-1] == "null":
        raise jail.lacking()
    if (answer := _Answer.model_validate_json(lines[-1])).error:
        raise Unwritable(answer.error)
    return base64.b64decode(answer.data), answer.remarks
