"""Carries over the user's git settings that decide what git reports, and none that can hold a token."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sandbox.hostpaths import find_program, passes_through, real
from sandbox.plan import PRIVATE, Bind

_SYSTEM_FILE = Path("/etc/gitconfig")
_CARRIED = re.compile(
    r"core\.(autocrlf|eol|safecrlf|filemode|ignorecase|symlinks|quotepath|whitespace|abbrev|checkstat|trustctime)"
    r"|diff\.(algorithm|renames|renamelimit|context|ignoresubmodules|submodule|indentheuristic)"
    r"|status\.\w+|log\.(date|follow|mailmap)|(branch|tag)\.sort|init\.defaultbranch|user\.(name|email)"
    r"|safe\.directory"
)
_NAMED_FILES = {"core.excludesfile": "ignore", "core.attributesfile": "attributes"}
# LFS stores each file that git compares. Where .git is read-only it gets another store, and reads from both.
_LFS_FILTER = (
    'folder=$(git rev-parse --git-common-dir); [ -w "$folder" ] && exec git-lfs filter-process; '
    'GIT_ALTERNATE_OBJECT_DIRECTORIES=$(realpath "$folder/objects") '
    'exec git -c lfs.storage="${TMPDIR:-/tmp}/git-lfs" lfs filter-process'
)


@dataclass(frozen=True)
class GitConfig:
    mounts: list[Bind]
    overrides: dict[str, str]
    """Settings that have to outrank the repository's own."""

    def variables(self) -> dict[str, str]:
        # As the system's file, which leaves `git config --global` to commands.
        env = {"GIT_CONFIG_SYSTEM": str(_SYSTEM_FILE)}
        for number, (key, value) in enumerate(self.overrides.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env | {"GIT_CONFIG_COUNT": str(len(self.overrides))}


def carry_over(workspace: Path, writable: list[Path], generated: Path, *, has_lfs: bool) -> GitConfig:
    """Writes the jail's files into `generated`."""
    generated.mkdir(exist_ok=True)
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    files = {key: folder / name for key, name in _NAMED_FILES.items()}
    carried = []
    # Docker Desktop can show the user's folders as root's, and git would then refuse the repository.
    overrides = {} if sys.platform == "linux" else {"safe.directory": "*"}
    for is_users, key, value in _settings(workspace, writable):
        if key.startswith("filter.lfs.") and has_lfs:
            overrides["filter.lfs.process"] = _LFS_FILTER
        elif is_users and key in files:
            files[key] = workspace / os.path.expanduser(value)
        elif is_users and _CARRIED.fullmatch(key):
            carried.append((key, value))
    for key, name in _NAMED_FILES.items():
        # A command could have made a file of the project into a link to any other.
        if passes_through(files[key], writable):
            carried.append((key, str(real(files[key]))))
        elif os.path.isfile(files[key]) and os.access(files[key], os.R_OK):
            (generated / name).write_bytes(files[key].read_bytes())
            carried.append((key, str(PRIVATE / "git" / name)))
    (generated / "config").write_bytes(os.fsencode("".join(_entry(*setting) for setting in carried)))
    return GitConfig([Bind(PRIVATE / "git", generated), Bind(_SYSTEM_FILE, generated / "config")], overrides)


def _settings(workspace: Path, writable: list[Path]) -> Iterator[tuple[bool, str, str]]:
    """Each key and value, after whether it comes from a file of the user's that no command can write."""
    if not (git := find_program("git", writable)):
        return
    listing = [str(git), "config", "--list", "-z", "--show-scope", "--show-origin"]
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(
            listing, cwd=workspace, stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        )
        fields = os.fsdecode(done.stdout).split("\0")
        for scope, origin, setting in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
            file = workspace / origin.removeprefix("file:")
            key, has_value, value = setting.partition("\n")
            is_users = scope in ("system", "global") and not passes_through(file, writable)
            yield is_users, key, value if has_value else "true"


def _entry(key: str, value: str) -> str:
    section, name = key.split(".")
    quoted = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'[{section}]\n\t{name} = "{quoted}"\n'
