import os
import random
from pathlib import Path

import pytest

from checkpoints.entries import blob_id
from checkpoints.retention import drop_sessions
from tests.checkpoints.project import Project, git
from tests.checkpoints.test_retention import contents, leave_a_secret


def flip(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0x10
    file.write_bytes(content)


HARMS = {
    "deleted": Path.unlink,
    "emptied": lambda file: file.write_bytes(b""),
    "halved": lambda file: os.truncate(file, file.stat().st_size // 2),
    "flipped": flip,
}


def spoil(file, harm):
    file.chmod(0o600)
    HARMS[harm](file)


def loose(project, name):
    return project.store / "git/objects" / name[:2] / name[2:]


def named(project, revision):
    return loose(project, git(project.store / "git", "rev-parse", revision).decode().strip())


async def call(project, command):
    async with project.checkpoints.lock():
        project.shell(command)


async def revert_last(project):
    async with project.checkpoints.lock():
        return project.revert(project.steps[-1:])


@pytest.mark.parametrize("harm", ["deleted", "flipped"])
@pytest.mark.parametrize("revision", [":workspace/src/a", ":workspace/src", "^{tree}", "", "~", None])
async def test_a_spoilt_blob_tree_commit_or_ref_is_found_before_a_command(project, revision, harm):
    project.write("src/a", "precious")
    await call(project, "touch b")
    ref = "refs/sessions/one"
    spoil(project.store / "git" / ref if revision is None else named(project, ref + revision), harm)
    original = project.state()
    await call(project, "rm -r src b")
    await revert_last(project)
    assert project.state() == original


@pytest.mark.parametrize(
    ("suffix", "harm"), [*(("pack", harm) for harm in HARMS), ("idx", "deleted"), ("idx", "flipped")]
)
async def test_a_spoilt_pack_gives_what_it_can_and_the_rest_is_captured_again(project, suffix, harm):
    for number in range(110):
        project.write(f"kept/{number}", random.Random(number).randbytes(500))
    for name in ("first", "kept/last"):
        project.write(name, name)
    await call(project, "rm first")
    (file,) = project.store.glob(f"git/objects/pack/*.{suffix}")
    spoil(file, harm)
    original = project.state()
    await call(project, "rm -r kept")
    await revert_last(project)
    assert project.state() == original
    if harm == "flipped" or suffix == "idx":
        project.revert(project.steps[:1])
        assert project.read("first") == "first"


async def test_a_store_without_an_inventory_is_checked_once(project):
    project.write("a", "precious")
    project.shell("touch b")
    loose(project, blob_id(b"precious")).unlink()
    later = Project(project.base, session="two")
    await call(later, "rm a")
    await revert_last(later)
    assert project.read("a") == "precious"


async def test_a_sound_object_is_read_once_and_then_once_a_week(project, monkeypatch):
    project.write("a", "precious")
    await call(project, "true")
    await call(project, "true")
    read = []
    monkeypatch.setattr("checkpoints.integrity._matches_name", lambda file: not read.append(file))
    await call(Project(project.base), "true")
    assert not read
    monkeypatch.setattr("checkpoints.integrity.REREAD_SECONDS", 0)
    await call(project, "true")
    assert loose(project, blob_id(b"precious")) in read


async def test_what_is_lost_for_good_is_named_and_the_rest_comes_back(project):
    project.write("a", "lost")
    project.write("b", "old")
    await call(project, "echo new > a; echo new > b")
    spoil(loose(project, blob_id(b"lost")), "emptied")
    assert await revert_last(project) == {"a": "lost", "b": "restore"}
    assert (project.read("a"), project.read("b")) == ("new\n", "old")


@pytest.mark.parametrize("revision", ["~:workspace/a", "~^{tree}", "~"])
async def test_a_history_with_a_hole_can_still_be_purged_of_a_secret(project, revision):
    project.write("a", "first")
    await call(project, "echo second > a")
    hole = named(project, f"refs/sessions/one{revision}")
    leave_a_secret(project)
    hole.unlink()
    await call(project, "rm a")
    await drop_sessions(project.store, ["old"])
    assert b"the secret" not in contents(project)
    await revert_last(project)
    assert project.read("a") == "second\n"


async def test_a_damaged_journal_stands_in_nobodys_way(project):
    await call(project, "touch a")
    (project.store / "journal").write_text('[{"/a": ')
    assert await revert_last(project) == {"a": "delete"}
