"""The view_image tool."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel

from apodex_cli.tools.tool import Effect, Observation, ToolError, typed_tool
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import StaleFile
from sandbox.plan import Access


class View(BaseModel):
    image_path_or_url: str
    question: str | None = None


@dataclass(frozen=True)
class Viewing(Observation):
    """Only the model can look, so the loop asks it, and its answer takes the place of this."""

    path: str = ""
    question: str = ""


async def view_image(call: View, workspace: Workspace, char_budget: int) -> Observation:
    path = call.image_path_or_url
    if not path.strip():
        raise ToolError("Give the path of a picture.")
    if path.lower().startswith(("http://", "https://")):
        raise ToolError("view_image fetches nothing. Download the picture first, then give its path.")
    return Viewing("", path=path, question=call.question or "")


async def as_file(workspace: Workspace, picture: bytes, subtype: str) -> str:
    """Its path in the jail's /tmp, from where it goes the way of any other. Raises FileError."""
    path = f"/tmp/picture-{hashlib.sha256(picture).hexdigest()[:16]}.{subtype}"
    with suppress(StaleFile):
        await workspace.jail.write(path, picture, expected=None, access=Access(only=()))
    return path


VIEW_IMAGE = typed_tool(
    "view_image", "Look at a picture file, and answer a question about it.", Effect.READS, View, view_image
)
