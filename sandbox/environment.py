"""The variables that a command starts with. The user's own stay outside, but for language and time zone."""

import os
from pathlib import Path

from sandbox.plan import HOME, PRIVATE, WORKSPACE
from sandbox.system import user_name
from sandbox.toolchains import Toolchains

SYSTEM_PATH = "/usr/bin:/bin"
BYTECODE = PRIVATE / "bytecode"

_FIXED = {
    "HOME": str(HOME),
    "PWD": str(WORKSPACE),
    "SHELL": "/bin/bash",
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    # Folders that are mounted onto themselves would otherwise end git's search for the repository.
    "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",
    # What a script printed before its time ran out is not lost in a buffer.
    "PYTHONUNBUFFERED": "1",
    # Python trusts bytecode whose source has the same size and second. With this it neither reads nor writes
    # the project's __pycache__.
    "PYTHONPYCACHEPREFIX": str(BYTECODE),
    # No checkpoint holds a cache, so one in the project would outlast a revert.
    "RUFF_CACHE_DIR": f"{HOME}/.cache/ruff",
    "MYPY_CACHE_DIR": f"{HOME}/.cache/mypy",
    # pytest keeps its cache here. Unlike an option in PYTEST_ADDOPTS, this cannot clash with a project's own.
    "TOX_ENV_DIR": f"{HOME}/.cache/pytest",
}
# These tools use what is installed, or fail at once, instead of retrying a network that is not there.
OFFLINE = {
    "CARGO_NET_OFFLINE": "true",
    "GOPROXY": "off",
    "MAVEN_ARGS": "--offline",
    "npm_config_offline": "true",
    "PIP_RETRIES": "0",
    "UV_OFFLINE": "1",
}


def environment(workspace: Path, mount: Path, tools: Toolchains) -> dict[str, str]:
    """The variables that every call of a session has. `mount` is where the jail has the workspace."""
    # PATH has no way to quote a colon.
    root = WORKSPACE if ":" in str(mount) else mount

    def in_jail(path: Path) -> Path:
        return root / path.relative_to(workspace) if path.is_relative_to(workspace) else path

    folders = [*(str(in_jail(folder)) for folder in tools.search_path), *SYSTEM_PATH.split(":")]
    env = _FIXED | tools.env | {"PATH": ":".join(dict.fromkeys(folders)), "USER": user_name()}
    # An image lacks the host's locales.
    kept = ("LANG", "LC_ALL", "LC_CTYPE", "TZ") if tools.of_the_host else ("TZ",)
    env |= {name: os.environ[name] for name in kept if name in os.environ}
    if tools.venv:
        # `uv run` would first install into the venv, which may be read-only.
        env |= {"VIRTUAL_ENV": str(in_jail(tools.venv)), "UV_NO_SYNC": "1"}
    return env
