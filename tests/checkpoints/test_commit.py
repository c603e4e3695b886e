import os
import shutil
import subprocess

import pytest

from checkpoints.errors import CheckpointError
from checkpoints.usergit import open_user_git
from tests.checkpoints.project import Project, git, lines, state
from tests.checkpoints.test_revert import ODD_NAMES

IDENTITY = "[user]\nname = The User\nemail = user@example.com\n"


@pytest.fixture(autouse=True)
def settings(tmp_path, monkeypatch):
    """The user's global git config."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".gitconfig").write_text(IDENTITY)
    return tmp_path / ".gitconfig"


def start(project, files, *options, top=None):
    for name, content in files.items():
        project.write(name, content)
    git(top or project.root, "init", "-q", "-b", "main", *options)
    git(project.root, "add", ".")
    git(project.root, "commit", "-qm", "start", "--allow-empty")


def work_tree(project):
    return {name: found for name, found in project.state().items() if name.split("/")[0] != ".git"}


def commit(project, message="The agent's work"):
    before = work_tree(project)
    committed = project.checkpoints.commit(project.steps, message)
    assert work_tree(project) == before
    return committed


def refused(project, reason):
    before = project.state()
    with pytest.raises(CheckpointError, match=reason):
        commit(project)
    assert project.state() == before


def show(project, name):
    return git(project.root, "show", name).decode()


def status(project):
    return git(project.root, "status", "--porcelain", "-uall").decode().splitlines()


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_commits_only_the_agents_lines_and_leaves_the_users_staged_and_unstaged(project, hashes):
    start(project, {"a": lines(), "staged": "1", "edited": "1"}, f"--object-format={hashes}")
    project.write("a", lines(n5="staged"))
    project.write("staged", "2")
    git(project.root, "add", ".")
    project.edit("a", lines(n1="agent", n5="staged"))
    project.write("a", lines(n1="agent", n5="staged", n10="user"))
    project.write("edited", "2")
    project.write("untracked", "1")
    project.edit("a", lines(n1="agent", n5="staged", n10="user", n20="agent"))

    committed = commit(project, "--subject\n\n# body")
    assert (committed.branch, committed.paths, committed.skipped) == ("main", ("/workspace/a",), {})
    assert git(project.root, "log", "-1", "--format=%H %an %ce %B").decode() == (
        f"{committed.id} The User user@example.com --subject\n\n# body\n\n"
    )
    assert show(project, "HEAD:a") == lines(n1="agent", n20="agent")
    assert show(project, ":a") == lines(n1="agent", n5="staged", n20="agent")
    assert status(project) == ["MM a", " M edited", "M  staged", "?? untracked"]
    git(project.root, "fsck", "--strict")


def test_commits_every_shape_and_name(project):
    start(project, dict.fromkeys(("gone", "script", "to_folder", "to_file/a", "to_link"), "1"))
    project.shell(
        """rm -r gone to_*; chmod +x script; mkdir to_folder empty; echo 2 > to_folder/a; echo 2 > to_file
        ln -s script to_link; printf '\\0\\1' > binary"""
    )
    with project.step():
        for name in ODD_NAMES:
            project.write(name, "1")
    assert commit(project).skipped == {"/workspace/git~1/config": "git does not accept its name"}
    assert status(project) == ["?? git~1/config"]


def test_a_later_commit_holds_only_what_is_new(project):
    start(project, {"a": lines(), "back": "1"})
    project.write("a", lines(n20="user"))
    for name, content in {"a": lines(n1="one", n20="user"), "new": "one", "back": "2", "brief": "1"}.items():
        project.edit(name, content)
    commit(project)
    refused(project, "nothing that main lacks")
    for name, content in {"a": lines(n1="two", n20="user"), "new": "two", "back": "1"}.items():
        project.edit(name, content)
    project.shell("rm brief")
    assert len(commit(project).paths) == 4
    assert (show(project, "HEAD:a"), status(project)) == (lines(n1="two"), [" M a"])


def test_reverted_changes_are_not_committed(project):
    start(project, {"a": lines()})
    project.edit("a", lines(n1="agent"))
    project.write("a", lines(n1="agent", n20="user"))
    project.revert()
    project.steps.append(project.undo)
    project.edit("b", "1")
    assert commit(project).paths == ("/workspace/b",)


@pytest.mark.parametrize("flags", [[], ["--intent-to-add"]])
def test_the_user_may_have_staged_the_agents_file(project, flags):
    start(project, {})
    project.edit("a", "1")
    git(project.root, "add", *flags, "a")
    project.edit("a", "2")
    commit(project)
    assert (show(project, "HEAD:a"), status(project)) == ("2", [])


def test_says_what_it_skips(project, small_limits):
    start(project, {"tracked.log": "1", "local": "1", "old.bin": "1"})
    project.write(".gitignore", "*.log\n")
    project.write(".gitattributes", "*.bin filter=lfs\n")
    git(project.root, "update-index", "--skip-worktree", "local")
    git(project.root, "init", "-q", "nested")
    project.shell("for f in tracked.log new.log local nested/a new.bin; do echo 2 > $f; done; rm old.bin")
    project.edit("big", "x" * 2000)
    with project.step("/outputs/report"):
        project.write(project.outputs / "report", "1")
    committed = commit(project)
    assert committed.paths == ("/workspace/old.bin", "/workspace/tracked.log")
    assert committed.skipped == {
        "/workspace/big": "it has no checkpoint",
        "/workspace/local": "it is marked skip-worktree or assume-unchanged",
        "/workspace/nested/a": "it is in a nested repository",
        "/workspace/new.bin": "it needs the 'lfs' filter; add it with git",
        "/workspace/new.log": "git ignores it",
    }


@pytest.mark.parametrize(
    ("attributes", "setting"),
    [
        ("* text=auto", "core.autocrlf=false"),
        ("* text eol=crlf", "core.safecrlf=false"),
        ("", "core.autocrlf=input"),
        ("* -text", "core.autocrlf=true"),
        ("", "core.fileMode=false"),
    ],
)
def test_line_endings_and_modes_are_what_git_add_makes(project, attributes, setting):
    start(project, {"was_crlf": "1\r\n", "sub/was_lf": "1\n"})
    git(project.root, "config", *setting.split("="))
    project.shell(f"echo '{attributes}' > .gitattributes")
    project.shell(r"for f in was_crlf sub/was_lf new; do printf '1\r\n2\r\n' > $f; chmod +x $f; done")
    twin = shutil.copytree(project.root, project.base / "twin")
    git(twin, "add", ".")
    commit(project)
    assert git(project.root, "rev-parse", "HEAD^{tree}") == git(twin, "write-tree")
    assert status(project) == []


def test_runs_no_program_that_the_repository_names(project):
    start(project, {"a": "1", "racy": "1"})
    script = f"#!/bin/sh\necho $0 >> {project.base}/ran\ncat\n"
    for name in ("pre-commit", "post-commit", "reference-transaction", "post-index-change", "tool"):
        project.write(f"hooks/{name}", script, 0o755)
    tool = project.root / "hooks/tool"
    project.write(".gitattributes", "racy filter=a=b\n")
    project.write(
        "shared.config",
        f'[core]\nhooksPath = hooks\nfsmonitor = {tool}\n[filter "a=b"]\nclean = {tool}\nrequired = true\n',
    )
    git(project.root, "config", "include.path", "../shared.config")
    # An index no newer than its files makes git compare their contents whenever it writes the index.
    os.utime(project.root / ".git/index", (1, 1))
    project.edit("a", "2")
    commit(project)
    assert not (project.base / "ran").exists()
    assert show(project, "HEAD:a") == "2"


def test_works_in_a_linked_worktree_with_stray_variables(project, monkeypatch):
    main = project.base / "main"
    git(project.base, "init", "-q", "main")
    git(main, "commit", "-qm", "start", "--allow-empty")
    git(main, "worktree", "add", "-qb", "feature", project.root)
    git(project.base, "init", "-q", "other")
    untouched = state(project.base / "other")
    for name, path in {
        "DIR": "",
        "INDEX_FILE": "index",
        "OBJECT_DIRECTORY": "objects",
        "WORK_TREE": "..",
    }.items():
        monkeypatch.setenv(f"GIT_{name}", str(project.base / "other/.git" / path))
    project.edit("a", "1")
    assert commit(project).branch == "feature"
    assert (show(project, "feature:a"), status(project)) == ("1", [])
    assert git(main, "ls-tree", "HEAD") == b""
    assert state(project.base / "other") == untouched


def test_works_in_a_subfolder_that_looks_like_a_bare_repository(tmp_path):
    (tmp_path / "mono").mkdir()
    project = Project(tmp_path / "mono")
    project.write("../.gitignore", "store\n*.log\n")
    project.write("../.gitattributes", "* text\n")
    start(project, {"a": "1\n"}, top=project.base)
    project.shell(r"printf '2\r\n' > a; touch a.log; mkdir objects refs; echo 'ref: refs/heads/x' > HEAD")
    assert commit(project).paths == ("/workspace/HEAD", "/workspace/a")
    assert git(project.base, "show", "HEAD:project/a") == b"2\n"


def test_makes_a_branchs_first_commit(project):
    git(project.root, "init", "-qb", "new")
    project.write("mine", "1")
    project.edit("a", "1")
    assert commit(project).branch == "new"
    assert (show(project, "HEAD:a"), status(project)) == ("1", ["?? mine"])


def test_refuses_outside_a_repository_and_in_one_that_the_agent_made(project):
    project.edit("a", "1")
    refused(project, "not in a git repository")
    project.shell("git init -q")
    refused(project, "The agent made this .git")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["merge", "-q", "--no-commit", "--no-ff", "side"], "merge is in progress"),
        (["-c", "sequence.editor=echo break >", "rebase", "-qi", "side"], "rebase is in progress"),
        (["switch", "-q", "--detach"], "on no branch"),
    ],
)
def test_refuses_unless_plainly_on_a_branch(project, arguments, reason):
    start(project, {})
    git(project.root, "switch", "-qc", "side")
    git(project.root, "commit", "-qm", "side", "--allow-empty")
    git(project.root, "switch", "-q", "main")
    git(project.root, *arguments)
    project.edit("a", "1")
    refused(project, reason)


def test_refuses_without_an_identity_or_while_another_git_works(project, settings):
    start(project, {})
    project.edit("a", "1")
    settings.write_text("")
    refused(project, "Set user.name")
    project.write(".git/index.lock", "")
    refused(project, "Another git")


@pytest.mark.parametrize(
    ("user", "agent"),
    [
        ("echo user > a", "echo agent > a"),
        ("echo user > untracked", "echo agent >> untracked"),
        ("echo user > a; git add a; echo 1 > a", "echo agent > a"),
        ("rm a", "mkdir a; touch a/b"),
    ],
)
def test_refuses_what_cannot_be_separated(project, user, agent):
    start(project, {"a": "1\n"})
    subprocess.run(["sh", "-ec", user], cwd=project.root, check=True)
    project.shell(f"{agent}; touch other")
    refused(project, "cannot be separated")


def test_signs_with_the_users_program_and_never_the_repositorys(project, settings):
    start(project, {})
    signer = project.base / "signer"
    signer.write_text("#!/bin/sh\ncat > /dev/null\necho signed\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n")
    signer.chmod(0o755)
    shutil.copy(signer, project.root)
    project.edit("a", "1")
    signing = f"{IDENTITY}[commit]\ngpgSign = true\n[gpg]\nprogram = "
    for program in ("./signer", project.root / "signer"):
        settings.write_text(f"{signing}{program}\n")
        refused(project, "signed")
    settings.write_text(f"{signing}false\n")
    with pytest.raises(CheckpointError, match="failed to sign"):
        commit(project)
    settings.write_text(f"{signing}{signer}\n")
    assert b"\ngpgsig signed\n" in git(project.root, "cat-file", "commit", commit(project).id)
    git(project.root, "config", "gpg.program", str(signer))
    project.edit("a", "2")
    refused(project, "signed")


def test_a_git_too_old_to_take_the_overrides_is_refused(project, tmp_path):
    start(project, {"a": "1"})
    old = tmp_path / "old-git"
    old.write_text(f'#!/bin/sh\nunset GIT_CONFIG_COUNT\nexec {shutil.which("git")} "$@"\n')
    old.chmod(0o755)
    with pytest.raises(CheckpointError, match=r"2\.31"):
        open_user_git(old, tmp_path, project.root, ())
