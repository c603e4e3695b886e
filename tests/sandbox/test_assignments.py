import pytest

from sandbox.errors import FileError, StaleFile
from sandbox.plan import Access
from tests.sandbox.steps import fails, output, put


def only(*paths, **more):
    return Access(only=paths, **more)


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if ".apodex" not in path.parts)


@pytest.mark.parametrize(
    "trespass",
    [
        "echo x >theirs",
        "touch new",
        "rm theirs",
        "mv src gone",
        "touch /outputs/new",
        "ln theirs src/link && echo x >src/link",
        "ln -s ../theirs src/link && echo x >src/link",
    ],
)
async def test_only_the_assigned_paths_can_be_written(jail, workspace, trespass):
    for name in ("mine", "theirs", "src/a"):
        put(workspace / name)
    access = only("/workspace/mine", "/workspace/src/")
    await output(jail, "echo changed >mine && sed -i s/data/changed/ src/a && touch src/b /tmp/c", access)
    await fails(jail, trespass, access)
    texts = [(workspace / name).read_text().strip() for name in ("mine", "src/a", "theirs")]
    assert texts == ["changed", "changed", "data"]


async def test_a_path_that_is_assigned_appears_only_once_it_is_written(jail, workspace):
    access = only("/workspace/a/b/new.txt", "/workspace/empty", "/workspace/more/", "/outputs/r.md")
    await output(jail, "true", access)
    assert names(workspace) == []
    await output(jail, "mkdir -p a/b && echo hi >a/b/new.txt && touch empty && echo r >/outputs/r.md", access)
    assert names(workspace) == ["a", "a/b", "a/b/new.txt", "empty"]
    assert await output(jail, "cat a/b/new.txt /outputs/r.md") == "hi\nr"


async def test_the_file_tool_is_held_to_the_assignment(jail, workspace):
    access = only("/workspace/new.txt", "/workspace/unused.txt")
    await jail.write("/workspace/new.txt", b"one", expected=None, access=access)
    with pytest.raises(StaleFile):
        await jail.write("/workspace/new.txt", b"two", expected=None, access=access)
    with pytest.raises(FileError, match=r"write only in /workspace/new\.txt"):
        await jail.write("/workspace/other.txt", b"three", expected=None, access=access)
    assert (names(workspace), (workspace / "new.txt").read_text()) == (["new.txt"], "one")


async def test_a_refused_command_is_told_what_it_may_write(jail):
    result = await jail.run("touch other", timeout=60, access=only("/workspace/mine"))
    assert "write only in /workspace/mine, /tmp." in result.note


@pytest.mark.parametrize(
    "path", [".git/config", "big/data", "big/new", "away/new", "link", ".apodex/config.toml"]
)
async def test_an_assignment_lifts_no_guard(open_jail, workspace, host, path):
    kept = [put(workspace / ".git/config"), put(workspace / "big/data"), put(host / "outside/file")]
    (workspace / "away").symlink_to(host / "outside")
    (workspace / "link").symlink_to(put(workspace / "theirs").name)
    jail, before = await open_jail(), names(workspace)
    await fails(jail, f"echo x >{path}", only(f"/workspace/{path}", frozen=("/workspace/big",)))
    assert {each.read_text() for each in (*kept, workspace / "theirs")} == {"data"}
    assert (names(workspace), names(host / "outside")) == (before, ["file"])


async def test_a_whole_folder_can_be_assigned(jail, workspace):
    put(workspace / "big/data")
    access = only("/workspace/", frozen=("/workspace/big",))
    await output(jail, "touch new", access)
    await fails(jail, "touch big/new || touch /outputs/new", access)
    await output(jail, "touch /outputs/new && ! touch other", only("/outputs/"))
