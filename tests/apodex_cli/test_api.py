"""The Python API."""

import asyncio
import os
import subprocess
import sys
from contextlib import aclosing
from functools import partial
from unittest import mock

import pytest

from apodex_cli import Agent, Called, Changed, Outcome, Speech, Status, Stop, tool
from tests.apodex_cli.scripted import bash, call, edit, say

FIX = edit("calc.py", "a - b", "a + b")


@pytest.fixture
def opened(user):
    with mock.patch.dict(os.environ, user.env, clear=True):
        yield partial(Agent, user.project, endpoint=user.server.url)


async def test_a_task_is_streamed_checked_reverted_and_brought_back(opened, server, project):
    server.will(FIX, say("Mended."))
    asked, calc = [], project / "calc.py"
    async with opened(
        approve=lambda each: asked.append(each) or True, check=["python3 -B test_calc.py"]
    ) as agent:
        *events, outcome = [event async for event in agent.stream("mend it")]
        assert (outcome.verified, outcome.answer, outcome.changed) == (True, "Mended.", 1)
        assert {Called, Changed, Speech} <= set(map(type, events))
        assert [(each.kind, "+    return a + b" in each.diff) for each in asked] == [("edit", True)]
        assert ((await agent.revert()).restored, "a - b" in calc.read_text()) == (("calc.py",), True)
        assert (await agent.revert()).restored == ()
        await agent.revert(undo=True)
        assert "a + b" in calc.read_text()
    server.will(say("Yes."))
    async with opened(resume=agent.session_id) as again:
        await again.run("sure?")
    assert "Mended." in str(server.messages)


async def test_a_revert_names_what_it_had_to_leave(opened, server, project):
    server.will(FIX, say("Mended."))
    async with opened(yes=True) as agent:
        await agent.run("mend it")
        (project / "calc.py").write_text(mine := "def add(a, b):\n    return b + a\n")
        assert (await agent.revert()).left == ("calc.py",)
    assert (project / "calc.py").read_text() == mine


@pytest.mark.parametrize("says_no", [False, True])
async def test_nothing_changes_without_approval(opened, server, project, says_no):
    async def no(approval):
        return False

    server.will(FIX, say("Left."))
    async with opened(approve=no if says_no else None) as agent:
        outcome = await agent.run("mend it")
    assert (outcome.status is Status.DENIED, outcome.changed) == (not says_no, 0)
    assert "a - b" in (project / "calc.py").read_text()


async def test_a_function_is_a_tool(opened, server):
    async def halves(numbers: list[int], by: int = 2):
        """Divides them."""
        return [each / by for each in numbers]

    asked = []
    given = ({"numbers": [1, 4]}, {"numbers": [1], "by": 0}, {"numbers": "many"})
    server.will(*(call("halves", **each) for each in given), say("Done."))
    async with opened(tools=[tool(halves)], approve=lambda each: asked.append(each) or True) as agent:
        await agent.run("halve")
    offered = server.requests[0]["tools"][-1]["function"]
    assert (offered["description"], offered["parameters"]["required"]) == ("Divides them.", ["numbers"])
    good, failed, refused = server.results
    assert (good, "ZeroDivisionError" in failed, "Bad arguments" in refused) == ("[0.5,2.0]", True, True)
    assert len(asked) == 3


async def test_a_small_model_is_led_to_a_function(opened, server):
    def weather(city: str):
        """Today's weather."""
        return f"rain in {city}"

    server.kind = "I will explain the weather"
    server.will(say("I will use the tool weather"), call("weather", city="Oslo"), say("It rains."))
    async with opened(tools=[tool(weather, ask=False)], restarts=True) as agent:
        assert (await agent.run("is it wet in Oslo?")).answer == "It rains."
    assert (server.requests[1]["tool_choice"], server.results) == ("required", ["rain in Oslo"])


async def test_closing_a_stream_interrupts_its_task_and_the_next_one_runs(opened, server, project):
    server.will(bash("sleep 60; touch late"))
    async with opened(yes=True) as agent:
        async with aclosing(agent.stream("wait")) as events:
            while not isinstance(await anext(events), Called):
                pass
            with pytest.raises(Stop, match="still running"):
                await agent.run("meanwhile")
        server.will(say("Here."))
        assert [type(each) async for each in agent.stream("and now?")] == [Speech, Outcome]
        server.will(say("Hm", hang=True))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(agent.run("think"), 0.3)
    assert not (project / "late").exists()


async def test_wrong_use_is_named(opened):
    def bash(command: str): ...

    with pytest.raises(Stop, match="no such setting"):
        await opened(colour="red").__aenter__()
    with pytest.raises(Stop, match="not open"):
        await opened().run("go")
    with pytest.raises(Stop, match="already a tool bash"):
        opened(tools=[tool(bash)])
    with pytest.raises(TypeError, match="needs a type"):
        tool(lambda untyped: None)


def test_importing_the_package_loads_nothing_else():
    script = "import sys, apodex_cli; print([each for each in sys.modules if 'apodex_cli.' in each])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
