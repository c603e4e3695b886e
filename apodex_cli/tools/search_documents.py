"""The search_documents tool."""

from apodex_cli.documents.views import hits
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.shelf import shelf
from apodex_cli.tools.tool import Observation, Tool
from apodex_cli.tools.workspace import Workspace

_MOST_HITS = 5


class SearchDocuments(Tool):
    name = "search_documents"
    description = "Find the passages in the documents that best match some words or a question."

    query: str

    async def run(self, workspace: Workspace, char_budget: int) -> Observation:
        entries = (await shelf(workspace, await project_files(workspace))).entries
        findings = await workspace.library.search(self.query, entries, _MOST_HITS, workspace.command_timeout)
        return Observation(hits(findings, char_budget))
