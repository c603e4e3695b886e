"""Undo after a failure, damage to what is stored, or a move of the project."""

import errno
import os
import shutil

import pytest

from apodex_cli.session import history, undo
from apodex_cli.session.events import Observed, Replied
from apodex_cli.session.log import mark_path, read_events
from checkpoints.store import Checkpoints
from tests.apodex_cli.scripted import bash, create, edit, say


def texts(user):
    return sorted(path.stem for path in user.project.glob("*.txt"))


def newest_log(user):
    return max(user.root.glob("state/**/*.jsonl"), key=os.path.getmtime)


def store(user):
    return newest_log(user).parents[1] / "checkpoints"


def two_tasks(user, flags=("-y",)):
    user.task(create("one.txt", "1"), say("Done."))
    user.task(create("two.txt", "2"), create("three.txt", "3"), say("Done."), flags=flags)


def failing(user, monkeypatch, target, *command):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(target, full)
        done = user.run(*command)
    assert (done.returncode, "Reverted" in done.out) == (1, False)


@pytest.mark.parametrize(
    "target", ["checkpoints.writer.Writer._write_draft", "apodex_cli.frontends.reverting._rewind"]
)
def test_a_revert_and_its_undo_can_be_run_again_after_failing(user, server, monkeypatch, target):
    user.task(create("one.txt", "1"), say("First."))
    between = user.files()
    user.task(bash("rm calc.py; touch two.txt"), say("Second."), flags=("-yc",))
    after = user.files()
    for flags, files in ((["--what", "both"], between), (["--undo"], after)):
        failing(user, monkeypatch, target, "revert", "-y", *flags)
        user.run("checkpoints")
        assert "Reverted" in user.run("revert", "-y", *flags).out
        assert user.files() == files
        said = [turn.text for turn in history.context(read_events(newest_log(user)))]
        assert ("Second." in said) == (files is after)
    user.run("revert", "-y")
    user.run("revert", "-y")
    assert texts(user) == []


def test_an_undo_that_met_an_overlap_goes_on_once_that_is_settled(user, project):
    user.task(bash("echo new > calc.py; touch two.txt"), say("Done."))
    after = user.files()
    user.run("revert", "-y")
    original = (project / "calc.py").read_text()
    (project / "calc.py").write_text("mine\n")
    assert [user.run("revert", "-y", "--undo").returncode for _ in range(2)] == [1, 1]
    (project / "calc.py").write_text(original)
    assert user.run("revert", "-y", "--undo").returncode == 0
    assert user.files() == after


def damaged_copies(lines):
    for at, line in enumerate(lines):
        before, after = lines[:at], lines[at + 1 :]
        yield [*before, line[:20] + b"\0\0\0" + line[23:], *after]
        yield [*before, line.replace(b'"id": ', b'"id": 9', 1), *after] if after else lines
        yield [*before, line, b"\n", line, *after]
        yield [*before, line[:20]]
        for count in (1, 2, 5):
            yield [*before, bytes(len(b"".join(lines[at : at + count]))), *lines[at + count :]]


def test_no_damage_to_a_log_selects_an_earlier_task_or_breaks_the_conversation(user, project, tmp_path):
    two_tasks(user, flags=("-yc",))
    log, copy = newest_log(user), tmp_path / "copy.jsonl"
    checkpoints = Checkpoints(store(user), session=log.stem, roots={"workspace": project})
    last = [step.id for step in history.steps(read_events(log))[1:]]
    checkpoints.changes = lambda steps: steps
    shutil.copy(mark_path(log), mark_path(copy))
    whole = 0
    copies = list(damaged_copies(log.read_bytes().splitlines(keepends=True)))
    for lines in copies:
        copy.write_bytes(b"".join(lines))
        events = read_events(copy)
        turns = history.context(events)
        calls = [call.id for turn in turns if isinstance(turn, Replied) for call in turn.calls]
        results = [turn.call_id for turn in turns if isinstance(turn, Observed)]
        # Resuming answers a last call that is still open.
        assert results == calls or (results == calls[:-1] and isinstance(turns[-1], Replied))
        assert history.branch(events)[0] == events[0]
        try:
            selection = undo.select(events, checkpoints, undo.Scope())
        except undo.Uncertain:
            continue
        # A step that has lost its end is closed before anything is selected.
        if not history.unfinished_step(events):
            assert [step.id for step in selection.steps] == last
            whole += 1
    assert whole > len(copies) / 2


@pytest.mark.slow
@pytest.mark.parametrize("spoilt", [b'"session"', b'"task"', b'"step"', b'"reply"', b'"task_end"'])
def test_a_log_that_has_lost_a_line_reverts_and_resumes(user, spoilt):
    two_tasks(user, flags=("-yc",))
    head, _, tail = newest_log(user).read_bytes().rpartition(b'"type": ' + spoilt)
    newest_log(user).write_bytes(head + b"\0" * 12 + tail)
    assert (user.run("revert", "-y").returncode, texts(user)) == (0, ["one"])
    result = user.task(create("four.txt", "4"), say("Done."), flags=("-yc",))
    assert result["exit_code"] == 0
    assert (user.run("revert", "-y").returncode, texts(user)) == (0, ["one"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "spoil",
    [
        lambda log: b"",
        lambda log: bytes(len(log)),
        lambda log: log.replace(b'"version": 1', b'"version": 99'),
        lambda log: log[: log.rindex(b'"type": "tool_call"')].ljust(len(log), b"\0"),
        lambda log: log[: log.rindex(b'"type": "tool_call"')],
        lambda log: b"\n".join(log.split(b"\n")[:2] + log.split(b"\n")[4:]),
    ],
    ids=["empty", "zeroed", "newer", "zeroed tail", "cut short", "no task"],
)
def test_a_log_that_may_have_lost_steps_stops_a_revert(user, spoil):
    two_tasks(user)
    log = newest_log(user)
    log.write_bytes(spoil(log.read_bytes()))
    assert (user.run("revert", "-y").returncode, texts(user)) == (1, ["one", "three", "two"])
    if log.stem in user.run("sessions").out:
        user.task(say("An answer."), flags=("-c",))
        assert user.run("revert", "-y").returncode == 1
        done = user.run("revert", "-y", "--all")
        assert (done.returncode, "damaged" in done.out, texts(user)) == (1, True, ["one", "three"])
    user.run("purge", "-y", log.stem)
    assert (user.run("revert", "-y").returncode, "one" in texts(user)) == (0, False)


@pytest.mark.parametrize("flags", [("-y",), ("-yc",)])
def test_after_the_store_was_moved_away_new_tasks_revert_and_old_ones_say_why_not(user, tmp_path, flags):
    user.task(create("one.txt", "1"), say("Done."))
    log = newest_log(user)
    lines = log.read_text().splitlines(keepends=True)
    if "-yc" in flags:
        # As after a crash in the middle of the step.
        log.write_text("".join(lines[: next(at for at, line in enumerate(lines) if '"step"' in line)]))
    store(user).rename(tmp_path / "away")
    assert user.task(create("two.txt", "2"), say("Done."), flags=flags)["exit_code"] == 0
    assert (user.run("revert", "-y").returncode, texts(user)) == (0, ["one"])
    done = user.run("revert", "-y")
    assert (done.returncode, "are gone" in done.err) == (1, True)
    assert (user.run("revert", "-y", "--undo").returncode, texts(user)) == (0, ["one", "two"])


def test_sessions_and_outputs_follow_a_renamed_folder(user, project, tmp_path):
    first = user.task(bash("rm calc.py; echo 1 > /outputs/report"), say("Done."))["session_id"]
    user.project = project.rename(tmp_path / "renamed")
    project.mkdir()
    assert user.task(create("two.txt", "2"), say("Done."), flags=("-yc",))["session_id"] == first
    user.project = user.project.rename(tmp_path / "again")
    assert user.run("revert", "-y", "--all").returncode == 0
    assert ((user.project / "calc.py").exists(), texts(user)) == (True, [])
    assert not [*user.project.rglob("report"), *project.iterdir()]


def test_two_folders_that_swap_names_each_keep_their_own_history(user, project, tmp_path):
    user.task(create("one.txt", "1"), say("Done."))
    user.project = other = tmp_path / "other"
    other.mkdir()
    user.task(create("two.txt", "2"), say("Done."))
    project.rename(tmp_path / "spare")
    other.rename(project)
    (tmp_path / "spare").rename(other)
    for user.project in (project, other):
        assert (user.run("revert", "-y").returncode, texts(user)) == (0, [])


def test_another_folder_inherits_nothing_until_it_is_named(user, project, tmp_path):
    session = user.task(bash("rm calc.py"), say("Done."))["session_id"]
    shutil.copytree(project, tmp_path / "copy")
    shutil.rmtree(project)
    # It is likely to get the deleted folder's inode.
    user.project = tmp_path / "moved"
    shutil.copytree(tmp_path / "copy", user.project)
    assert f"{session} --cwd {user.project}" in user.run("revert", "-y").err
    assert user.run("revert", "-y", session).returncode == 2
    assert not (user.project / "calc.py").exists()
    assert user.run("revert", "-y", session, "--cwd", user.project).returncode == 0
    assert (user.project / "calc.py").exists()


def test_an_edit_keeps_extended_attributes_and_the_mode(user, project):
    os.setxattr(project / "calc.py", "user.tag", b"red")
    (project / "calc.py").chmod(0o751)
    os.utime(project / "calc.py", (1, 1))
    user.task(edit("calc.py", "a - b", "a + b"), say("Done."))
    status = (project / "calc.py").stat()
    assert (status.st_mode & 0o777, status.st_mtime > 1) == (0o751, True)
    assert os.getxattr(project / "calc.py", "user.tag") == b"red"


@pytest.mark.parametrize("target", ["checkpoints.journal.Journal.revert", None])
def test_a_second_run_of_a_revert_spares_what_the_user_wrote_between(user, project, monkeypatch, target):
    user.task(bash("echo agent > calc.py; touch two.txt"), say("Done."))
    with monkeypatch.context() as patch:
        if target:
            patch.setattr(target, lambda *arguments: ())
        failing(user, monkeypatch, "apodex_cli.session.ledger.Ledger._close", "revert", "-y")
    (project / "calc.py").write_text("mine\n")
    assert user.run("revert", "-y").returncode == 1
    assert ((project / "calc.py").read_text(), texts(user)) == ("mine\n", [])
