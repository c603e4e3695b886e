"""The search services: what each is sent, and how its answer is read."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol
from urllib.parse import urlencode

from httpx2 import URL
from pydantic import BaseModel, Field, PositiveInt

from apodex_cli.session.status import UsageError
from apodex_cli.tools.web import urls
from apodex_cli.tools.web.guard import WebError
from apodex_cli.tools.web_results import Hit

_SERPER = "https://google.serper.dev"
_PERIODS = {"qdr:h": "day", "qdr:d": "day", "qdr:w": "week", "qdr:m": "month", "qdr:y": "year"}


class Search(BaseModel):
    q: str | list[str] = Field(description="One query, or a list")
    gl: str | None = Field(None, description="Country, such as us")
    hl: str | None = Field(None, description="Language, such as en")
    location: str | None = None
    num: int = Field(10, ge=1, le=100)
    tbs: str | None = Field(
        None, description="Only the past day, week, month or year: qdr:d, qdr:w, qdr:m, qdr:y"
    )
    page: PositiveInt | None = None
    autocorrect: bool | None = None


class Engine(Protocol):
    @property
    def url(self) -> URL: ...

    @property
    def key(self) -> str: ...

    @property
    def if_refused(self) -> str:
        """What the user can do about a 401 or a 403."""

    def request(self, query: str, call: Search) -> tuple[Mapping[str, str], bytes]:
        """The headers and the body."""

    def hits(self, answer: Any) -> list[Hit]: ...


@dataclass(frozen=True)
class Serper:
    url: URL
    key: str = field(repr=False)
    if_refused = "The user must check SERPER_API_KEY."

    def request(self, query: str, call: Search) -> tuple[Mapping[str, str], bytes]:
        fields = {"gl": "us", "hl": "en", **call.model_dump(exclude_none=True), "q": query}
        return {"X-API-KEY": self.key, "Content-Type": "application/json"}, json.dumps(fields).encode()

    def hits(self, answer: Any) -> list[Hit]:
        return [Hit(*_texts(each, "title", "link", "snippet", "date")) for each in answer.get("organic", ())]


@dataclass(frozen=True)
class SearXNG:
    url: URL
    key = ""
    if_refused = "The user must add json to search.formats in its settings.yml."

    def request(self, query: str, call: Search) -> tuple[Mapping[str, str], bytes]:
        fields = {
            "q": query,
            "language": call.hl,
            "pageno": call.page,
            "time_range": _PERIODS.get(call.tbs or ""),
        }
        form = urlencode({"format": "json"} | {name: value for name, value in fields.items() if value})
        return {"Content-Type": "application/x-www-form-urlencoded"}, form.encode()

    def hits(self, answer: Any) -> list[Hit]:
        # It answers 200 even if each engine behind it has failed.
        if not answer["results"] and (failed := answer.get("unresponsive_engines")):
            raise WebError(f"Nothing was found, but these search engines failed: {ascii(failed)[:300]}")
        rows = (_texts(each, "title", "url", "content", "publishedDate") for each in answer["results"])
        return [Hit(title, url, snippet, date.partition("T")[0]) for title, url, snippet, date in rows]


def configured(searxng_url: str | None) -> Engine | None:
    """A setting of apodex's own comes before a variable that another program may have asked for."""
    if searxng_url:
        return SearXNG(_endpoint("searxng_url", searxng_url))
    if not (key := os.environ.get("SERPER_API_KEY", "").strip()):
        return None
    if not (key.isascii() and key.isprintable()):
        raise UsageError("SERPER_API_KEY holds characters that HTTP cannot carry. Set it again.")
    return Serper(_endpoint("SERPER_BASE_URL", os.environ.get("SERPER_BASE_URL") or _SERPER), key)


def _endpoint(setting: str, base: str) -> URL:
    try:
        url = urls.parse(base)
    except ValueError as error:
        raise UsageError(f"Bad {setting}: {error}.") from None
    return url.copy_with(path=f"{url.path.rstrip('/').removesuffix('/search')}/search")


def _texts(row: Any, *names: str) -> list[str]:
    """JSON can hold half of a surrogate pair, which the log cannot."""
    return [str(row.get(name) or "").encode(errors="replace").decode() for name in names]
