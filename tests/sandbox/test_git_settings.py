"""Git says the same inside the jail as outside."""

import os
import shutil
import subprocess

import pytest

from sandbox.plan import Access
from tests.sandbox.steps import commit_all, fails, output, put


@pytest.fixture
def outside(host, workspace, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(put(host / "gitconfig", "")))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(host / "config"))
    put(workspace / "a.txt", "one\n")
    commit_all(workspace)
    put(workspace / ".git/info/exclude", ".apodex\n")

    def run(command):
        return subprocess.check_output(command, shell=True, cwd=workspace, text=True).strip()

    return run


@pytest.mark.parametrize("named", [False, True])
async def test_global_ignores_and_settings_hold_without_the_credentials(
    outside, open_jail, host, workspace, named
):
    put(host / ("elsewhere" if named else "config/git/ignore"), "*.scratch\n")
    put(host / "included", '[status]\nshowUntrackedFiles = all\n[user]\nname = "A \\"B\\" \\\\"\n')
    put(
        host / "gitconfig",
        "[include]\npath = included\n[http]\nextraHeader = token\n[alias]\nup = push token\n"
        '[url "https://token@example.com"]\ninsteadOf = x\n'
        + f"[core]\nexcludesFile = {host}/elsewhere\n"
        * named,
    )
    for name in ("ideas.scratch", "new/b.txt"):
        put(workspace / name)
    jail = await open_jail()
    asked = "git status --short; git config user.name"
    assert await output(jail, asked) == outside(asked) == '?? new/b.txt\nA "B" \\'
    await fails(jail, "git config --list | grep token")


async def test_the_project_cannot_name_a_file_to_bring_in(outside, open_jail, host, workspace):
    setting = f"[core]\nexcludesFile = {put(host / 'key', 'private')}\n"
    put(workspace / ".git/config", setting)
    put(host / "gitconfig", f"[include]\npath = {put(workspace / 'included', setting)}\n")
    (workspace / "ignore").symlink_to(host / "key")
    (host / "config").mkdir()
    (host / "config/git").symlink_to(workspace)
    await fails(await open_jail(), "grep -r private /jail/git")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
@pytest.mark.parametrize("scope", ["", "--local"])
async def test_lfs_files_are_unchanged_and_whole(outside, open_jail, workspace, scope):
    put(workspace / "logo.bin", "picture")
    outside(f"git lfs install {scope} && git lfs track '*.bin' && git add .")
    outside("git -c user.name=a -c user.email=a@example.com commit -m lfs && echo two >>a.txt")
    os.utime(workspace / "logo.bin", (1, 1))
    jail = await open_jail()
    assert await output(jail, "git cat-file --filters HEAD:logo.bin") == "picture"
    for access in (Access(), Access(read_only=True)):
        assert await output(jail, "git status --short", access) == "M a.txt"
