import os
import subprocess
import sys

import pytest

from tests.sandbox.steps import ANY, fails, output, put


def make_venv(folder, *options):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", *options, folder], check=True)
    return next(folder.glob("lib/python*/site-packages"))


def program(path, body):
    return put(path, f"#!/bin/sh\n{body}\n", 0o755)


def prepend_path(monkeypatch, *folders):
    monkeypatch.setenv("PATH", ":".join([*map(str, folders), os.environ["PATH"]]))


@pytest.mark.parametrize("command", ["python3 -V", "node -v", "cargo -V", "cc --version", "git --version"])
async def test_the_users_programs_are_the_same_inside(jail, workspace, command):
    outside = subprocess.run(command, shell=True, cwd=workspace, capture_output=True, text=True)
    if outside.returncode != 0:
        pytest.skip(f"{command} does not work here")
    assert await output(jail, command) == outside.stdout.strip()


@pytest.mark.parametrize("option", ["--symlinks", "--copies"])
async def test_the_projects_venv_comes_first_with_its_editable_install(home, open_jail, workspace, option):
    venv = workspace / ".venv"
    put(make_venv(venv, option) / "project.pth", str(workspace / "src"))
    put(workspace / "src/project.py", "import json; print('imported')")
    put(venv / "bin/tool", f"#!{venv}/bin/python\nimport project", 0o755)
    jail = await open_jail()
    assert await output(jail, "which python; tool") == f"{venv}/bin/python\nimported"
    assert await output(jail, "source .venv/bin/activate; python -c 'import project'") == "imported"


async def test_an_activated_venv_elsewhere_works_without_its_surroundings(home, open_jail, monkeypatch):
    put(make_venv(home / "other") / "installed.py", "print('imported')")
    secret = put(home / "other/.env")
    prepend_path(monkeypatch, home / "other/bin")
    jail = await open_jail()
    assert await output(jail, "python -c 'import installed'") == "imported"
    await fails(jail, f"test -e {secret}")


async def test_our_own_environment_is_not_in_the_jail(home, open_jail):
    assert sys.prefix != sys.base_prefix
    await fails(await open_jail(), f"test -e {sys.prefix}")


async def test_a_venv_cannot_name_a_folder_that_is_not_a_python(home, open_jail, workspace):
    secret = program(home / "private/bin/python", "true")
    put(home / "private/conda-meta/history")
    put(workspace / ".venv/pyvenv.cfg", f"home = {secret.parent}\nhome = {home}\n")
    (workspace / ".venv/bin").mkdir()
    (workspace / ".venv/bin/python").symlink_to(secret)
    (workspace / ".venv/lib").symlink_to(home / "private")
    await fails(await open_jail(), f"test -e {home}/private")


async def test_a_projects_folder_on_path_cannot_name_a_folder(home, open_jail, workspace, monkeypatch):
    (workspace / "bin").symlink_to(put(home / ".ssh/key").parent)
    prepend_path(monkeypatch, workspace / "bin")
    await fails(await open_jail(), f"test -e {home}/.ssh")


@pytest.mark.parametrize(
    ("prefix", "data"),
    [(".nvm/versions/node/v22", "lib/node_modules/npm/data"), ("miniconda3", "conda-meta/history")],
)
async def test_an_installation_shows_without_its_credentials(home, open_jail, monkeypatch, prefix, data):
    program(home / prefix / "bin/tool", f"cat {put(home / prefix / data, 'works')}")
    for name in (".condarc", "etc/npmrc"):
        put(home / prefix / name, "token")
    prepend_path(monkeypatch, home / prefix / "bin")
    jail = await open_jail()
    assert await output(jail, "tool") == "works"
    await fails(jail, f"grep -rs token {home} || touch {home / prefix}/new")


async def test_folders_on_path_do_not_bring_their_neighbours(home, open_jail, monkeypatch):
    program(home / ".cargo/bin/rustup", "echo rustup")
    program(home / "code/other/bin/script", "echo script")
    put(home / ".local/lib/node_modules/tool/data", "tool")
    linked = program(home / ".local/lib/node_modules/tool/bin/cli", f"cat {home}/.local/lib/*/tool/data")
    (home / ".local/bin").mkdir()
    (home / ".local/bin/tool").symlink_to(linked)
    for name in (".cargo/credentials.toml", ".local/share/keyring", "code/other/.env", "Downloads/a", "note"):
        put(home / name, "token")
    for name in ("CARGO_HOME", "RUSTUP_HOME"):
        monkeypatch.delenv(name, raising=False)
    folders = (".cargo/bin", ".local/bin", "code/other/bin", "Downloads", ".", "missing/bin")
    prepend_path(monkeypatch, *(home / folder for folder in folders))
    jail = await open_jail()
    assert await output(jail, "rustup; script; tool") == "rustup\nscript\ntool"
    await fails(jail, f"grep -r token {home}")
    assert (await output(jail, "echo $PATH")).split(":")[:3] == [str(home / name) for name in folders[:3]]


async def test_stale_bytecode_never_runs_and_none_is_left(open_jail, workspace):
    make_venv(workspace / ".venv")
    source = put(workspace / "answer.py", "print(1)")
    jail = await open_jail()
    await output(jail, "python -m py_compile answer.py; python -c 'import answer'")
    assert list(workspace.rglob("__pycache__")) == []

    subprocess.run([sys.executable, "-I", "-m", "py_compile", source], check=True)
    before = source.stat()
    await jail.write("answer.py", b"print(2)", expected=b"print(1)", access=ANY)
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert await output(jail, "python -c 'import answer'") == "2"


async def test_installed_code_is_compiled_once_a_session(open_jail, workspace):
    put(make_venv(workspace / ".venv") / "installed.py", "")
    jail = await open_jail()
    put(workspace / "where.py", "import installed, json; print(installed.__cached__, json.__cached__)")
    cached = await output(jail, "python where.py")
    await output(jail, f"ls {cached}")


async def test_multiprocessing_and_a_local_server_work(open_jail, workspace):
    make_venv(workspace / ".venv")
    script = """
import asyncio, getpass, multiprocessing, socket
fork = multiprocessing.get_context("fork")
async def main():
    server = await asyncio.start_server(lambda _, writer: writer.write(b"hello\\n"), "localhost", 8000)
    reader, _ = await asyncio.open_connection(socket.gethostname(), 8000)
    return await reader.readline()
with fork.Manager() as manager, fork.Pool(1) as pool:
    print(pool.map(abs, [-1]), manager.list([2]), asyncio.run(main()), bool(getpass.getuser()))
"""
    put(workspace / "check.py", script)
    assert "[1] [2] b'hello\\n' True" in await output(await open_jail(), "python check.py")
