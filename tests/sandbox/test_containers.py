"""What is particular to containers. The rest of the contract is tested with the other jail's."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import uuid

import psutil
import pytest

from sandbox.errors import JailError
from sandbox.jail import Jail
from sandbox.plan import MIB, Access, Layout, Limits
from tests.sandbox.podman import IMAGE
from tests.sandbox.steps import ANY, commit_all, fails, output, owner_of, put
from tests.sandbox.test_commands import running, stubborn_writer

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("podman")]
ODD = "a,readonly=false b:c\"d'e\nf"
DENIED = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"


@pytest.fixture
def backend():
    return "docker"


@pytest.fixture
def image():
    return IMAGE


@pytest.fixture
def layout(host, workspace):
    return Layout(workspace, workspace, host / "scratch")


def ask_podman(*words):
    return subprocess.run(["podman", *words], capture_output=True, text=True, check=True).stdout


async def started(jail, command):
    heard = asyncio.Event()
    command = f"{command}; echo started; sleep 600"
    task = asyncio.create_task(jail.run(command, timeout=600, on_output=lambda _: heard.set()))
    await heard.wait()
    return task


async def test_a_container_stands_in_for_denied_bubblewrap(layout, host, monkeypatch):
    assert (await Jail.open(layout)).kind == "bubblewrap"
    monkeypatch.setenv("PATH", f"{put(host / 'bin/bwrap', DENIED, 0o755).parent}:/usr/bin:/bin")
    assert (await Jail.open(layout)).kind == "podman"
    with pytest.raises(JailError, match="bwrap-userns-restrict"):
        await Jail.open(layout, "bwrap")


async def test_without_a_working_jail_one_line_gives_each_remedy(layout, host, workspace, monkeypatch):
    put(workspace / "bin/podman", f"#!/bin/sh\necho >{workspace}/ran", 0o755)
    monkeypatch.setenv("PATH", f"{workspace}/bin:{host}/bin")
    with pytest.raises(JailError, match=r"^[^\n]*apt install bubblewrap.*Neither Podman nor Docker.*\Z"):
        await Jail.open(layout)
    put(host / "bin/podman", "#!/bin/sh\nprintf 'no\\nstorage\\n' >&2; exit 125", 0o755)
    with pytest.raises(JailError, match=r"^[^\n]*apt install bubblewrap.*\(no storage\).*podman info.*\Z"):
        await Jail.open(layout)
    assert not (workspace / "ran").exists()


async def test_a_missing_image_is_not_pulled(layout):
    with socket.create_server(("127.0.0.1", 0)) as registry:
        with pytest.raises(JailError, match="never pulls"):
            await Jail.open(layout, image=f"127.0.0.1:{registry.getsockname()[1]}/absent")
        registry.setblocking(False)
        with pytest.raises(BlockingIOError):
            registry.accept()


async def test_on_macos_the_programs_are_those_of_the_shipped_image(layout, host, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("LC_CTYPE", "UTF-8")
    with pytest.raises(JailError, match="apodex jail build"):
        await Jail.open(layout)
    jail = await Jail.open(layout, image=IMAGE)
    assert await output(jail, "command -v bwrap podman; echo $LC_CTYPE.") == "."


async def test_on_macos_git_accepts_a_project_that_shows_as_anothers(layout, workspace, monkeypatch):
    commit_all(put(workspace / "a").parent)
    monkeypatch.setattr(sys, "platform", "darwin")
    jail = await Jail.open(layout, image=IMAGE)
    assert await output(jail, "GIT_TEST_ASSUME_DIFFERENT_OWNER=1 git ls-files") == "a"


async def test_a_build_that_fails_says_so():
    argv = [sys.executable, "-c", "from apodex_cli.cli.main import main; main()", "jail", "build"]
    # This image has no apt, so the build ends at the recipe's first command, before any download.
    done = subprocess.run([*argv, "--base", IMAGE], capture_output=True, text=True)
    assert done.returncode == 6 and "could not build" in done.stderr
    assert "RUN apt-get update" in done.stdout


async def test_any_path_is_only_a_path(open_jail, host):
    workspace = put(host / ODD / ODD / "a", "frozen").parent.parent
    hidden, given = put(workspace / f"{ODD}2/a").parent, put(host / f"{ODD}3", "given")
    jail = await open_jail(workspace=workspace, inputs=(given,), hidden=(hidden,))
    command = "cat */a /inputs/*; for f in */a; do echo changed >$f; done 2>/dev/null; touch new"
    assert await output(jail, f"IFS=; {command}", Access(frozen=(f"/workspace/{ODD}",))) == "frozengiven"
    assert (workspace / ODD / "a").read_text() == "frozen"
    assert (workspace / "new").stat().st_uid == os.getuid()
    name, data = os.fsdecode(b"\xff"), bytes(range(256))
    await jail.write(name, data, expected=None, access=ANY)
    assert (workspace / name).read_bytes() == data
    with pytest.raises(JailError, match="cannot mount"):
        await jail.run("true", timeout=30, access=Access(frozen=(f"/workspace/{name}",)))


async def test_no_variable_leaks_in_or_out(open_jail, host, monkeypatch):
    with open(os.environ["CONTAINERS_CONF"]) as settings:
        leaky = settings.read().replace("[containers]", "[containers]\nenv_host = true")
    monkeypatch.setenv("CONTAINERS_CONF", str(put(host / "leaky.conf", leaky)))
    outer, given = uuid.uuid4().hex, uuid.uuid4().hex
    for name in ("API_TOKEN", "FTP_PROXY"):
        monkeypatch.setenv(name, outer)
    task = await started(await open_jail(env={"GIVEN": given}), "cat /proc/[0-9]*/environ >seen")
    seen = (host / "project/seen").read_text()
    assert given in seen and outer not in seen
    assert given not in ask_podman("inspect", *ask_podman("ps", "--quiet").split())
    assert given not in str([each.info for each in psutil.process_iter(["cmdline"])])
    task.cancel()
    await asyncio.wait([task])


async def test_the_hosts_dependencies_are_covered_by_volumes_of_the_project(open_jail, host, workspace):
    theirs = [put(workspace / name, "host") for name in (".venv/pyvenv.cfg", "web/node_modules/x/a.node")]
    frozen = Access(frozen=("/workspace/.venv", "/workspace/web/node_modules"))
    install = "find .venv web -type f; echo linux >.venv/pyvenv.cfg && echo linux >web/node_modules/a"
    assert await output(await open_jail(allow_net=True), install, frozen) == ""
    later = await open_jail(scratch=host / "state/other")
    assert await output(later, "cat .venv/* web/node_modules/*", frozen) == "linux\nlinux"
    await fails(later, "rm .venv/pyvenv.cfg || rm web/node_modules/a || mv web moved", frozen)
    assert {file.read_text() for file in theirs} == {"host"}
    assert os.listdir(workspace / "web/node_modules") == ["x"]
    other = put(host / "other/.venv/pyvenv.cfg").parents[1]
    assert await output(await open_jail(workspace=other), "ls .venv") == ""


async def test_the_engines_failures_and_a_commands_are_told_apart(jail):
    assert (await jail.run("echo 'Error: no such image' >&2; exit 125", timeout=30)).exit_code == 125
    task = await started(jail, "true")
    ask_podman("kill", "--all")
    with pytest.raises(JailError, match="lost the jail"):
        await task
    name = uuid.uuid4().hex
    task = await started(jail, stubborn_writer(name))
    (client,) = (child for child in psutil.Process().children() if "--interactive" in child.cmdline())
    client.kill()
    with pytest.raises(JailError, match="lost the jail"):
        await task
    assert not running(name)


def test_the_container_is_removed_when_its_owner_is_killed(host, workspace):
    name = uuid.uuid4().hex
    command = f"kill -STOP 1; {stubborn_writer(name)}; while :; do echo started; sleep 0.01; done"
    with owner_of(workspace, host / "scratch", "docker", command) as owner:
        assert owner.stdout.readline() == b"started\n"
        assert running(name)
        owner.kill()
    while ask_podman("ps", "--all", "--quiet"):
        time.sleep(0.05)
    assert not running(name)


async def test_the_engine_limits_memory_and_processes(open_jail):
    if os.geteuid() and ask_podman("info", "--format={{.Host.CgroupsVersion}}").strip() == "v1":
        pytest.skip("Without root, Podman needs cgroups v2 for limits")
    jail = await open_jail(limits=Limits(memory=64 * MIB, processes=10))
    assert (await jail.run("python3 -c 'b\"a\" * (200 << 20)'", timeout=60)).exit_code == 137
    forks = "import os, time\nfor _ in range(60): os.fork() or (time.sleep(5), os._exit(0))"
    assert "Resource temporarily unavailable" in await fails(jail, f"python3 -c '{forks}'")
    orphans = "for i in {1..60}; do (true &); sleep 0.005; done; grep NoNewPrivs /proc/self/status"
    assert await output(jail, orphans) == "NoNewPrivs:\t1"


@pytest.fixture
def only_docker(host, monkeypatch):
    """Docker's real client, with proxies in its settings."""
    if not (client := shutil.which("docker")):
        pytest.skip("Docker's client is not installed")
    settings = put(host / "docker/config.json", json.dumps({"proxies": {"default": {"ftpProxy": "secret"}}}))
    (host / "docker/docker").symlink_to(client)
    monkeypatch.setenv("DOCKER_CONFIG", str(settings.parent))
    return str(settings.parent)


async def test_dockers_client_takes_the_same_plan(only_docker, layout, host, workspace, monkeypatch):
    address = host / "api.sock"
    service = subprocess.Popen(["podman", "system", "service", "--time=0", f"unix://{address}"])
    try:
        while not address.exists():
            await asyncio.sleep(0.02)
        monkeypatch.setenv("DOCKER_HOST", f"unix://{address}")
        monkeypatch.setenv("PATH", only_docker)
        # Podman's stand-in for the daemon cannot take a comma or a quote.
        put(workspace / "a b:c", "frozen")
        jail = await Jail.open(layout, "docker")
        assert jail.kind == "docker"
        command = "echo changed | tee * >/dev/null 2>&1; cat *; grep -l secret /proc/*/environ; exit 3"
        result = await jail.run(command, timeout=30, access=Access(frozen=("/workspace/a b:c",)))
        assert (result.exit_code, result.output) == (3, "frozen")
    finally:
        service.terminate()
        service.wait()


async def test_a_daemon_on_the_network_is_never_contacted(only_docker, layout, monkeypatch):
    monkeypatch.setenv("PATH", only_docker)
    with socket.create_server(("127.0.0.1", 0)) as daemon:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{daemon.getsockname()[1]}")
        with pytest.raises(JailError, match="Unset DOCKER_HOST"):
            await Jail.open(layout, "docker")
        daemon.setblocking(False)
        with pytest.raises(BlockingIOError):
            daemon.accept()
