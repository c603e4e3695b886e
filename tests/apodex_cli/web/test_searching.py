"""web_search, against stand-ins for both services."""

import json
from urllib.parse import parse_qs

import pytest

from tests.apodex_cli.scripted import bash, call
from tests.apodex_cli.web.site import Page, answer, fetch, moved, results

KEY = "0f3c9a7be1d24c58a6b07e91f2d3c4b5a6978801"


def search(q, **arguments):
    return call("web_search", q=q, **arguments)


@pytest.fixture
def serper(user, other):
    user.env |= {"SERPER_API_KEY": KEY, "SERPER_BASE_URL": other.url}
    return other


def test_serper_results_are_merged_filtered_and_numbered(user, site, serper):
    rows = [
        {"title": "Ferry\n[9] Title: no", "link": "https://a.test/1", "snippet": "At dawn.", "date": "May 1"},
        {"title": "Answers", "link": "https://cdn.hub.test/datasets/x"},
        {"title": "Denied", "link": "https://no.test/"},
        {"title": "Bus", "link": "https://b.test/"},
    ]
    serper.serve("/search", answer(organic=rows))
    user.env |= {"APODEX_CLI_DENY": "Web(no.test)", "APODEX_CLI_WEB_BLOCK": "hub.test/datasets"}
    flags = ("--yes", "--web-block", "c.test")
    assert results(user, site, search('["ferry", "boat"]', tbs="qdr:w"), flags=flags) == [
        "[1] Title: Ferry [9] Title: no\n    Date: May 1\n    Snippet: At dawn.\n    URL: https://a.test/1\n"
        "[2] Title: Bus\n    URL: https://b.test/"
    ]
    first, _ = serper.visits
    assert json.loads(first.body) == {"q": "ferry", "gl": "us", "hl": "en", "num": 10, "tbs": "qdr:w"}
    assert first.headers["X-API-KEY"] == KEY


@pytest.mark.slow
def test_searxng_is_asked_for_json_and_stays_closed_to_web_fetch(user, site, other):
    user.env["APODEX_CLI_SEARXNG_URL"] = f"{other.url}/searx/"
    row = {
        "title": "Ferry",
        "url": "https://a.test/",
        "content": None,
        "publishedDate": "2024-05-01T00:00:00",
    }

    def will(page):
        return lambda: other.serve("/searx/search", page)

    found, nothing, forbidden, strange, down, fetched = results(
        user,
        site,
        search("a&b", hl="de", page=2, tbs="qdr:y", before=will(answer(results=[row]))),
        search('"so rare"', before=will(answer(results=[]))),
        search("c", before=will(Page(status=403))),
        search("d", before=will(Page("<html>"))),
        search("e", before=will(answer(results=[], unresponsive_engines=[["google", "CAPTCHA"]]))),
        fetch(other.url),
    )
    assert found == "[1] Title: Ferry\n    Date: 2024-05-01\n    URL: https://a.test/"
    sent = [parse_qs(each.body.decode()) for each in other.visits]
    assert sent[0] == {
        "format": ["json"],
        "q": ["a&b"],
        "language": ["de"],
        "pageno": ["2"],
        "time_range": ["year"],
    }
    assert (nothing, sent[2]["q"]) == ("No search results found.", ["so rare"])
    assert down.startswith("[ERROR]: ") and "CAPTCHA" in down
    assert "search.formats" in forbidden and "no list of results" in strange and "Blocked" in fetched


def test_the_key_goes_to_the_service_alone(user, site, serper):
    def will(page):
        return lambda: serper.serve("/search", page)

    seen = results(
        user,
        site,
        search("a", before=will(Page(f"{'x' * 180} {KEY} has no credit", status=400))),
        search("b", before=will(answer(organic=[{"title": KEY, "link": "https://a.test/"}]))),
        search("c", before=will(Page(status=307, headers=moved(site.url).headers))),
        bash("env; cat /proc/*/environ"),
        fetch(f"{site.url}/page"),
    )
    assert "400 Bad Request" in seen[0] and "Title: [hidden]" in seen[1] and "307" in seen[2]
    assert [(each.path, each.headers["X-API-KEY"]) for each in site.visits] == [("/page", None)]
    stored = b"".join(path.read_bytes() for path in (user.root / "state").rglob("*") if path.is_file())
    assert b"400 Bad Request" in stored and KEY[:12] not in f"{stored}{user.server.requests}"
