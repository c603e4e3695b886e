"""Steps that the jail's tests share."""

import os
import subprocess
import sys

from sandbox.plan import Access

ANY = Access()
_OWNER = """
import asyncio, pathlib, sys
from sandbox.jail import Jail
from sandbox.plan import Layout
async def main(workspace, scratch, backend, command):
    jail = await Jail.open(Layout(*map(pathlib.Path, (workspace, workspace, scratch))), backend)
    await jail.run(command, timeout=600, on_output=lambda text: print(text, flush=True))
asyncio.run(main(*sys.argv[1:]))
"""


def put(path, text="data", mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    if mode:
        path.chmod(mode)
    return path


def git(folder, *args):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
    settings = ("user.name=test", "user.email=test@example.com", "protocol.file.allow=always")
    options = [word for setting in settings for word in ("-c", setting)]
    subprocess.run(["git", *options, *args], cwd=folder, env=env, check=True, capture_output=True)


def commit_all(folder):
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "first")


def owner_of(workspace, scratch, backend, command):
    """Another process, which runs the command in a jail and prints its output."""
    argv = [sys.executable, "-c", _OWNER, workspace, scratch, backend, command]
    return subprocess.Popen(argv, stdout=subprocess.PIPE)


async def output(jail, command, access=ANY):
    result = await jail.run(command, timeout=60, access=access)
    assert result.exit_code == 0, result.output
    return result.output.strip()


async def fails(jail, command, access=ANY):
    result = await jail.run(command, timeout=60, access=access)
    assert result.exit_code not in (0, 124, 127), f"{command}: {result}"
    return result.output
