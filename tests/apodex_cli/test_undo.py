import subprocess

import pytest

from tests.apodex_cli.scripted import bash, create, edit, read, say
from tests.apodex_cli.seat import Seat


def texts(project):
    return "".join(sorted(path.stem for path in project.glob("*.txt")))


def git(project, *arguments):
    return subprocess.run(["git", *arguments], cwd=project, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def two_tasks(user):
    user.task(create("a.txt", "a"), bash("echo b > b.txt"), say("First done."), text="first")
    user.task(create("c.txt", "c"), create("d.txt", "d"), say("Second done."), flags=("-yc",), text="second")


@pytest.mark.parametrize(
    ("flags", "left"),
    [((), "ab"), (("--step",), "abc"), (("--only", "2"), "acd"), (("--to", "1"), "a"), (("--all",), "")],
)
def test_a_revert_takes_its_scope_and_can_be_undone(user, project, two_tasks, flags, left):
    before = user.files()
    assert user.run("revert", "-y", *flags).returncode == 0
    assert texts(project) == left
    assert user.run("revert", "-y", "--undo").returncode == 0
    assert user.files() == before


def test_a_checkpoint_before_a_revert_can_be_returned_to(user, project, two_tasks):
    user.run("revert", "-y", "--all")
    listing = user.run("checkpoints").out
    assert listing.count("undone") == 4
    assert "echo b > b.txt" in listing
    user.run("revert", "-y", "--to", "3")
    assert texts(project) == "abc"
    assert user.run("revert", "-y", "--to", "9").returncode == 2


@pytest.mark.parametrize(
    ("what", "left", "remembered"),
    [("conversation", "abcd", False), ("both", "ab", False), ("files", "ab", True)],
)
def test_files_and_conversation_go_back_apart_or_together(
    user, server, project, two_tasks, what, left, remembered
):
    def remembers():
        user.task(say("Yes."), flags=("-c",))
        assert "First done." in str(server.messages)
        return "Second done." in str(server.messages)

    user.run("revert", "-y", "--what", what)
    assert (texts(project), remembers()) == (left, remembered)
    user.run("revert", "-y", "--undo")
    assert (texts(project), remembers()) == ("abcd", True)


def test_the_users_edits_between_steps_are_kept(user, project):
    (project / "poem").write_text("1\n2\n3\n4\n5\n6\n7\n")

    def user_saves():
        (project / "poem").write_text((project / "poem").read_text().replace("4", "four"))
        (project / "mine.txt").write_text("mine")

    user.task(edit("poem", "1", "one"), edit("poem", "7", "seven", before=user_saves), say("Done."))
    assert "+four" not in user.run("diff").out
    assert user.run("revert", "-y").returncode == 0
    assert ((project / "poem").read_text(), texts(project)) == ("1\n2\n3\nfour\n5\n6\n7\n", "mine")


def test_the_preview_lets_the_user_keep_what_they_saved_during_a_command(user, server, project):
    user.lose_overlays()
    server.will(
        bash("touch agent.txt; echo started; until [ -e mine.txt ]; do sleep .05; done"), say("Done.")
    )
    seat = Seat(user, "-y", "run the long test")
    seat.sees("  started")
    (project / "mine.txt").write_text("mine")
    seat.sees("Nothing was checked.")
    seat.enter("/checkpoints", "(2 changed)")
    seat.enter("/revert all both", "2 mine.txt")
    seat.answer("Go ahead", "2", "1 agent.txt")
    seat.answer("Go ahead", "y", "Reverted.")
    seat.enter("/revert nonsense --what", "/revert: ")
    seat.leave()
    assert texts(project) == "mine"


def test_a_save_while_an_approval_waits_is_not_overwritten(user, server, project):
    server.will(read("calc.py"), create("calc.py", "x = 1\n"), say("Oh."))
    seat = Seat(user, "rewrite it")
    seat.sees("Make this change?")
    (project / "calc.py").write_text("mine = 1\n")
    seat.enter("y", "Oh.")
    assert (project / "calc.py").read_text() == "mine = 1\n"
    assert "+mine = 1" in server.results[-1]


def test_two_sessions_in_one_folder_undo_only_their_own(user, server, project):
    user.lose_overlays()
    server.will(bash("touch a.txt; sleep 2"), bash("touch b.txt"), say("Done."), say("Done."))
    first = user.start("-py", "--endpoint", server.url, "first")
    user.wait_for(project / "a.txt")
    second = user.start("-py", "--endpoint", server.url, "second")
    assert [process.communicate() and process.returncode for process in (first, second)] == [0, 0]
    ids = {line.split()[-1]: line.split()[0] for line in user.run("sessions").out.splitlines()}
    owner = next(task for task in ids if "a.txt" in user.run("diff", ids[task], "--only", "1").out)
    user.run("revert", "-y", ids[owner], "--only", "1")
    assert (owner, texts(project)) == ("first", "b")


def test_commit_takes_the_agents_changes_once_and_runs_no_hook(user, project):
    git(project, "config", "user.name", "A User")
    git(project, "config", "user.email", "user@example.com")
    hook = project / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\ntouch hook.txt")
    hook.chmod(0o755)
    (project / ".gitignore").write_text("*.log\n")
    user.task(edit("calc.py", "a - b", "a + b"), create("run.log", "x"), say("Done."), text="Mend add")
    assert git(project, "log", "--format=%s") == "Start\n"
    assert "run.log" in user.run("commit").out
    assert git(project, "show", "--name-only", "--format=%s by %an").split("\n") == [
        "Mend add by A User",
        "",
        "calc.py",
        "",
    ]
    assert git(project, "status", "--short") == "?? .gitignore\n"
    assert "nothing" in user.run("commit").out


def test_what_has_no_checkpoint_is_writable_only_by_grant(user, server, project):
    (project / "node_modules/lib").mkdir(parents=True)
    user.task(bash("touch node_modules/lib/new"), say("Done."))
    assert not (project / "node_modules/lib/new").exists()
    assert "--writable" in server.results[0]
    result = user.task(
        bash("touch node_modules/lib/new"), say("Done."), flags=("-y", "--writable", "node_modules")
    )
    assert (project / "node_modules/lib/new").exists()
    assert "cannot be brought back" in result["events"][0]["text"]
    assert user.task(flags=("--writable", ".git"))["exit_code"] == 2


def test_it_works_from_a_git_hook_and_leaves_the_repository_alone(user, project):
    user.env |= {"GIT_DIR": str(project / ".git"), "GIT_INDEX_FILE": str(project / ".git/index")}
    git(project, "config", "commit.gpgSign", "true")
    before = user.files()
    assert user.task(bash("echo x > a.txt"), say("Done."))["exit_code"] == 0
    user.run("revert", "-y")
    assert user.files() == before
