"""A team's workers on the web."""

import json
import os
from unittest import mock

import pytest

from apodex_cli import Agent
from tests.apodex_cli.scripted import call, say
from tests.apodex_cli.team.crew import NO_MORE, TEAM, TRUSTING, card, lanes, plan, sent_to, states
from tests.apodex_cli.web.site import fetch

pytestmark = pytest.mark.slow


def told(server, goal):
    return [each["content"] for each in sent_to(server, goal)[-1]["messages"] if each["role"] == "tool"]


def test_a_worker_downloads_only_to_its_own_paths(user, server, site, project):
    before, url = user.files(), site.serve("/fares.csv", "a,b\n")
    saves = [call("download_file", url=url), call("download_file", url=url, path="./a.csv")]
    server.lanes = lanes(A=[*saves, say("Saved.")], B=[saves[0], say("Read.")])
    flags = (*TEAM, "--web", "--web-private", site.host)
    done = user.task(plan(card("A", write=["a.csv"]), card("B")), NO_MORE, say("Done."), flags=flags)
    stray, own = map(json.loads, told(server, "A"))
    assert "write only in /workspace/a.csv" in stray["error"] and own["path"] == "/workspace/a.csv"
    assert states(done["events"]) == ["completed"] * 2 and not (project / "downloads").exists()
    user.run("revert", "-y")
    assert user.files() == before


async def test_a_host_is_approved_once_for_the_whole_team(user, server, site):
    ferry, bus = site.serve("/ferry", "The ferry costs 46 crowns."), site.serve("/bus", "The bus is green.")
    server.lanes = lanes(A=[fetch(ferry), say("Read.")], B=[fetch(bus), say("Read.")])
    server.will(plan(card("A"), card("B")), NO_MORE, say("Done."))
    asked, settings = [], {"web": True, "web_private": [site.host], "mode": "agent_team", "review": False}

    def approve(request):
        asked.append(request.kind)
        return True

    with mock.patch.dict(os.environ, user.env, clear=True):
        async with Agent(user.project, endpoint=server.url, approve=approve, **settings) as agent:
            await agent.run("Compare the two.")
    assert asked == ["host"] and "46 crowns" in told(server, "A")[0] and "green" in told(server, "B")[0]


def test_a_workers_page_is_evidence_for_the_teams_answer(user, server, site):
    url = site.serve("/ferry", "The ferry ticket to Holm costs 46 crowns.")
    server.asides = dict(TRUSTING)
    server.lanes = lanes(A=[fetch(url), say("Read.")], B=[say("Looked.")])
    flags = ("--yes", "--mode", "agent_team", "--review", "--web", "--web-private", site.host)
    answer = say("The ferry ticket to Holm costs 46 crowns.")
    done = user.task(plan(card("A"), card("B")), NO_MORE, answer, flags=flags)
    (claim,) = [event for event in done["events"] if event["type"] == "review"][-1]["claims"]
    assert (claim["verdict"], {each["source"] for each in claim["evidence"]}) == ("holds", {url})
