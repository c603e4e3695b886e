import os
import shutil
import subprocess

import pytest

from tests.apodex_cli.scripted import bash, call, create, say


def tool_names(server):
    return [tool["function"]["name"] for tool in server.requests[-1]["tools"]]


@pytest.mark.parametrize("repository", [True, False])
def test_a_large_project_gets_a_short_map_and_a_search(user, server, project, repository):
    for number in range(5000):
        path = project / f"src/part{number % 50}/module_{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"import os\nVALUE_{number} = 1\n")
    (project / ".gitignore").write_text("build/\n")
    (project / "build").mkdir()
    (project / "build/copy.py").write_text("VALUE_4321 = 1\n")
    if not repository:
        shutil.rmtree(project / ".git")
    patterns = ["value_4321", "module_77\\.", "import", "'; touch made #", "("]
    user.task(*(call("search_code", pattern=pattern) for pattern in patterns), say("Found."), flags=())
    first = server.messages[1]["content"]
    assert ("5003 files" in first, "src/ (5000)" in first, "build" in first, len(first) < 1000) == (
        True,
        True,
        False,
        True,
    )
    one, by_name, many, none, bad = server.results
    assert (one, by_name, none) == (
        "src/part21/module_4321.py:2: VALUE_4321 = 1",
        "src/part27/module_77.py",
        "No match.",
    )
    assert ("40 shown of 0 names and 5001 lines" in many, bad.startswith("Error")) == (True, True)


@pytest.mark.parametrize("repository", [True, False])
def test_an_odd_name_spoils_no_listing(user, server, project, repository):
    for name in (b"caf\xe9.txt", b"d\xe9j\xe0.pdf", b"two\nlines", b"-n", b"z.py"):
        (project / os.fsdecode(name)).write_text("x")
    if not repository:
        shutil.rmtree(project / ".git")
    user.task(say("Seen."))
    shown = server.messages[1]["content"]
    assert "binary file" not in shown
    assert all(name in shown for name in ("-n,", "caf\ufffd.txt", "calc.py", "lines", "z.py"))


def test_the_search_covers_nested_repositories(user, server, project):
    for number in range(50):
        (project / f"{number}.txt").touch()
    subprocess.run(["git", "init", "-q", project / "nested"], check=True)
    (project / "nested/a.py").write_text("needle")
    user.task(call("search_code", pattern="needle"), say("Found."))
    assert server.results == ["nested/a.py:1: needle"]


def test_a_small_project_is_offered_no_search(user, server):
    user.task(say("Hi."))
    assert "search_code" not in tool_names(server)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_agents_md_is_read_once(user, server, project, encoding):
    (project / "AGENTS.md").write_bytes("Say café.\r\nBe brief.\r\n".encode(encoding))
    user.task(say("Café."))
    user.task(say("Café."), flags=("-c",))
    assert [message["content"].count("\nSay café.\nBe brief.") for message in server.messages] == [0, 1, 0, 0]


def test_a_long_agents_md_is_cut_and_that_is_said(user, server, project):
    (project / "AGENTS.md").write_text("A rule.\n" * 5000)
    result = user.task(say("Hi."))
    assert any("Only the first" in event.get("text", "") for event in result["events"])
    assert len(server.messages[1]["content"]) < 8500


def test_mentioned_files_come_with_the_task_and_omissions_are_said(user, server, project):
    (project / "my notes").write_text("the notes")
    (project / "long.txt").write_text("a line\n" * 5000)
    task = 'Compare @"my notes" with @long.txt, @gone.txt and the @property in calc.py.'
    notices = [
        event["text"] for event in user.task(say("Hi."), text=task)["events"] if event["type"] == "notice"
    ]
    first = server.messages[1]["content"]
    assert all(part in first for part in ("the notes", "For more, use start_line=", "return a - b", task))
    assert [("long.txt" in text, "gone.txt" in text) for text in notices] == [(True, False), (False, True)]


def test_planning_mounts_everything_read_only(user, server):
    before = user.files()
    result = user.task(bash("rm calc.py"), create("new.txt", "x"), say("1. Do it."), flags=("-y", "--plan"))
    assert (result["answer"], user.files()) == ("1. Do it.", before)
    assert ("Read-only" in server.results[0], "approves your plan" in server.results[1]) == (True, True)


def test_a_projects_checks_need_approval(user, project):
    (project / ".apodex").mkdir()
    (project / ".apodex/config.toml").write_text('check = ["true"]')
    assert user.task(say("Hi."), flags=())["exit_code"] == 5
    assert user.task(say("Hi."))["verified"]
    assert user.task(say("Hi."), flags=())["exit_code"] == 5


def test_an_input_that_comes_later_is_previewed_once(user, server, tmp_path):
    (tmp_path / "sales.csv").write_text("region,amount\nNorth,5\n")
    user.task(say("Hi."))
    user.task(say("Five."), flags=("-c", "--input", tmp_path / "sales.csv"))
    user.task(say("Yes."), flags=("-c",))
    assert ["North" in message["content"] for message in server.messages[1::2]] == [False, True, False]


def test_a_long_file_comes_as_the_lines_that_the_task_is_about(user, server, project):
    (project / "long.py").write_text("".join(f"LIMIT_{number}_X = {number}\n" for number in range(2000)))
    user.task(say("Hi."), text="What is LIMIT_1500_X in long.py?")
    assert "LIMIT_1500_X = 1500" in server.messages[1]["content"]
    assert len(server.messages[1]["content"]) < 4000
