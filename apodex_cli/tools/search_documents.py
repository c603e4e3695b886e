"""The search_documents tool."""

from dataclasses import replace

from pydantic import BaseModel, Field

from apodex_cli.documents.views import hits, most_passages
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.shelf import shelf
from apodex_cli.tools.tool import Effect, Observation, typed_tool
from apodex_cli.tools.workspace import Workspace

_ICON = 4096
"""A picture of the project with no more bytes than this is not searched."""


class Query(BaseModel):
    query: str
    offset: int | None = Field(None, ge=0, le=10_000, description="How many of the best passages to skip")


async def _run(call: Query, workspace: Workspace, char_budget: int) -> Observation:
    held = await shelf(workspace, await project_files(workspace))
    pictures = await workspace.library.entries(held.pictures)
    entries = [*held.entries, *(each for each in pictures if each.size > _ICON or each.path in held.inputs)]
    skipped, most = call.offset or 0, most_passages(char_budget)
    found = await workspace.library.search(call.query, entries, skipped + most, workspace.command_timeout)
    return Observation(hits(replace(found, passages=found.passages[skipped:]), char_budget))


SEARCH_DOCUMENTS = typed_tool(
    "search_documents",
    "Find the passages in the documents that best match some words or a question.",
    Effect.READS,
    Query,
    _run,
    advanced=("offset",),
)
