"""The download_file tool."""

import hashlib
import json
import re
from contextlib import suppress
from email.message import Message
from pathlib import PurePosixPath

from pydantic import BaseModel, Field

from apodex_cli.session.jail_paths import full_path, short_name
from apodex_cli.tools.instructions import NAMES
from apodex_cli.tools.tool import Effect, Observation, Tool, typed_tool
from apodex_cli.tools.web import urls
from apodex_cli.tools.web.client import Client, Response
from apodex_cli.tools.web.guard import WebError
from apodex_cli.tools.web_results import DOWNLOAD
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import FileError

_FOLDER = "/workspace/downloads"
_SESSION_BYTES = 512 << 20
_MOST_NAMESAKES = 100
_NAME_BYTES = 150


class Download(BaseModel):
    url: str
    path: str | None = Field(None, description="A mere name goes in downloads/")


def download_tool(client: Client) -> Tool:
    spent = 0

    async def download(call: Download, workspace: Workspace) -> dict[str, object]:
        nonlocal spent
        workspace.require_writable()
        if spent >= _SESSION_BYTES:
            raise WebError(f"This session has downloaded {_SESSION_BYTES >> 20} MiB, which is the limit.")
        response = await client.get(call.url, workspace)
        spent += len(data := response.body)
        path = await _free(await _destination((call.path or "").strip(), response, workspace), workspace)
        source = workspace.jail.mask(_bare(str(response.url)))
        summary = f"--- /dev/null\n+++ {json.dumps(short_name(path), ensure_ascii=False)[1:-1]}\n"
        summary += f"{len(data):,} bytes of {response.media_type or 'an unknown type'} from {source}"
        await workspace.write(path, data, expected=None, diff=summary, verbatim=True)
        return {
            "status": "downloaded",
            "path": path,
            "size_bytes": len(data),
            "sha256": hashlib.sha256(data).hexdigest(),
            "content_type": response.media_type,
            "source_url": _bare(str(urls.parse(call.url))),
            "final_url": source,
            "redirect_count": response.redirects,
        }

    async def run(call: Download, workspace: Workspace, char_budget: int) -> Observation:
        try:
            return Observation(json.dumps(await download(call, workspace), ensure_ascii=False))
        except (WebError, FileError) as error:
            return Observation(json.dumps({"status": "error", "error": str(error)}), ok=False)

    return typed_tool(DOWNLOAD, "Save a file from the web. It replaces none.", Effect.WRITES, Download, run)


async def _destination(asked: str, response: Response, workspace: Workspace) -> PurePosixPath:
    path = full_path(asked) if "/" in asked else full_path(asked, _FOLDER)
    is_folder = path == _FOLDER or asked.endswith("/") or await workspace.existing([f"{path}/"])
    return PurePosixPath(path, _servers_name(response) if is_folder else "")


def _servers_name(response: Response) -> str:
    """It chooses no folder, and nothing that a program would take for its settings or for an option."""
    header = Message()
    header["Content-Disposition"] = response.headers.get("content-disposition", "")
    name = response.url.path
    # The parser raises these for a malformed header.
    with suppress(ValueError, TypeError):
        name = header.get_filename() or name
    name = re.split(r"[/\\]", name)[-1]
    name = re.sub(r"[^\w.+-]+", "_", name).encode()[-_NAME_BYTES:].decode(errors="ignore")
    name = name.lstrip(".-") or "download"
    # The model would be told to follow a file of such a name.
    return f"{name}.txt" if name.casefold() in map(str.casefold, NAMES) else name


async def _free(wanted: PurePosixPath, workspace: Workspace) -> str:
    numbered = (f"{wanted.parent / wanted.stem}-{at}{wanted.suffix}" for at in range(1, _MOST_NAMESAKES))
    paths = [str(wanted), *numbered]
    taken = await workspace.existing(paths)
    if not (path := next((each for each in paths if each not in taken), None)):
        raise WebError(f"There are {_MOST_NAMESAKES} files named like {wanted}. Give another path.")
    return await workspace.jail.resolve(path)


def _bare(url: str) -> str:
    """A query may hold a signature that lets anyone download."""
    return url.partition("?")[0][:500]
