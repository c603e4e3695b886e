import pytest

from tests.sandbox.steps import ANY, commit_all, fails, git, output, put


@pytest.fixture
def repository(host):
    put(host / "repo/packages/app/main.txt", "app")
    put(host / "repo/packages/lib/lib.txt", "lib")
    commit_all(host / "repo")
    return host / "repo"


async def test_a_package_sees_the_rest_of_its_monorepo_read_only(open_jail, repository):
    put(repository / ".apodex/config.toml")
    jail = await open_jail(workspace=repository / "packages/app")
    assert await output(jail, "pwd; cat ../lib/lib.txt") == f"{repository}/packages/app\nlib"
    assert await output(jail, "echo more >>main.txt; git diff --name-only") == "packages/app/main.txt"
    await fails(jail, "touch ../lib/new || git add . || test -e ../../.apodex/config.toml")
    await jail.write("sub/new", b"text", expected=None, access=ANY)
    assert (await jail.read("sub/new", limit=9)).path == "/workspace/sub/new"
    assert (repository / "packages/app/sub/new").read_text() == "text"


async def test_git_works_in_a_linked_worktree_and_cannot_change_it(open_jail, repository, host):
    git(repository, "worktree", "add", host / "linked")
    jail = await open_jail(workspace=host / "linked")
    assert await output(jail, "touch new; git log --format=%s; git status --short") == "first\n?? new"
    await fails(jail, f"git add new || rm .git || touch {repository}/.git/x || ls {repository}/packages")


async def test_git_works_in_a_submodule(open_jail, repository, host):
    put(host / "outer/readme")
    commit_all(host / "outer")
    git(host / "outer", "submodule", "add", repository, "vendor/repo")
    jail = await open_jail(workspace=host / "outer/vendor/repo")
    assert await output(jail, "touch new; git status --short") == "?? new"


@pytest.mark.parametrize("named", [".git", ".git/worktrees/linked", "packages"])
async def test_a_git_file_cannot_name_somebody_elses_folder(open_jail, repository, host, workspace, named):
    git(repository, "worktree", "add", host / "linked")
    put(workspace / ".git", f"gitdir: {repository / named}\n")
    await fails(await open_jail(), f"test -e {repository}")


async def test_dotfiles_kept_in_git_do_not_bring_the_home_folder_in(home, open_jail):
    key = put(home / ".ssh/key")
    commit_all(home)
    jail = await open_jail(workspace=put(home / "code/project/a").parent)
    await fails(jail, f"test -e {key} -o -e {home}/.git")
