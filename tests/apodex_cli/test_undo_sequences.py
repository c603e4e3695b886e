import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.apodex_cli.scripted import bash, create, edit, say

pytestmark = pytest.mark.slow


def git(project, *arguments):
    return subprocess.run(["git", *arguments], cwd=project, check=True, capture_output=True, text=True).stdout


def identify(project):
    git(project, "config", "user.name", "test")
    git(project, "config", "user.email", "test@example.com")


def test_what_was_hidden_from_a_command_is_never_the_agents(user, project):
    user.lose_overlays()
    identify(project)
    (project / "vault").mkdir()
    (project / "key").write_text("old")
    (project / ".apodexignore").write_text("key\nvault/\n*.pem\n")
    saves = {"key": "hush", "vault/token": "hush", ".apodexignore": "key\nvault/\n*.pem\nhush\n"}

    def save():
        user.wait_for(project / "made.pem")
        for name, text in saves.items():
            (project / name).write_text(text)

    with ThreadPoolExecutor() as pool:
        pool.submit(save)
        user.task(bash("touch made.pem; until grep -q hush .apodexignore; do sleep 0.02; done"), say("Done."))
    assert "hush" not in user.run("diff").out
    user.run("commit")
    assert git(project, "show", "--format=", "--name-only").split() == ["made.pem"]
    assert user.run("revert", "-y").returncode == 0
    assert not (project / "made.pem").exists()
    assert {name: (project / name).read_text() for name in saves} == saves


def test_a_revert_that_took_several_tries_is_undone_as_one(user, project):
    user.task(edit("calc.py", "a - b", "a + b"), create("new.txt", "new"), say("Done."))
    (project / "calc.py").write_text("def add(a, b):\n    return b + a\n")
    before = user.files()
    assert user.run("revert", "-y").returncode == 1
    assert user.run("revert", "-y").returncode == 1
    assert user.run("revert", "-y", "--keep", "calc.py").returncode == 0
    assert user.run("revert", "-y", "--undo").returncode == 0
    assert user.files() == before
    assert user.run("revert", "-y").returncode == 1
    assert not (project / "new.txt").exists()


def test_going_back_further_does_not_bring_back_what_a_check_made(user, project):
    before = user.files()
    user.task(create("a.txt", "a"), say("Done."), flags=("-y", "--check", "echo x >> log; test -e a.txt"))
    user.run("revert", "-y", "--checks")
    user.run("revert", "-y", "--all")
    assert user.files() == before


def test_a_commit_that_brings_a_task_back_is_named_for_it(user, project):
    identify(project)
    user.task(create("a.txt", "a"), say("Done."), text="Add a")
    for command in (["commit"], ["revert", "-y"], ["commit"], ["revert", "-y", "--undo"], ["commit"]):
        assert user.run(*command).returncode == 0
    subjects = git(project, "log", "--format=%s").splitlines()
    assert subjects == ["Add a", "Revert the agent's changes", "Add a", "Start"]
