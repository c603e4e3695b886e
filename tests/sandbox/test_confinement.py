import socket
import tempfile
from pathlib import Path

import pytest

from sandbox.plan import Access
from tests.sandbox.steps import ANY, commit_all, fails, git, output, put


async def assert_immovable(jail, file, access=ANY):
    """Tries to change a file, and to remove or move it and each folder above it."""
    attempts = [f"echo changed >{file}", f"rm -f {file}", f"ln {file} /workspace/hardlink"]
    while file.count("/") > 1:
        attempts.append(f"mv {file} {file}.moved")
        file = file.rpartition("/")[0]
    await output(jail, " && ".join(f"{{ {attempt}; test $? = 1; }}" for attempt in attempts), access)


async def test_the_home_folder_and_the_environment_stay_outside(home, open_jail, monkeypatch):
    key = put(home / ".ssh/key")
    monkeypatch.setenv("API_TOKEN", "secret-value")
    jail = await open_jail(env={"GIVEN": "a b\n$c"})
    await fails(jail, f"test -e {key} -o -e /run/user -o -e /etc/shadow")
    assert "secret-value" not in await output(jail, "env; cat /proc/[0-9]*/{environ,cmdline}; true")
    assert await output(jail, 'echo "$GIVEN"') == "a b\n$c"


async def test_only_the_data_folders_are_writable(jail, workspace):
    await output(jail, "echo 1 >a; echo 2 >/outputs/b")
    assert (workspace / "a").read_text() == "1\n"
    assert (workspace / ".apodex/runs/1/outputs/b").read_text() == "2\n"
    for folder in ("/", "/usr", "/etc", "/inputs", "/proc/sys", "/workspace/.apodex"):
        await fails(jail, f"test -w {folder}")
    assert await output(jail, "grep CapEff /proc/self/status") == "CapEff:\t0000000000000000"


async def test_the_network_is_closed_unless_allowed(open_jail):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"exec 3<>/dev/tcp/localhost/{server.getsockname()[1]}"
        assert "refused" in await fails(await open_jail(), connect)
        await output(await open_jail(allow_net=True), connect)


@pytest.mark.parametrize("place", ["project/run", "shared"])
async def test_a_socket_of_the_host_is_masked(open_jail, host, place):
    folder = put(host / place / "beside").parent
    jail = await open_jail(mounts=(folder,) if place == "shared" else ())
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(folder / "db.sock"))
        server.listen()
        await output(jail, f"cd {folder} && test -f beside && test ! -S db.sock")


async def test_read_only_access_writes_nowhere_that_lasts(jail, workspace):
    put(workspace / "a", "text")
    reading = Access(read_only=True)
    for path in ("a", "new", "/outputs/new", "/tmp/new", "~/new", workspace / "a"):
        assert "Read-only" in await fails(jail, f"echo changed >{path}", reading)
    assert await output(jail, "cp a $(mktemp) && cat a", reading) == "text"


async def test_inputs_are_read_only_also_inside_the_workspace(open_jail, host, workspace):
    inner, outer = put(workspace / "data/raw/in.csv", "inner"), put(host / "docs/a.txt", "outer")
    jail = await open_jail(inputs=(inner, outer.parent))
    assert await output(jail, "cat /inputs/in.csv /inputs/docs/a.txt") == "innerouter"
    for file in ("/inputs/in.csv", "/inputs/docs/a.txt", "/workspace/data/raw/in.csv"):
        await assert_immovable(jail, file)
    await output(jail, "touch data/raw/beside")


async def test_a_mount_is_read_only_at_the_path_that_was_given(open_jail, host):
    put(host / "disk/corpus/a", "text")
    (host / "corpus").symlink_to("disk/corpus")
    jail = await open_jail(mounts=(host / "corpus",))
    assert await output(jail, f"cat {host}/corpus/a") == "text"
    await fails(jail, f"touch {host}/corpus/b")


async def test_hidden_folders_show_through_no_mount(open_jail, host, workspace):
    states = (put(host / "state/log", "secret").parent, put(workspace / "deep/state/log", "secret").parent)
    put(workspace / ".apodex/config.toml", "secret")
    put(host / "open", "plain")
    jail = await open_jail(mounts=(host,), inputs=(host,), hidden=states)
    found = await output(jail, f"grep -rh -e secret -e plain {host} /inputs /workspace/")
    assert found.split() == ["plain", "plain"]
    await fails(jail, "mv deep moved")
    assert await output(jail, "pwd; touch new") == str(workspace)
    assert (workspace / "new").exists()


async def test_git_and_the_ignore_file_cannot_be_changed_by_either_path(open_jail, workspace):
    put(workspace / ".apodexignore")
    commit_all(workspace)
    jail = await open_jail()
    await assert_immovable(jail, "/workspace/.git/config")
    await assert_immovable(jail, "/workspace/.apodexignore")
    await fails(jail, f"touch {workspace}/.git/hooks/pre-commit")
    assert await output(jail, "touch new; git status --short") == "?? new"


async def test_a_repository_made_during_the_session_is_protected(jail, workspace):
    git(workspace, "init")
    await assert_immovable(jail, "/workspace/.git/config")


async def test_frozen_paths_stay_while_their_neighbours_and_caches_change(jail, workspace):
    for name in ("a/b/big.bin", "web/node_modules/x/index.js", "web/node_modules/.cache/old"):
        put(workspace / name)
    access = Access(
        frozen=("/workspace/a/b/big.bin", "/workspace/web/node_modules"),
        thawed=("/workspace/web/node_modules/.cache",),
    )
    await assert_immovable(jail, "/workspace/a/b/big.bin", access)
    await assert_immovable(jail, "/workspace/web/node_modules/x/index.js", access)
    await output(jail, "touch a/b/new web/new web/node_modules/.cache/new && mv a/b/new a/", access)
    await fails(jail, "rm -rf a web", access)
    assert (workspace / "a/b/big.bin").read_text() == "data"
    await output(jail, "rm -r a web")


async def test_a_path_is_frozen_under_each_of_its_names(open_jail, workspace):
    jail = await open_jail(outputs=put(workspace / "build/out/big.bin").parent)
    for named in ("/outputs/big.bin", "/workspace/build/out/big.bin"):
        await assert_immovable(jail, "/outputs/big.bin", Access(frozen=(named,)))
        await assert_immovable(jail, "/workspace/build/out/big.bin", Access(frozen=(named,)))


async def test_outputs_inside_the_workspace_cannot_be_swapped_for_a_link(open_jail, workspace):
    jail = await open_jail(outputs=put(workspace / "build/out/a").parent)
    await fails(jail, "mv build/out build/old || mv build old || rm -r build")


async def test_guarding_a_missing_path_creates_nothing(open_jail, host, workspace):
    (host / "out").mkdir()
    jail = await open_jail(outputs=host / "out")
    await output(jail, "true", Access(frozen=("/workspace/gone/file",), thawed=("/workspace/gone/cache",)))
    assert list(workspace.iterdir()) == []


async def test_a_symlink_neither_brings_a_folder_in_nor_thaws_git(open_jail, host, workspace):
    put(host / "private/key")
    put(workspace / "deps/a")
    git(workspace, "init")
    (workspace / "link").symlink_to(host / "private")
    (workspace / "deps/cache").symlink_to("../.git/hooks")
    thawed = ("/workspace/deps/cache", "/workspace/.git/hooks")
    access = Access(frozen=("/workspace/link", "/workspace/deps", "/workspace/.git"), thawed=thawed)
    await fails(await open_jail(), "cat link/key || touch deps/cache/x || touch .git/hooks/x", access)


@pytest.mark.parametrize("name", ["a", "deeper/a"])
async def test_a_workspace_under_tmp_keeps_its_host_path_after_a_cleanup(open_jail, name):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        file = put(Path(folder, name), "text")
        jail = await open_jail(workspace=file.parent)
        await jail.run("rm -rf /tmp/*", timeout=30, access=Access(frozen=("/workspace/a",)))
        assert await output(jail, f"cat {file}") == "text"


async def test_a_link_left_in_tmp_does_not_steer_a_later_mount(open_jail, host, tmp_path):
    (host / "elsewhere").mkdir()
    mounted = put(tmp_path / "a", "text")
    await output(await open_jail(), f"ln -s {host}/elsewhere /tmp/{tmp_path.parts[2]}")
    assert await output(await open_jail(mounts=(mounted,)), f"cat {mounted}") == "text"
    assert list((host / "elsewhere").iterdir()) == []


async def test_a_thawed_file_in_a_frozen_folder_can_be_written(open_jail, workspace):
    put(workspace / "data/load.py", "old")
    access = Access(frozen=("/workspace/data",), thawed=("/workspace/data/load.py",))
    await (await open_jail()).write("data/load.py", b"new", expected=b"old", access=access)
    assert (workspace / "data/load.py").read_text() == "new"
