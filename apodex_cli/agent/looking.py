"""Opens a picture for the model, at a size that suits its window, or reads the text in it."""

from apodex_cli.agent.prompting import prompt
from apodex_cli.session import pictures
from apodex_cli.session.events import Attached
from apodex_cli.session.jail_paths import short_name
from apodex_cli.tools.read import Read, read_file
from apodex_cli.tools.spelling import as_stored
from apodex_cli.tools.tool import ToolError
from apodex_cli.tools.view_image import as_file
from apodex_cli.tools.workspace import Workspace
from inference.picture import PIXELS_PER_TOKEN
from sandbox.errors import FileError, MissingFile


async def open_picture(workspace: Workspace, path: str, tokens: int) -> tuple[Attached, str]:
    """It is kept with the session. With it comes a sentence on what is left out, if anything is."""
    try:
        picture, frames = await workspace.pictures.open(path, tokens * PIXELS_PER_TOKEN)
    except MissingFile:
        if (stored := await as_stored(workspace, path, among_inputs=True)) == path:
            raise
        return await open_picture(workspace, stored, tokens)
    name = short_name(path)
    caveat = prompt("first_frame", name=name, frames=frames) if frames > 1 else ""
    return pictures.keep(workspace.ledger.log.path, name, picture), caveat


async def read_picture(workspace: Workspace, path: str, char_budget: int) -> str:
    """What OCR finds in it, or why nothing."""
    try:
        return (await read_file(Read(path=path), workspace, char_budget)).text
    except (FileError, ToolError) as error:
        return str(error)


async def read_kept(workspace: Workspace, attached: Attached, char_budget: int) -> str:
    """The same for the session's copy, since the file may be gone, or be another picture by now."""
    if not (picture := pictures.load(workspace.ledger.log.path, attached)):
        return ""
    try:
        path = await as_file(workspace, picture.png, "png")
    except FileError as error:
        return str(error)
    return (await read_picture(workspace, path, char_budget)).replace(path, attached.name)
