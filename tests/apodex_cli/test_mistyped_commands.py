import shlex

import pytest

from apodex_cli.cli.main import _NAMES
from apodex_cli.cli.mistyped import suggestion
from tests.apodex_cli.scripted import say


@pytest.mark.parametrize(
    ("typed", "meant", "task"),
    [
        ("doctr", "doctor", "-- doctr"),
        ("Doctor", "doctor", "-- Doctor"),
        ("dfif --all", "diff --all", "--all -- dfif"),
        ("revertt", "revert", "-- revertt"),
        ("modles list", "models list", "-- 'modles list'"),
        ("modle list", "models list", "-- 'modle list'"),
    ],
)
def test_a_near_miss_gets_the_command_and_the_way_to_run_a_task(typed, meant, task):
    message = suggestion(shlex.split(typed), _NAMES)
    assert f"`apodex {meant}`" in message and message.endswith(f"task: apodex {task}")


@pytest.mark.parametrize(
    "typed",
    ["", "''", "refactor", "test", "revise", "comment", "-p doctr", "doctr -yp", "-- doctr", "'review it'"],
)
def test_a_task_is_no_mistyped_command(typed):
    assert suggestion(shlex.split(typed), _NAMES) is None


def test_a_mistyped_command_starts_nothing_and_the_offered_task_runs(user, server):
    refused = user.run("doctr", "--endpoint", server.url)
    assert (refused.returncode, refused.out, server.requests) == (2, "", [])
    server.will(say("Hello"))
    done = user.run(*shlex.split(refused.err.partition("task: apodex ")[2]))
    assert done.out == "Hello\n" and "doctr" in server.messages[1]["content"]


def test_a_mistyped_flag_gets_a_suggestion(user):
    done = user.run("--contxt", "4096")
    assert done.returncode == 2 and "--context" in done.err
