import os
import time

import pytest

from checkpoints import scan
from tests.checkpoints.project import CACHE_TAG, Project, git

as_ordinary_user = pytest.mark.skipif(os.geteuid() == 0, reason="root can read everything")


def stored(project):
    commit = project.checkpoints.snapshot("").id
    names = git(project.store / "git", "ls-tree", "-r", "--name-only", commit).decode().splitlines()
    return {name.removeprefix("workspace/") for name in names if ",folder" not in name}


def test_an_unchanged_workspace_keeps_its_id(project):
    empty = project.checkpoints.snapshot("empty").id
    assert project.checkpoints.snapshot("again").id == empty
    project.write("a", "1")
    first = project.checkpoints.snapshot("odd \0 \udce9\ndone\n").id
    assert first != empty
    project.write("a", "1")
    project.write(".apodex/config.toml", "")
    assert project.checkpoints.snapshot("again").id == first
    git(project.store / "git", "fsck", "--no-dangling")


def test_sessions_share_a_store_and_keep_their_own_history(project):
    project.write(project.outputs / "report", "1")
    first = project.checkpoints.snapshot("").id
    other = Project(project.base, ".apodex/runs/two/outputs", session="2026-01-01T10:00.two")
    assert other.checkpoints.snapshot("").id != first
    assert project.checkpoints.snapshot("").id == first
    other.edit("theirs", "1")
    project.edit("ours", "1")
    assert project.revert() == {"ours": "delete"}
    assert other.revert() == {"theirs": "delete"}


def test_a_new_session_reads_only_what_changed(project, monkeypatch):
    project.write("same", "1")
    project.write("changed", "1")
    monkeypatch.setattr(time, "time_ns", lambda now=time.time_ns: now() + 10**10)
    project.checkpoints.snapshot("")
    project.write("changed", "22")
    read = []
    monkeypatch.setattr(scan, "read_file", lambda path, real=scan.read_file: read.append(path) or real(path))
    Project(project.base, session="two").checkpoints.snapshot("")
    assert read == [str(project.root / "changed")]


@pytest.mark.parametrize("pause", [0, 0.1])
def test_sees_an_edit_that_keeps_size_and_time(project, pause):
    project.write("a", "old")
    status = (project.root / "a").stat()
    time.sleep(pause)
    with project.step():
        project.write("a", "new")
        os.utime(project.root / "a", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert project.changes() == {"a": "modified"}


@pytest.mark.parametrize("damage", [b"", b"\0" * 100])
def test_a_damaged_stat_cache_is_rebuilt(project, damage):
    project.write("src/a", "1")
    first = project.checkpoints.snapshot("").id
    (project.store / "index").write_bytes(damage)
    assert Project(project.base).checkpoints.snapshot("").id == first


def test_what_is_skipped_and_what_is_frozen(project, small_limits):
    project.write(".gitignore", "/target/\n.env\n")
    for name in (".git/HEAD", "lib/.git", ".venv/pyvenv.cfg", "web/node_modules/.cache/x", ".env"):
        project.write(name, "1")
    (project.root / "web/node_modules/.vite").symlink_to("..")
    for name in ("target", ".pytest_cache", ".venv", "tracked"):
        project.write(f"{name}/CACHEDIR.TAG", CACHE_TAG)
    project.write(".pytest_cache/.gitignore", "# Created by pytest\n*\n")
    project.write("__pycache__/a.pyc", "1")
    project.write("lib/__pycache__/notes.txt", "1")
    project.write("model.bin", "x" * 1001)
    os.mkfifo(project.root / "pipe")

    snapshot = project.checkpoints.snapshot("")
    frozen = (".git", ".venv", "lib/.git", "model.bin", "web/node_modules")
    assert snapshot.frozen == tuple(f"/workspace/{name}" for name in frozen)
    assert snapshot.thawed == ("/workspace/web/node_modules/.cache",)
    captured = {name.partition(",")[0] for name in stored(project) if "," not in name or ",file" in name}
    assert captured == {".gitignore", ".env", "tracked/CACHEDIR.TAG", "lib/__pycache__/notes.txt"}


def test_an_enormous_file_is_frozen_without_being_read(project):
    with (project.root / "model.gguf").open("wb") as stream:
        stream.truncate(11 << 30)
    assert project.checkpoints.snapshot("").frozen == ("/workspace/model.gguf",)


def test_a_path_is_frozen_under_each_of_its_names(tmp_path):
    project = Project(tmp_path, "out")
    project.write("out/.git/HEAD", "")
    assert project.checkpoints.snapshot("").frozen == ("/outputs/.git", "/workspace/out/.git")


def test_a_link_put_on_the_way_to_outputs_is_not_followed(tmp_path):
    project = Project(tmp_path, "build/out")
    project.write("../outside/out/secret", "1")
    project.shell("ln -s ../outside build")
    assert project.changes() == {"build": "added"}


@pytest.mark.parametrize(
    "marker",
    ["touch src/pyvenv.cfg", f"printf '{CACHE_TAG}' > src/CACHEDIR.TAG; echo src/ > .gitignore"],
)
def test_a_planted_marker_hides_nothing(project, marker):
    project.write("src/deep/a", "precious")
    project.write("src/b", "precious")
    original = project.state()
    project.shell(f"{marker}; echo ruined > src/deep/a")
    (project.store / "index").unlink()
    project.shell("rm src/b")
    project.revert()
    assert project.state() == original


def test_a_planted_marker_does_not_thaw_an_oversized_file(project, small_limits):
    project.write("data/big", "x" * 1001)
    project.shell(f"printf '{CACHE_TAG}' > data/CACHEDIR.TAG; echo data > .gitignore")
    assert project.checkpoints.snapshot("").frozen == ("/workspace/data/big",)


def test_removing_a_marker_does_not_make_old_files_the_agents(project):
    project.write(".gitignore", "target\n")
    project.write("target/CACHEDIR.TAG", CACHE_TAG)
    project.write("target/deep/program", "built")
    project.shell("rm target/CACHEDIR.TAG")
    assert project.revert() == {"target": "uncaptured"}
    assert project.read("target/deep/program") == "built"


def test_a_file_that_grows_past_the_limit_stays_captured(project, small_limits):
    project.write("data", "small")
    project.edit("data", "x" * 5000)
    assert project.revert() == {"data": "restore"}
    assert project.read("data") == "small"
    project.revert([project.undo])
    assert project.read("data") == "x" * 5000


def test_a_file_that_grows_without_bound_is_set_aside_and_restored(project, small_limits):
    project.write("data", "small")
    project.edit("data", "x" * 20_000)
    assert project.changes() == {"data": "modified"}
    assert project.revert() == {"data": "restore", "data.set-aside-1": "uncaptured"}
    assert (project.read("data"), project.read("data.set-aside-1")) == ("small", "x" * 20_000)


def test_a_folder_replaced_by_an_uncaptured_one_comes_back(project):
    project.write("env/a", "precious")
    project.shell("rm -r env")
    project.shell("mkdir env; touch env/pyvenv.cfg")
    assert project.revert() == {"env": "restore", "env/a": "restore", "env.set-aside-1": "uncaptured"}
    assert set(project.state()) == {"env", "env/a", "env.set-aside-1", "env.set-aside-1/pyvenv.cfg"}


def test_new_uncaptured_things_are_reported_and_left(project, small_limits):
    project.shell("mkdir -p new/env; touch new/env/pyvenv.cfg new/a; head -c 2000 /dev/zero > big")
    assert project.changes() == {"big": "added", "new/a": "added", "new/env": "added"}
    assert project.revert() == {"big": "uncaptured", "new/a": "delete", "new/env": "uncaptured"}
    assert set(project.state()) == {"big", "new", "new/env", "new/env/pyvenv.cfg"}


def test_a_file_tools_write_to_an_uncaptured_folder_is_reported(project):
    project.write("node_modules/a.js", "1")
    project.edit("node_modules/a.js", "2")
    assert project.revert() == {"node_modules/a.js": "uncaptured"}


@as_ordinary_user
@pytest.mark.parametrize("command", ["chmod 0 src/a", "chmod 0 src", "chmod 400 src"])
def test_what_the_agent_made_unreadable_is_frozen_and_comes_back(project, command):
    project.write("src/a", "precious")
    project.shell(command)
    assert project.checkpoints.snapshot("").frozen == (f"/workspace/{command.split()[-1]}",)
    project.revert()
    assert project.read("src/a") == "precious"
