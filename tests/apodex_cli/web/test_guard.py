"""The guard by itself. Nothing here connects to anything."""

import pytest

from apodex_cli.tools.rules import Call, Rule, Rules
from apodex_cli.tools.web import urls
from apodex_cli.tools.web.guard import Blocked, Guard
from apodex_cli.tools.web.urls import PrivateHost, Site

NOT_PUBLIC = """
    127.0.0.1 127.1 2130706433 0x7f000001 0x7F.1 0177.0.0.1 017700000001 127.0.0.1. 0 0.0.0.0 １２７.０.０.１
    127。0。0。1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.8 198.18.0.1 192.0.2.1
    240.0.0.1 255.255.255.255 [::1] [::] [0:0:0:0:0:0:0:1] [::ffff:127.0.0.1] [::ffff:a01:203] [::10.1.2.3]
    [64:ff9b::10.1.2.3] [64:ff9b:1::1] [2002:a01:203::] [2001::1] [fe80::1] [fe80::1%25eth0] [fec0::1]
    224.0.0.1 [fd00::1] [ff0e::1] %31%32%37.0.0.1 public.test@127.0.0.1 inside.test INSIDE.test. both.test
    mapped.test
"""  # noqa: RUF001
PUBLIC = "93.184.215.14"


@pytest.fixture(autouse=True)
def zone(names):
    names.update({"inside.test": ["10.1.2.3"], "public.test": [PUBLIC], "both.test": [PUBLIC, "127.0.0.1"]})
    names["mapped.test"] = ["::ffff:192.168.0.1"]


async def reaches(url, *private):
    try:
        return [*map(str, await Guard(private=private).locate(urls.parse(url)))]
    except (Blocked, ValueError):
        return []


async def test_no_spelling_of_an_address_that_is_not_public_passes():
    assert [host for host in NOT_PUBLIC.split() if await reaches(f"http://{host}/")] == []


async def test_public_addresses_pass():
    for host in (PUBLIC, "public.test", "PUBLIC.test.", f"[::ffff:{PUBLIC}]", "1572394766"):
        assert await reaches(f"http://{host}:81/") == [PUBLIC]
    assert await reaches("http://[2606:2800::1]/") and await reaches(f"http://[64:ff9b::{PUBLIC}]/")


@pytest.mark.parametrize(
    ("entry", "opened", "closed"),
    [
        ("inside.test", "inside.test:9", "10.1.2.3"),
        ("inside.test:8080", "inside.test:8080", "inside.test"),
        ("http://inside.test:80/", "http://inside.test", "https://inside.test"),
        ("10.1.0.0/16", "inside.test", "10.2.0.1"),
        ("[::1]:81", "[::1]:81", "127.0.0.1:81"),
        ("::1", "[::1]:81", "[fe80::1]"),
    ],
)
async def test_a_named_host_opens_no_other(entry, opened, closed):
    assert await reaches(opened, entry) and not await reaches(closed, entry)


@pytest.mark.parametrize(
    "url",
    ["file:///etc/hosts", "ftp://a.test", "data:,x", "http://", "http://a:b@c.test", "a.test:99999", "a b"],
)
def test_only_a_plain_web_address_is_a_url(url):
    with pytest.raises(ValueError):
        urls.parse(url)


def test_a_blocked_site_is_known_in_any_spelling():
    site = Site.parse("https://www.Hub.test/datasets/")
    paths = [
        "/datasets",
        "/DataSets/x?y",
        "//datasets",
        "/a/../datasets",
        "/%64atasets",
        "/a/%2e%2e/datasets",
    ]
    covered = [*(f"hub.test{path}" for path in paths), "http://cdn.HUB.test.:81/datasets#a"]
    spared = ["hub.test", "hub.test/datasets-guide", "github.test/datasets", "a.test/hub.test/datasets"]
    assert [url for url in covered + spared if site.covers(urls.parse(url))] == covered
    assert Site.parse("bücher.test").covers(urls.parse("xn--bcher-kva.test/a"))
    assert Site.parse("a.test/item?id=7").covers(urls.parse("a.test/item?id=7&page=2"))
    assert not Site.parse("a.test/item?id=7").covers(urls.parse("a.test/item?id=71"))


@pytest.mark.parametrize(("kind", "entry"), [(Site, ""), (Site, "a.test,b.test"), (PrivateHost, "*")])
def test_an_entry_that_would_match_nothing_is_an_error(kind, entry):
    with pytest.raises(ValueError, match="Write"):
        kind.parse(entry)


def test_a_rule_allows_one_host_and_denies_its_subdomains_too():
    rules = Rules(allow=["Web(a.test)"], deny=["Web(b.test)"])
    assert [rules.allow(Call("Web", host)) for host in ("a.test", "x.a.test")] == [True, False]
    denied = [bool(rules.denial(Call("Web", host))) for host in ("b.test", "x.b.test", "ab.test")]
    assert denied == [True, True, False]
    with pytest.raises(ValueError):
        Rule.parse("Web(https://a.test/)")
