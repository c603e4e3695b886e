import os
import signal
import subprocess

import pytest

from checkpoints.retention import drop_sessions, store_size
from tests.checkpoints.project import Project, git, lines
from tests.checkpoints.test_store import python

MB = 1 << 20
# Drops a session, and is killed at the nth file that it removes or program that it starts.
CRASH = """
import asyncio, os, pathlib, signal, sys
import git
from checkpoints.retention import drop_sessions

remaining = int(sys.argv[2])

def count(event, arguments):
    global remaining
    if event in ("os.remove", "subprocess.Popen") and not (remaining := remaining - 1):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count)
asyncio.run(drop_sessions(pathlib.Path(sys.argv[1]), ["old"]))
"""


def contents(project):
    return git(project.store / "git", "cat-file", "--batch-all-objects", "--batch")


def leave_a_secret(project, files=1):
    """Many files go to a pack, and a few stay loose."""
    old = Project(project.base, session="old")
    with old.step():
        for number in range(files):
            old.write(f"secret{number}", f"the secret {number}")
    old.shell("rm secret*")
    return old


@pytest.mark.parametrize("files", [1, 150])
async def test_dropping_removes_what_only_that_session_held(project, files):
    project.write("a", "first")
    project.edit("a", "second")
    old = leave_a_secret(project, files)
    old.checkpoints.patch(old.steps[:1])
    await drop_sessions(project.store, ["old", "unknown", "../../HEAD", ""])
    assert b"the secret" not in contents(project)
    project.revert()
    assert project.read("a") == "first"
    await drop_sessions(project.store, ["one"])
    assert contents(project) == b""
    assert not list(project.store.glob("git/objects/*/*"))


async def test_a_live_session_stores_again_what_was_pruned(project):
    project.checkpoints.snapshot("")
    old = Project(project.base, session="old")
    old.edit("a", "precious")
    await drop_sessions(project.store, ["old"])
    project.shell("rm a")
    project.revert()
    assert project.read("a") == "precious"
    git(project.store / "git", "fsck", "--no-dangling")


async def test_a_previewed_merge_survives_a_pruning(project):
    leave_a_secret(project)
    project.write("a", lines())
    project.edit("a", lines(n1="agent"))
    project.write("a", lines(n1="agent", n20="user"))
    plan = project.checkpoints.plan_revert(project.steps)
    await drop_sessions(project.store, ["old"])
    project.checkpoints.revert(plan)
    assert project.read("a") == lines(n20="user")


async def test_a_dropped_session_that_still_runs_says_what_is_lost_and_goes_on(project):
    project.write("a", "old")
    project.shell("echo new > a; touch b")
    project.changes()
    await drop_sessions(project.store, ["one"])
    assert project.revert() == {"a": "lost", "b": "delete"}
    before = project.state()
    project.shell("rm a")
    project.revert(project.steps[1:])
    assert project.state() == before


@pytest.mark.parametrize("nth", range(1, 6))
async def test_a_killed_drop_harms_nobody_and_gets_finished(project, nth):
    project.write("a", "first")
    project.edit("a", "second")
    leave_a_secret(project, 150)
    assert python(CRASH, project.store, nth).returncode == -signal.SIGKILL
    async with project.checkpoints.lock():
        project.revert()
    assert project.read("a") == "first"
    git(project.store / "git", "fsck", "--no-dangling")
    assert (b"the secret" in contents(project)) == (project.store / "git/refs/sessions/old").exists()


async def test_git_keeps_the_lock_if_it_outlives_apodex(project):
    async with project.checkpoints.lock():
        running = project.checkpoints._repository.git.talk("cat-file", "--batch")
        running.__enter__()
    is_free = ["flock", "--nonblock", project.store / "lock", "true"]
    assert subprocess.run(is_free).returncode == 1
    running.__exit__(None, None, None)
    assert subprocess.run(is_free).returncode == 0


async def test_dropping_never_runs_a_git_from_the_workspace(project, monkeypatch):
    project.write("bin/git", f"#!/bin/sh\ntouch {project.base}/ran\n", 0o755)
    project.checkpoints.snapshot("")
    monkeypatch.setenv("PATH", f"{project.root}/bin:{os.environ['PATH']}")
    await drop_sessions(project.store, ["one"])
    assert not (project.base / "ran").exists()


async def test_a_missing_store_is_empty(tmp_path):
    await drop_sessions(tmp_path / "none", ["one"])
    assert store_size(tmp_path / "none") == 0
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize("keep_cache", [True, False])
def test_a_second_session_adds_almost_nothing(project, keep_cache):
    for number in range(200):
        project.write(f"src/{number}", os.urandom(10_000))
    project.checkpoints.snapshot("")
    size = store_size(project.store)
    if not keep_cache:
        (project.store / "index").unlink()
    Project(project.base, session="two").checkpoints.snapshot("two")
    assert size > MB
    assert store_size(project.store) - size < 40_000


async def test_many_steps_are_packed_as_deltas(project, monkeypatch):
    monkeypatch.setattr("checkpoints.packing.LOOSE_OBJECTS", 20)
    noise = os.urandom(MB // 4)
    for number in range(49):
        async with project.checkpoints.lock():
            project.edit("data", noise + b"%d" % number)
    assert store_size(project.store) < 2 * MB
    project.revert(project.steps[1:])
    assert (project.root / "data").read_bytes() == noise + b"0"
