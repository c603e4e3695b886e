"""Who turns the web on, and who approves a host."""

import json
import os
import re
from unittest import mock

import pytest

from apodex_cli import Agent
from tests.apodex_cli.editor import editor_with_process
from tests.apodex_cli.scripted import call, say
from tests.apodex_cli.seat import Seat
from tests.apodex_cli.web.site import answer, fetch, moved, results

slow = pytest.mark.slow


def offered(server):
    return {tool["function"]["name"] for tool in server.requests[-1]["tools"]}


def test_the_tools_come_with_the_flag_and_search_with_a_service(user, server, site):
    user.env |= {"SERPER_API_KEY": "key", "SERPER_BASE_URL": site.url}
    user.task(say("Hello."))
    usual = offered(server)
    del user.env["SERPER_API_KEY"]
    results(user, site)
    assert offered(server) - usual == {"web_fetch", "download_file", "view_image"}
    assert "web_search" not in usual


@slow
def test_a_default_run_loads_none_of_it(user, server):
    server.will(say("Hello."))
    user.env["PYTHONPROFILEIMPORTTIME"] = "1"
    loaded = user.run("-p", "--review", "--endpoint", server.url, "Hi.", prefix=()).err
    assert "apodex_cli.tools.registry" in loaded
    assert not re.search(r"apodex_cli\.tools\.web\b|httpx2|trafilatura", loaded)


@pytest.mark.parametrize(
    "line", ["web = true", 'web_private = ["a.test"]', "web_block = []", 'searxng_url = "http://a.test"']
)
def test_a_project_cannot_set_any_of_it(user, server, project, line):
    (project / ".apodex").mkdir()
    (project / ".apodex/config.toml").write_text(line)
    done = user.run("-py", "--endpoint", server.url, "Hi.")
    assert (done.returncode, f"may not set {line.split()[0]}" in done.err) == (2, True)


def test_a_script_without_yes_stops_before_the_name_is_looked_up(user, server, site, names):
    server.will(fetch("http://data.test/"))
    done = user.run("-p", "--endpoint", server.url, "--web", "--web-block", "b.test", "Read.")
    assert (done.returncode, names.asked) == (5, [])
    assert "Contacting `data.test` needs approval" in done.err and "--web --web-block=b.test" in done.err


async def test_a_program_is_asked_once_for_each_host_also_after_a_redirect(user, server, site, names):
    names["ruled.test"] = names["second.test"] = ["127.0.0.1"]
    ruled, second = (f"http://{name}:{site.server_port}/file" for name in names)
    site.serve("/file", "x")
    server.will(
        fetch([f"{site.url}/gone", site.serve("/ruled", moved(ruled.replace("file", "gone")))]),
        fetch(site.serve("/second", moved(second))),
        call("download_file", url=ruled),
        say("Done."),
    )
    asked, settings = [], {"web": True, "web_private": [site.host], "allow": ["Web(ruled.test)"]}

    def approve(request):
        asked.append(request)
        return request.subject == "127.0.0.1"

    with mock.patch.dict(os.environ, user.env, clear=True):
        async with Agent(user.project, endpoint=server.url, approve=approve, **settings) as agent:
            await agent.run("Read.")
    assert [(each.kind, each.subject) for each in asked] == [
        ("host", "127.0.0.1"),
        ("host", "second.test"),
        ("edit", "/workspace/downloads/file"),
    ]
    assert f"1 bytes of text/plain from {ruled}" in asked[-1].diff
    assert "second.test" not in names.asked and not (user.project / "downloads").exists()


@slow
def test_the_prompt_asks_and_can_keep_the_answer(user, server, site):
    server.will(fetch(site.serve("/", "Boats at dawn.")), say("It is read."))
    seat = Seat(user, "--web", "--web-private", site.host, "Read.")
    seat.answer("Contact 127.0.0.1, now and for the rest of this session", "s", "It is read.")
    seat.leave()
    assert "Boats at dawn." in results(user, site, fetch(site.url), flags=())[0]


@slow
async def test_an_editor_is_asked(user, server, site):
    url = site.serve("/", "Boats at dawn.")
    async with editor_with_process(user, "--web", "--web-private", site.host) as editor:
        server.will(fetch(url))
        assert (await editor.send("Read.", answers=["reject_once"]))[1] == "denied" and site.visits == []
        assert editor.questions[0]["kind"] == "fetch" and "Contact 127" in json.dumps(editor.questions)
        server.will(fetch(url), say("Read."))
        await editor.send("Do read.", answers=["allow_once"])
    assert "Boats at dawn." in server.results[-1]


@slow
def test_an_evaluation_keeps_the_model_from_the_answers(user, server, site):
    user.env["APODEX_CLI_SEARXNG_URL"] = site.url
    links = ["https://huggingface.co/datasets/x", "https://mirror.test/x", "https://fine.test/"]
    site.serve("/search", answer(results=[{"title": "T", "url": link} for link in links]))
    server.will(call("web_search", q="answers"), say("Done."))
    flags = ("--endpoint", server.url, "--web", "--web-block", "mirror.test", "--out", user.root / "run")
    user.run("eval", "run", "builtin", "--task", "count-errors", *flags)
    assert server.results == ["[1] Title: T\n    URL: https://fine.test/"]


@slow
def test_an_evaluation_from_before_the_web_goes_on_without_it(user, server):
    run = user.root / "run"
    server.will(say("Done."))
    user.run("eval", "run", "builtin", "--task", "count-errors", "--endpoint", server.url, "--out", run)
    manifest = json.loads((run / "run.json").read_text())
    for name in ("web", "web_block", "web_private", "searxng_url"):
        del manifest["configuration"]["settings"][name]
    (run / "run.json").write_text(json.dumps(manifest))
    user.env["APODEX_CLI_WEB"] = "true"
    server.requests.clear()
    server.will(say("Done."))
    user.run("eval", "resume", run, "--task", "count-errors")
    assert "bash" in offered(server) and "web_fetch" not in offered(server)
