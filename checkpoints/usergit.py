"""Runs git on the user's own repository, with their settings but none of the programs that those name.

The agent may have written any of them: hooks and included configs can lie in the work tree.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from checkpoints.command import GitCommand
from checkpoints.errors import CheckpointError
from checkpoints.trust import is_trusted, trusted_folders

_INHERITED = (
    *("HOME", "XDG_CONFIG_HOME", "TZ", "SUDO_UID"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"),
    *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
    *("GNUPGHOME", "GPG_TTY", "SSH_AUTH_SOCK", "TERM", "DISPLAY", "WAYLAND_DISPLAY"),
    *("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
)
_OVERRIDES = {
    "apodex.overridden": "true",
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "",
    "core.safecrlf": "false",
    "core.splitIndex": "false",
    "safe.bareRepository": "explicit",
    "user.useConfigOnly": "true",
}


class Setting(NamedTuple):
    scope: str
    origin: str
    key: str
    value: str


class UserGit(GitCommand):
    """`repository` is where scratch files go. Git itself runs in `folder`."""

    def __init__(self, program: Path, scratch: Path, folder: Path, environment: Mapping[str, str]) -> None:
        super().__init__(program, scratch)
        self.folder = folder
        self._environment = environment

    def using(self, *, folder: Path | None = None, **variables: Path) -> "UserGit":
        added = {name: str(path) for name, path in variables.items()}
        return UserGit(self.program, self.repository, folder or self.folder, {**self._environment, **added})

    def line(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin)).removesuffix("\n")

    def fields(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        return os.fsdecode(self.run(*arguments, stdin=stdin)).split("\0")[:-1]

    def path(self, name: str) -> Path:
        return self.folder / self.line("rev-parse", "--git-path", name)

    def settings(self) -> list[Setting]:
        fields = self.fields("config", "--list", "-z", "--show-scope", "--show-origin")
        return [
            Setting(scope, origin.removeprefix("file:"), *setting.partition("\n")[::2])
            for scope, origin, setting in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
        ]

    def failure(self, errors: bytes) -> CheckpointError:
        reason = errors.decode(errors="replace").strip().partition("\n")[0] or "it was killed"
        return CheckpointError(f"Nothing was committed, as git failed: {reason!r}. Fix that and try again.")

    def _invocation(self) -> list[str]:
        variables = (f"{name}={value}" for name, value in self._environment.items())
        return [*variables, str(self.program), "-C", str(self.folder)]


def open_user_git(program: Path, scratch: Path, workspace: Path, writable: Collection[Path]) -> UserGit:
    # Git's own search would stop at a folder that looks like a bare repository, which the agent can make.
    top = next((folder for folder in (workspace, *workspace.parents) if (folder / ".git").exists()), None)
    if top is None:
        raise CheckpointError("The workspace is not in a git repository. Run git init there, and try again.")
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment |= {
        "PATH": _trusted_path(writable),
        "LC_ALL": "C",
        "GIT_CEILING_DIRECTORIES": str(top.parent),
        # A partial clone would fetch a missing object, over the network and with a program of its choosing.
        "GIT_ALLOW_PROTOCOL": "none",
        "GIT_NO_LAZY_FETCH": "1",
    }
    git = UserGit(program, scratch, top, environment | _as_variables(_OVERRIDES))
    if git.attempt("config", "apodex.overridden").returncode == 1:
        raise CheckpointError(
            "This git cannot be told to leave hooks and filters alone. Install git 2.31 or later, "
            "or commit with git itself."
        )
    if Path(git.line("rev-parse", "--show-toplevel")) != top:
        raise CheckpointError(f"The repository in {top} has its work tree elsewhere. Commit with git itself.")
    # Merely writing an index runs the clean filter of any file that changed in the same moment as it.
    filters = {
        setting.key: "false" if setting.key.endswith(".required") else ""
        for setting in git.settings()
        if setting.key.startswith("filter.")
    }
    return UserGit(program, scratch, top, environment | _as_variables(_OVERRIDES | filters))


def must_sign(git: UserGit, writable: Collection[Path]) -> bool:
    """Signing runs a program, which only the user's global or system config may name."""
    if git.line("config", "--type=bool", "--default=false", "commit.gpgSign") != "true":
        return False
    for scope, origin, key, value in git.settings():
        if key.startswith("gpg.") and key.endswith(("program", "command")):
            words = [os.path.expanduser(word) for word in (value, *value.split())]
            name = words[0 if key.endswith("program") else min(1, len(words) - 1)]
            found = shutil.which(name, path=_trusted_path(writable))
            places = [origin, found or name, *(word for word in words if word.startswith("/"))]
            if scope not in ("global", "system") or not all(is_trusted(place, writable) for place in places):
                raise CheckpointError(
                    f"Commits here are signed, and {key!r} names a program that is missing or that the "
                    "agent could have chosen. Name one outside the workspace in your global git config."
                )
    return True


def nul_ended(records: Iterable[str]) -> bytes:
    """Standard input for a command with -z."""
    return os.fsencode("".join(f"{record}\0" for record in records))


def _trusted_path(writable: Collection[Path]) -> str:
    return os.pathsep.join(trusted_folders(writable)) or os.defpath


def _as_variables(settings: Mapping[str, str]) -> dict[str, str]:
    """Unlike -c, these can spell a filter whose name holds an equals sign."""
    variables = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables
