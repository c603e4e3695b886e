"""Writes a prompt's blocks as one request, in which a linked file is an @mention."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema

from apodex_cli.agent.briefing.briefing import mentioned_in
from apodex_cli.app.controller import Controller
from apodex_cli.documents.kinds import is_picture
from apodex_cli.documents.lines import bare_lines
from apodex_cli.frontends.acp.markup import fenced
from apodex_cli.frontends.acp.paths import in_jail
from apodex_cli.frontends.questions import confirmed
from apodex_cli.session.events import Notice
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.status import UsageError
from apodex_cli.tools.files import open_text
from apodex_cli.tools.tool import ToolError
from apodex_cli.tools.view_image import as_file
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import FileError, MissingFile

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)

_LONGEST_QUOTE = 2000
_LARGEST_PICTURE = 32 << 20


def typed_text(blocks: Sequence[Block]) -> str:
    return _joined([block.text for block in blocks if isinstance(block, schema.TextContentBlock)])


async def request_text(blocks: Sequence[Block], controller: Controller) -> str:
    parts = []
    for block in blocks:
        match block:
            case schema.TextContentBlock(text=text):
                parts.append(text)
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                parts.append(await _attached(controller, resource.uri, resource.text))
            case schema.ResourceContentBlock(uri=uri):
                parts.append(await _attached(controller, uri, None))
            case schema.EmbeddedResourceContentBlock(resource=resource) if _file(resource.uri):
                parts.append(await _attached(controller, resource.uri, None))
            case schema.ImageContentBlock(data=data, mime_type=kind):
                parts.append(await _pasted(controller, data, kind))
            case schema.EmbeddedResourceContentBlock(
                resource=schema.BlobResourceContents(blob=data, mime_type=str(kind))
            ) if kind.startswith("image/"):
                parts.append(await _pasted(controller, data, kind))
            case _:
                _tell(controller, "An attachment is left out: apodex takes only text, files and pictures.")
    return _joined(parts)


async def _pasted(controller: Controller, encoded: str, kind: str) -> str:
    subtype = kind.lower().removeprefix("image/")
    if not (subtype.isalpha() and is_picture(f"picture.{subtype}")):
        raise UsageError(f"A picture of the type {kind!r} cannot be read. Attach it as PNG or JPEG.")
    if len(encoded) * 3 // 4 > _LARGEST_PICTURE:
        raise UsageError(f"A picture may have {_LARGEST_PICTURE >> 20} MiB. Attach a smaller copy.")
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        raise UsageError("The editor sent a picture that is not in Base64. Attach it as a file.") from None
    return _mention(await as_file((await controller.ready()).workspace, data, subtype))


async def _attached(controller: Controller, uri: str, text: str | None) -> str:
    """An editor may attach the open file unasked, so this opens nothing that is secret, hidden or outside."""
    file = _file(uri)
    path = file and in_jail(controller.session, file)
    if file and not path and file.exists():
        if not await confirmed(f"Show {file} to the model, read-only?"):
            return ""
        path = await controller.attach(file)
    if not (file and path):
        return _inert(uri) if text is None else await _quoted((await controller.ready()).workspace, uri, text)
    workspace, name = (await controller.ready()).workspace, short_name(path)
    workspace.jail.secrets.refresh()
    if workspace.jail.is_secret(path):
        _tell(
            controller,
            f"The secrets in {name} stay masked. To show them, type {_mention(name)} as plain text.",
        )
        return _inert(name)
    fragment = urlsplit(uri).fragment
    lines = f"#{fragment}" if fragment else ""
    if text is None:
        return _inert(name) if file.is_dir() else f"{_mention(name)} {_inert(lines)}".rstrip()
    try:
        if bare_lines((await open_text(workspace, path)).text) == bare_lines(workspace.jail.mask(text)):
            return _mention(name)
    except (MissingFile, ToolError):
        pass
    except FileError as error:
        _tell(controller, f"{name} is left out. {error}")
        return _inert(name)
    return await _quoted(workspace, name + lines, text)


async def _quoted(workspace: Workspace, label: str, text: str) -> str:
    """For a selection, or what is not saved. A long text becomes a file, to be cut to the window."""
    text = workspace.jail.mask(text)
    # In the request, an @path in it would count as the user's, and unmask that file.
    if len(text) <= _LONGEST_QUOTE and not mentioned_in(text):
        return f"\n{_inert(label)}, in the editor:\n{fenced(text)}\n"
    if not (copy := await workspace.spill(text)):
        raise UsageError(f"{label} could not be saved for the model. Check the free disk space.")
    return f"{_inert(label)} (the editor's text is copied to @{copy})"


def _file(uri: str) -> Path | None:
    if not uri.startswith(("file:///", "file://localhost/")):
        return None
    path = unquote(urlsplit(uri).path, errors="surrogateescape")
    return None if "\0" in path else Path(path)


def _mention(name: str) -> str:
    return next((form for form in (f"@{name}", f'@"{name}"') if mentioned_in(form) == [name]), _inert(name))


def _inert(text: str) -> str:
    """Keeps it from being read as a mention."""
    return re.sub(r"(?<!\S)@", r"\\@", text)


def _joined(parts: Sequence[str]) -> str:
    text = ""
    for part in filter(None, parts):
        text += part if text[-1:].isspace() or part[0].isspace() else f" {part}"
    return text.strip()


def _tell(controller: Controller, text: str) -> None:
    controller.session.log.show(Notice(text=text))
