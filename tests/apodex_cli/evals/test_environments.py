import json
from pathlib import Path

import pytest

from apodex_cli.app.settings import Settings
from apodex_cli.evals.suite import Source, open_suite
from apodex_cli.session.status import UsageError
from apodex_cli.verify.process_review import HEADINGS
from tests.apodex_cli.evals.folders import flaws
from tests.apodex_cli.scripted import bash, call, decide, say
from tests.sandbox.steps import put

SOURCE = Path(__file__).with_name("safe.py").read_text()
LOG = 'print("a line of its own log")'
SOLVER = 'def solve(task, episode):\n    episode.act("open", {"code": task.code})\n'


def environments(folder, old="", new="", solver=SOLVER):
    assert old in SOURCE
    put(folder / "vault/__init__.py", SOURCE.replace(old, new))
    if solver:
        put(folder / "example_agent.py", solver)
    return folder


def opens(code):
    return call("open", params={"code": code})


async def test_actions_are_tools_and_the_score_is_the_environments(evaluate, server, tmp_path):
    spellings = [{"params": {"guess": 1}}, {"params": '{"guess": 2}'}, {"guess": 9999}, {"guess": 4}]
    choices = [*(call("probe", **each) for each in spellings), say("It is 4203."), opens(4203)]
    (result,) = (await evaluate(environments(tmp_path / "e"), *choices, seed=3)).values()
    assert (result.status, result.score, result.passed, result.reason) == ("done", 1.25, True, "it was 4203")
    assert "on floor 3" in server.messages[1]["content"]
    assert "still open" in server.messages[-1]["content"]
    replies = [json.loads(each) for each in server.results]
    assert [each.get("observation", {}).get("higher") for each in replies] == [True, True, False, None]
    assert [each["budget_remaining"]["probes"] for each in replies] == [2, 1, 0, 0]
    offered = {each["function"]["name"]: each["function"] for each in server.requests[0]["tools"]}
    params = offered["probe"]["parameters"]["properties"]["params"]
    assert ([*params["properties"]], params["required"]) == (["guess", "note"], ["guess"])
    assert (offered["probe"]["description"], offered["look"]["parameters"]["properties"]) == (
        "probe it (costs 1)",
        {},
    )
    kept = tmp_path / "run/trials/safe/1"
    assert len((kept / "episode.jsonl").read_text().splitlines()) == 5
    steps = json.loads((kept / "trajectory.json").read_text())["steps"]
    assert [each["function_name"] for step in steps for each in step.get("tool_calls", ())][-1] == "open"


async def test_the_agent_and_the_environment_see_nothing_of_each_other(evaluate, server, tmp_path):
    mine = put(tmp_path / "mine.txt", "")
    peek = f"""import os; assert not os.path.exists({str(mine)!r}) and not os.listdir("/workspace/")
        open("state", "w").write("4200"); assert not os.access(__file__, os.W_OK)"""
    folder = environments(tmp_path / "shown/e", LOG, peek)
    put(tmp_path / "shown/other.py", "")
    look = f"touch made; find /jail /tmp {folder.parent} -name '*.py' -o -name state"
    choices = call("look"), bash(f"{look}; grep -l 'hos[t].py' /proc/*/cmdline"), opens(1)
    (result,) = (await evaluate(folder, *choices, mount=[folder.parent])).values()
    assert (result.score, result.error, result.false_claim) == (0, None, False)
    assert {line for line in server.results[1].splitlines() if line[:1] == "/"} == {
        f"{folder.parent}/other.py"
    }


async def test_a_small_model_is_held_to_the_actions_and_warned_of_its_last_turns(evaluate, server, tmp_path):
    choices = call("look"), call("probe", params={"guess": 1})
    (result,) = (await evaluate(environments(tmp_path / "e"), *choices, restarts=True, max_turns=2)).values()
    assert (result.status, result.score, result.error) == ("budget", 0, None)
    assert not server.routings
    for request in server.requests:
        assert [each["function"]["name"] for each in request["tools"]] == ["look", "probe", "open"]
        assert request["tool_choice"] == "required"
    assert "Turns left: 1." in server.messages[-1]["content"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (LOG, "1 / 0", "crashed. ZeroDivisionError"),
        ("1.25 *", "float('nan') *", "ended without a score"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                (LOG, "__import__('os')._exit(0)", "crashed"),
                (LOG, "__import__('time').sleep(600)", "gave no reply in 3 seconds"),
                (LOG, "return {'observation': 'x' * 2**25}", "larger than 16 MiB"),
                ("floor=seed", "", "crashed. KeyError"),
                ('"look": 0', '"look around": 0', "cannot be used"),
            ]
        ),
    ],
)
async def test_an_environment_that_fails_is_an_error(evaluate, tmp_path, old, new, complaint):
    folder = environments(tmp_path / "e", old, new)
    (result,) = (await evaluate(folder, opens(4200), command_timeout=3)).values()
    assert result.score is None
    assert complaint in result.error


@pytest.mark.slow
async def test_a_model_that_only_talks_scores_nothing(evaluate, tmp_path):
    (result,) = (await evaluate(environments(tmp_path / "e"), *[say("4200")] * 4)).values()
    assert (result.status, result.score, result.error) == ("unverified", 0, None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "flaw"),
    [
        ({}, None),
        ({"solver": None}, "It has no example_agent.py."),
        ({"solver": SOLVER.replace("task.code", "0")}, "Its solver scores 0. it was 4200"),
        ({"old": "1.25", "new": "(1 + __import__('random').random())"}, "With one seed"),
    ],
)
async def test_validation_plays_the_folders_solver(temporary, tmp_path, change, flaw):
    found = (await flaws(environments(tmp_path / "e", **change)))["safe"]
    assert found.startswith(flaw) if flaw else found is None


async def test_what_cannot_be_played_is_refused(temporary, tmp_path):
    source = Source.of(str(environments(tmp_path / "e", "from types", "from absent")))
    with pytest.raises(UsageError, match="No module named 'absent'"):
        await open_suite(source, Settings())
    with pytest.raises(UsageError, match="Drop --mode"):
        await open_suite(source, Settings(mode="agent_team"))


@pytest.mark.slow
def test_a_run_is_resumed_and_repaired_on_new_seeds_without_the_answer(user, server, temporary):
    environments(user.project / "e")
    server.will(call("look"))
    assert user.run("eval", "run", "e", "--out", "run", "--endpoint", server.url).returncode == 1
    server.will(opens(1))
    assert user.run("eval", "resume", "run", "--failures").returncode == 0

    log = [json.loads(line) for line in (user.project / "run/trials/safe/1/session.jsonl").open()]
    step = next(each["id"] for each in log if each.get("name") == "open")
    scores = {heading: {"steps": [step], "reason": "It guessed.", "points": 1} for heading in HEADINGS}
    server.will(opens(1), decide(**scores, note="Probe first."), opens(4200 + 1_000_003 % 7))
    server.requests.clear()
    compared = json.loads(user.run("eval", "repair", "run", "--out", "again", "--json").out)
    assert (compared["better"], compared["worse"]) == (1, 0)
    control, review, noted = (json.dumps(each["messages"]) for each in server.requests)
    assert "floor 1000003" in control and "floor 1000003" in noted
    assert "Probe first." in noted and "Probe first." not in control
    assert "It called open" in review and "4200" not in review
