"""kill -9 at seeded points. APODEX_TEST_KILLS=100 kills 100 each of tasks, reverts and undos."""

import os
import random
import threading
import time

import pytest

from tests.apodex_cli.scripted import Choice, bash, create, edit, say

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("APODEX_TEST_KILLS", "2")))
WORK = [
    edit("calc.py", "a - b", "a + b"),
    bash(
        "for f in data/*; do echo changed >> $f; done; rm -r data/1*;"
        " mkdir -p new/deep; ln -s ../calc.py new/link"
    ),
    create("new/deep/long.txt", "line\n" * 2000),
    edit("test_calc.py", "2, 3) ==", "3, 2) =="),
    bash("mv data moved; chmod 600 calc.py"),
]


@pytest.fixture
def before(user, project):
    (project / "data").mkdir()
    for number in range(200):
        (project / f"data/{number}").write_bytes(random.Random(number).randbytes(5000))
    return user.files()


def resumes_and_reverts(user, before):
    assert user.task(say("Back."), flags=("-c",))["exit_code"] == 0
    assert user.run("revert", "-y", "--all").returncode == 0
    assert user.files() == before


@pytest.mark.parametrize("seed", SEEDS)
def test_a_kill_during_a_task_loses_nothing(user, server, before, seed):
    chance, reached = random.Random(seed), threading.Event()
    last = chance.randrange(len(WORK))
    server.will(*WORK[:last], Choice(calls=WORK[last].calls, before=reached.set), say("Hm", hang=True))
    process = user.start("-py", "--endpoint", server.url, "go")
    assert reached.wait(60)
    time.sleep(chance.uniform(0, 0.3))
    process.kill()
    process.communicate()
    resumes_and_reverts(user, before)


def kill_and_repeat(user, seed, *command):
    """As a user would: a command that has not said how it ended is run again."""
    (log,) = user.root.glob("state/**/*.jsonl")
    size, journal = log.stat().st_size, log.parents[1] / "checkpoints/journal"
    stages = [lambda: log.stat().st_size > size, journal.exists, lambda: not journal.exists()]
    process = user.start(*command)
    for has_begun in stages[: 1 + (seed + 1) % len(stages)]:
        while not has_begun() and process.poll() is None:
            time.sleep(0.001)
    time.sleep(random.Random(seed).uniform(0, 0.05))
    process.kill()
    if b"Reverted" not in process.communicate()[0]:
        again = user.run(*command)
        assert (again.returncode, "Reverted" in again.out) == (0, True), again.out + again.err


@pytest.mark.parametrize("seed", SEEDS)
def test_a_revert_that_was_killed_can_be_run_again(user, before, seed):
    user.task(create("earlier.txt", "stays"), say("Done."))
    between = user.files()
    user.task(*WORK, say("Done."), flags=("-yc",))
    kill_and_repeat(user, seed, "revert", "-y")
    assert user.files() == between
    resumes_and_reverts(user, before)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_undo_that_was_killed_can_be_run_again(user, before, seed):
    user.task(*WORK, say("Done."))
    done = user.files()
    user.run("revert", "-y")
    kill_and_repeat(user, seed, "revert", "--undo", "-y")
    assert user.files() == done
    resumes_and_reverts(user, before)
