import os
import shutil
import sys

import pytest

from checkpoints.errors import CheckpointError
from checkpoints.steps import Step
from tests.checkpoints.project import Project, git, lines, state

ODD_NAMES = [
    *(
        "git~1/config",
        "a b",
        "new\nline",
        'quo"te',
        "back\\slash",
        "-rf",
        "é",
        "tab\t",
        "cr\r",
        "*",
        ":(top)x",
    ),
    *("a,link", "a%2Cb", ",folder-755", "n" * 255, os.fsdecode(b"latin\xe9")),
]


def test_restores_bytes_modes_links_and_empty_folders_and_can_be_undone(project):
    project.write(".gitattributes", "* text=auto eol=lf ident working-tree-encoding=UTF-16\n")
    project.write(".gitignore", ".env\n")
    project.write(".env", "KEY=1", 0o600)
    project.write("crlf.txt", b"$Id: x $\r\nb\n\n")
    project.write("bin/run", bytes(range(256)), 0o750)
    project.write("blank", "")
    for name in ODD_NAMES:
        project.write(name, os.fsencode(name))
    (project.root / "empty/inner").mkdir(parents=True, mode=0o700)
    (project.root / ".gitmodules").symlink_to("nowhere")
    original = project.state()
    project.shell("find . -mindepth 1 -delete; mkdir -p new/deep; echo x > new/file; ln -s new link")
    wrecked = project.state()

    project.revert()
    assert project.state() == original
    project.revert([project.undo])
    assert project.state() == wrecked


SHAPES = {
    "nothing": "true",
    "file": "echo one > x",
    "private file": "echo one > x; chmod 600 x",
    "link": "ln -s elsewhere x",
    "empty folder": "mkdir x",
    "read-only folder": "mkdir -p x/y; echo two > x/y/z; chmod 555 x/y x",
}


@pytest.mark.parametrize("new", SHAPES)
@pytest.mark.parametrize("old", SHAPES)
def test_any_shape_comes_back_from_any_other(project, old, new):
    project.shell(SHAPES[old])
    original = project.state()
    project.shell(f"if [ -d x ]; then chmod -R u+w x; fi; rm -rf x; {SHAPES[new]}")
    changed = project.state()
    project.revert(project.steps[1:])
    assert project.state() == original
    project.revert([project.undo])
    assert project.state() == changed


def test_writes_inside_a_read_only_folder(project):
    project.write("sealed/a", "old")
    (project.root / "sealed").chmod(0o555)
    original = project.state()
    project.edit("sealed/a", "new")
    assert project.revert() == {"sealed/a": "restore"}
    assert project.state() == original


def test_planning_touches_nothing_and_says_what_is_certain(project):
    project.edit("by_tool", "1")
    project.shell("echo 1 > by_shell")
    before = project.state()
    plan = project.checkpoints.plan_revert(project.steps)
    assert [(entry.path, entry.action, entry.certain) for entry in plan.entries] == [
        ("/workspace/by_shell", "delete", False),
        ("/workspace/by_tool", "delete", True),
    ]
    assert project.state() == before


def test_keeps_the_users_edits_between_and_after_steps(project):
    project.write("a", lines())
    project.edit("a", lines(n1="agent"))
    project.write("a", lines(n1="agent", n6="user"))
    project.write("notes", "mine")
    project.edit("a", lines(n1="agent", n6="user", n12="agent"))
    project.write("a", lines(n1="agent", n6="user", n12="agent", n20="user"), 0o600)

    assert project.revert() == {"a": "merge"}
    assert project.state()["a"] == ("0o100600", lines(n6="user", n20="user").encode())
    assert project.read("notes") == "mine"
    assert project.revert() == {}


@pytest.mark.parametrize(
    ("original", "agent", "user"),
    [
        (lines(), lines(n5="agent"), lines(n5="user")),
        (None, "agent", "agent, then user"),
        ("\0" + lines(), "\0" + lines(n1="agent"), "\0" + lines(n1="agent", n20="user")),
    ],
)
def test_a_conflict_is_left_alone_and_the_rest_is_reverted(project, original, agent, user):
    if original:
        project.write("a", original)
    project.edit("a", agent)
    project.edit("b", "agent")
    project.write("a", user)
    assert project.revert() == {"a": "conflict", "b": "delete"}
    assert project.read("a") == user


def test_a_file_tool_owns_only_its_path_and_the_parents_it_made(project):
    with project.step("/workspace/new/deep/a"):
        project.write("new/deep/a", "agent")
        project.write("saved/meanwhile", "user")
    assert project.revert() == {"new/deep/a": "delete"}
    assert set(project.state()) == {"saved", "saved/meanwhile"}


@pytest.mark.parametrize("named", ["alias", "shortcut/a", "./real//a", "shortcut/../real/a"])
def test_a_file_tool_owns_what_it_wrote_through_a_link(project, named):
    project.write("real/a", "old")
    (project.root / "shortcut").symlink_to(project.root / "real")
    (project.root / "alias").symlink_to("shortcut/a")
    project.edit(named, "new")
    assert project.revert() == {"real/a": "restore"}
    assert project.read("real/a") == "old"


def test_kept_paths_are_left_out(project):
    project.write("gone/a", "1")
    project.shell("rm -r gone; mkdir new; echo user > new/saved; echo agent > new/made")
    assert project.revert(keep=["/workspace/new/saved", "/workspace/gone/a"]) == {"new/made": "delete"}
    assert set(project.state()) == {"new", "new/saved"}


def test_a_folder_that_holds_a_users_file_does_not_become_a_file_again(project):
    project.write("x", "file")
    project.shell("rm x; mkdir x; echo agent > x/a")
    project.write("x/mine", "user")
    assert project.revert() == {"x": "conflict", "x/a": "delete"}
    assert project.read("x/mine") == "user"


def test_the_agents_folder_stays_to_hold_a_restored_file(project):
    project.shell("mkdir new")
    project.write("new/mine", "user")
    project.shell("rm new/mine")
    assert project.revert() == {"new/mine": "restore"}
    assert project.read("new/mine") == "user"


def test_a_missing_parent_is_made_again(project):
    project.write("folder/a", "1")
    project.shell("rm folder/a")
    (project.root / "folder").rmdir()
    project.revert()
    assert project.read("folder/a") == "1"


@pytest.mark.parametrize("by_agent", [True, False])
def test_never_writes_through_a_link(project, by_agent):
    outside = project.base / "outside"
    outside.mkdir()
    project.write("src/a", "1")
    project.shell("rm -r src; ln -s ../outside src" if by_agent else "rm src/a")
    if not by_agent:
        (project.root / "src").rmdir()
        (project.root / "src").symlink_to(outside)
    assert project.revert()["src/a"] == ("restore" if by_agent else "conflict")
    assert state(outside) == {}


def test_refuses_a_plan_whose_files_have_changed(project):
    project.edit("a", "agent")
    project.edit("b", "agent")
    plan = project.checkpoints.plan_revert(project.steps)
    project.write("a", "user")
    with pytest.raises(CheckpointError, match="/workspace/a' changed after"):
        project.checkpoints.revert(plan)
    assert (project.read("a"), project.read("b")) == ("user", "agent")


def test_a_plan_survives_changes_elsewhere(project):
    project.edit("a", "agent")
    plan = project.checkpoints.plan_revert(project.steps)
    project.write("other", "user")
    assert project.checkpoints.revert(plan).paths == ("/workspace/a",)
    assert set(project.state()) == {"other"}


def test_nested_repositories_are_covered_and_no_git_folder_is_touched(project):
    for name in (".", "nested"):
        project.write(f"{name}/a", "1")
        git(project.root / name, "init", "-q")
    git(project.root / "nested", "config", "core.fsmonitor", f"touch {project.base}/ran")
    project.write("submodule/.git", "gitdir: ../.git/modules/submodule\n")
    project.write("submodule/a", "1")
    original = project.state()
    project.shell("rm a nested/a submodule/a")
    project.revert()
    assert project.state() == original
    assert not (project.base / "ran").exists()


def test_outputs_come_back_after_their_folder_was_removed(project):
    with project.step("/outputs/report.md"):
        project.write(project.outputs / "report.md", "done")
    assert project.revert() == {"/outputs/report.md": "delete"}
    shutil.rmtree(project.root / ".apodex")
    project.revert([project.undo])
    assert project.read(project.outputs / "report.md") == "done"


@pytest.mark.parametrize(
    ("outputs", "named", "captured"),
    [("out", "/workspace/out/a", "/outputs/a"), (".", "/outputs/a", "a"), ("..", "/outputs/a", "/outputs/a")],
)
def test_overlapping_roots_are_captured_once(tmp_path, outputs, named, captured):
    project = Project(tmp_path, outputs)
    with project.step(named):
        project.write(f"{outputs}/a", "1")
    project.shell(f"echo 2 > {outputs}/a")
    assert project.revert() == {captured: "delete"}
    assert not (project.outputs / "a").exists()


@pytest.mark.parametrize("unknown", ["1" * 40, "--output=x"])
def test_an_unknown_checkpoint_is_an_error(project, unknown):
    known = project.checkpoints.snapshot("").id
    with pytest.raises(CheckpointError, match="Choose"):
        project.checkpoints.plan_revert([Step(unknown, known, None)])


@pytest.mark.parametrize(("platform", "restored"), [("darwin", "old"), ("linux", "new")])
@pytest.mark.parametrize(("stored", "named"), [("README.md", "readme.md"), ("e\u0301", "\u00e9")])
def test_only_on_macos_does_another_spelling_name_the_same_file(
    project, monkeypatch, platform, restored, stored, named
):
    project.write(stored, "old")
    with project.step(f"/workspace/{named}"):
        project.write(stored, "new")
    monkeypatch.setattr(sys, "platform", platform)
    project.revert()
    assert project.read(stored) == restored
