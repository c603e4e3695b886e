"""Guards on real disks that ignore case. On NTFS a mount holds for a folder, and on exFAT for nothing."""

import os
import subprocess
from contextlib import ExitStack

import pytest

from sandbox.errors import FileError
from sandbox.plan import Access, Layout
from sandbox.secrets.catalogue import Secrets
from sandbox.secrets.jail import MaskingJail
from sandbox.trial import Trial
from tests.sandbox.steps import fails, output, put

pytestmark = pytest.mark.slow
READING = Access(read_only=True)


def run(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture(params=["exfat", "ntfs"])
def workspace(host, request):
    if os.geteuid():
        pytest.skip("only root can mount a disk image")
    image, disk = host / "disk.img", host / "disk"
    disk.mkdir()
    run("truncate", "-s", "2G", image)
    with ExitStack() as cleanup:
        if request.param == "ntfs":
            run("mkntfs", "-FQq", image)
            run("lowntfs-3g", "-o", "ignore_case", image, disk)
        else:
            run("mkfs.exfat", image)
            cleanup.callback(run, "losetup", "-d", device := run("losetup", "-f", "--show", image))
            run("mount.exfat-fuse", device, disk)
        cleanup.callback(run, "umount", "--lazy", disk)
        put(disk / "project/.git/config", "")
        yield disk / "project"


async def test_read_only_paths_hold_and_the_rest_can_change(open_jail, workspace):
    put(workspace / "web/lib/code")
    jail, frozen = await open_jail(), Access(frozen=("/workspace/web/lib",))
    tries = "echo x | tee .GIT/config .gIt/new WEB/lib/code web/Lib/code .APODEX/config.toml"
    await output(jail, f"{tries}; mv .Git gone; touch new web/new && rm new", frozen)
    with pytest.raises(FileError):
        await jail.write("Web/lib/new", b"x", expected=None, access=frozen)
    files = {
        str(path.relative_to(workspace)): path.read_text() for path in workspace.rglob("*") if path.is_file()
    }
    assert files == {".git/config": "", "web/lib/code": "data", "web/new": ""}


async def test_hidden_paths_hold(open_jail, workspace):
    names = [".env", "conf/key", "vault/a", "a-very-long-name.txt", "clé"]
    put(workspace / ".apodexignore", ".ENV\nconf/key\nvault/\na-very-*\nclé\n")
    for name in names:
        put(workspace / name, "hush")
    put(workspace / "open", "plain")
    jail = await open_jail()
    spellings = [spell(name) for name in names for spell in (str, str.upper, str.title)]
    command = f"cat {' '.join(spellings)} open 2>/dev/null; true"
    for options in ({}, {"access": READING}, {"trial": Trial({})}):
        assert (await jail.run(command, timeout=60, **options)).output == "plain"
    for name in (".ENV", "CONF/key", "A-very-long-name.txt"):
        with pytest.raises(FileError):
            await jail.read(name, limit=100)
    await fails(jail, "echo > .APODEXIGNORE")
    with pytest.raises(FileError):
        await jail.write(
            ".ApodexIgnore", b"", expected=(workspace / ".apodexignore").read_bytes(), access=Access()
        )


async def test_a_folder_that_takes_no_new_entry_says_so_and_the_file_tools_still_work(open_jail, workspace):
    put(workspace / ".apodexignore", "")
    jail = await open_jail()
    assert "ignores case" in (await jail.run("touch new", timeout=60)).note
    await jail.write("new", b"one\n", expected=None, access=Access())
    await output(jail, "echo two >> new")
    assert (workspace / "new").read_text() == "one\ntwo\n"


async def test_an_input_that_the_user_spelt_otherwise_holds(open_jail, workspace):
    put(workspace / "in.csv")
    jail = await open_jail(inputs=(workspace / "IN.csv",))
    await output(jail, "echo > in.csv; true")
    assert (workspace / "in.csv").read_text() == "data"
    with pytest.raises(FileError):
        await jail.write("in.csv", b"", expected=b"data", access=Access())


async def test_a_secret_file_is_hidden_from_the_network(open_jail, workspace, host):
    put(workspace / "app/.env", "HOST=db.internal\n")
    layout = Layout(workspace, workspace / "outputs", host / "scratch")
    jail = MaskingJail(await open_jail(allow_net=True), Secrets(layout))
    assert await output(jail, "cat app/.env app/.ENV APP/.ENV 2>/dev/null; true") == ""
