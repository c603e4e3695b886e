"""The web_search tool."""

import json

from apodex_cli.documents.document import one_line
from apodex_cli.documents.views import fitting
from apodex_cli.tools.tool import Effect, Observation, Tool, typed_tool
from apodex_cli.tools.web import urls
from apodex_cli.tools.web.arguments import MOST, listed
from apodex_cli.tools.web.client import Client
from apodex_cli.tools.web.engines import Engine, Search
from apodex_cli.tools.web.guard import WebError, refuse_secrets
from apodex_cli.tools.web_results import FAILED, SEARCH, Hit, write_hits
from apodex_cli.tools.workspace import Workspace


def search_tool(client: Client, engine: Engine) -> Tool:
    def without_key(text: str) -> str:
        """A service may quote what it was sent."""
        return text.replace(engine.key, "[hidden]") if engine.key else text

    def is_open(hit: Hit, workspace: Workspace) -> bool:
        try:
            return not client.guard.refusal(urls.parse(hit.url), workspace)
        except ValueError:
            return False

    async def hits_for(query: str, call: Search, workspace: Workspace) -> list[Hit]:
        response = await client.ask(engine.url, workspace, *engine.request(query, call))
        text = without_key(response.body.decode(errors="replace"))
        if response.status != 200:
            detail = engine.if_refused if response.status in (401, 403) else one_line(text[:200])
            raise WebError(f"The search service answered {response.status_line}. {detail}".strip())
        try:
            found = engine.hits(json.loads(text))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise WebError(
                "The search service sent no list of results. The user must check its URL."
            ) from None
        found = [hit for hit in found if is_open(hit, workspace)][: call.num]
        # Models often quote a phrase that no page has word for word.
        if not found and (unquoted := query.replace('"', "").strip()) not in ("", query):
            return await hits_for(unquoted, call, workspace)
        return found

    async def run(call: Search, workspace: Workspace, char_budget: int) -> Observation:
        queries = dict.fromkeys(filter(None, map(str.strip, listed(call.q))))
        if not 0 < len(queries) <= MOST:
            return Observation(f"{FAILED}q is required, and takes 1 to {MOST} queries.", ok=False)
        by_url: dict[str, Hit] = {}
        try:
            refuse_secrets(workspace, *queries, *filter(None, (call.gl, call.hl, call.location, call.tbs)))
            for query in queries:
                for hit in await hits_for(query, call, workspace):
                    by_url.setdefault(hit.url, hit)
        except WebError as error:
            return Observation(without_key(f"{FAILED}{error}"), ok=False)
        entries = write_hits(by_url.values())
        shown = fitting(entries, char_budget) or entries[:1]
        if left := len(entries) - len(shown):
            shown.append(f"[{left} more results did not fit.]")
        return Observation(without_key("\n".join(shown)) or "No search results found.")

    advanced = tuple(name for name in Search.model_fields if name != "q")
    return typed_tool(SEARCH, "Search the web.", Effect.READS, Search, run, advanced)
