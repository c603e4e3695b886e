import subprocess
import time

from tests.apodex_cli.scripted import bash, create, edit, say

FIX = edit("calc.py", "a - b", "a + b")


def test_revert_restores_every_byte_and_mode(user):
    before = user.files()
    user.task(
        FIX, bash("mkdir -p a/b && echo x > a/b/c && chmod 600 calc.py && rm test_calc.py"), say("Done.")
    )
    assert user.files() != before
    assert user.run("revert").returncode == 5
    assert user.run("revert", "-y").returncode == 0
    assert user.files() == before


def test_each_revert_goes_one_task_further_back(user, project):
    user.task(create("one.txt", "1"), say("Done."))
    user.task(create("two.txt", "2"), say("Done."))
    user.task(say("Nothing to do."))
    user.run("revert", "-y")
    assert [path.name for path in project.glob("*.txt")] == ["one.txt"]
    user.run("revert", "-y")
    assert not list(project.glob("*.txt"))
    assert "No task" in user.run("revert", "-y").err


def test_diff_is_a_patch_that_git_applies(user, project):
    user.task(FIX, say("Done."))
    patch = user.run("diff").stdout
    user.run("revert", "-y")
    subprocess.run(["git", "apply"], input=patch, cwd=project, check=True)
    assert "a + b" in (project / "calc.py").read_text()


def test_continuing_brings_back_the_conversation_model_and_checks_but_not_yes(user, server):
    user.task(FIX, say("Fixed."), flags=("-y", "--check", "python3 test_calc.py"), text="first")
    earlier = server.messages
    server.will(say("Still fine."))
    done = user.run("-pc", "second")
    assert (done.out, "✓ python3 test_calc.py" in done.err) == ("Still fine.\n", True)
    assert server.messages[: len(earlier)] == earlier
    server.will(create("new.txt", "x"))
    assert user.run("-pc", "third").returncode == 5


def test_the_model_is_told_of_a_revert(user, server):
    user.task(FIX, say("Fixed."))
    user.run("revert", "-y")
    user.task(say("I see."), flags=("-c",))
    assert "undid earlier changes to calc.py" in server.messages[-1]["content"]


def test_sessions_are_listed_and_reopened_by_id(user, server):
    first = user.task(say("One."), text="the first")["session_id"]
    second = user.task(say("Two."), text="the second")["session_id"]
    listing = user.run("sessions").out
    assert [line.split()[0] for line in listing.splitlines()] == [second, first]
    assert user.run("--resume").out == listing
    assert user.task(say("Again."), flags=("--resume", first))["session_id"] == first
    assert server.messages[2]["content"] == "One."


def test_a_call_that_was_killed_is_marked_and_can_be_reverted(user, server, project):
    user.lose_overlays()
    before = user.files()
    server.will(bash("echo x >> marks; sleep 60"))
    process = user.start("-py", "--endpoint", server.url, "go")
    user.wait_for(project / "marks")
    process.kill()
    process.communicate()
    (log,) = user.root.glob("state/**/*.jsonl")
    with log.open("a") as file:
        file.write('{"id": 99, "ty')
    time.sleep(0.5)
    (project / "thesis.txt").write_text("written after the crash")
    assert user.task(say("Back."), flags=("-c",))["exit_code"] == 0
    assert "interrupted" in server.results[0]
    assert (project / "marks").read_text() == "x\n"
    user.run("revert", "-y")
    (project / "thesis.txt").unlink()
    assert user.files() == before


def test_an_open_session_cannot_be_opened_twice(user, server):
    server.will(say("Hm", hang=True))
    process = user.start("-p", "--endpoint", server.url, "go")
    assert server.hanging.wait(60)
    done = user.run("-pc", "again")
    process.kill()
    process.communicate()
    assert "open in another apodex" in done.err


def test_what_changes_during_a_check_is_undone_only_on_request(user, project):
    before = user.files()
    user.task(FIX, say("Done."), flags=("-y", "--check", "echo x >> saved.txt"))
    user.task(say("An answer."), flags=("-c",))
    assert "saved.txt" in user.run("revert", "-y").out
    assert ("a - b" in (project / "calc.py").read_text(), (project / "saved.txt").exists()) == (True, True)
    user.run("revert", "-y", "--checks")
    user.run("revert", "-y", "--checks")
    assert user.files() == before


def test_a_conflict_leaves_its_task_to_be_reverted_again(user, project):
    user.task(create("first.txt", "1"), say("Done."))
    before = user.files()
    user.task(FIX, create("b.txt", "1"), edit("b.txt", "1", "2"), say("Done."), flags=("-yc",))
    fixed = (project / "calc.py").read_text()
    (project / "calc.py").write_text(fixed.replace("a + b", "b + a"))
    assert user.run("revert", "-y").returncode == 1
    assert not (project / "b.txt").exists()
    (project / "calc.py").write_text(fixed)
    assert user.run("revert", "-y").returncode == 0
    assert user.files() == before


def test_a_file_can_be_kept_and_a_misspelt_one_stops_the_revert(user, project):
    user.task(bash("touch a.txt b.txt"), say("Done."))
    assert user.run("revert", "-y", "--keep", "c.txt").returncode == 2
    assert user.run("revert", "-y", "--keep", "b.txt").returncode == 0
    assert user.run("revert", "-y", "--to", "0", "--what", "both").returncode == 0
    assert [path.name for path in project.glob("*.txt")] == ["b.txt"]


def test_a_session_reopens_without_an_input_that_is_gone_but_not_in_another_folder(user, tmp_path):
    (tmp_path / "in.txt").touch()
    first = user.task(say("One."), flags=("--input", tmp_path / "in.txt"))["session_id"]
    (tmp_path / "in.txt").unlink()
    assert "is gone" in user.task(say("Two."), flags=("-c",))["events"][0]["text"]
    assert user.task(flags=("--resume", first, "--cwd", tmp_path))["exit_code"] == 2
