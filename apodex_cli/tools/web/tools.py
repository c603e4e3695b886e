"""The web tools of a session, which share what the user has approved."""

from apodex_cli.tools.tool import Tool
from apodex_cli.tools.web import engines
from apodex_cli.tools.web.client import Client
from apodex_cli.tools.web.download import download_tool
from apodex_cli.tools.web.fetch import fetch_tool
from apodex_cli.tools.web.guard import Guard
from apodex_cli.tools.web.pages import PageReader
from apodex_cli.tools.web.search import search_tool


def web_tools(guard: Guard, reader: PageReader, searxng_url: str | None) -> list[Tool]:
    client, engine = Client(guard), engines.configured(searxng_url)
    searching = [search_tool(client, engine)] if engine else []
    return [*searching, fetch_tool(client, reader), download_tool(client)]
