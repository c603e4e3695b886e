"""Finds the secret files under some folders before each call, looking again only at what changed."""

import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sandbox.hostpaths import real, within
from sandbox.secrets.names import Kind, is_template, kind_of
from sandbox.survey import Survey

LARGEST = 4 << 20
# Installed packages bring keys for their own tests, and those are no secret.
_SKIPPED = {"node_modules", "site-packages", "__pycache__", ".git", ".apodex"}
# An auth.json among these holds the words of a login form.
_SKIPPED |= {"locales", "locale", "i18n", "l10n", "translations"}
_SKIPPED_IF_HOLDS = {"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"}


@dataclass(frozen=True)
class Candidate:
    path: Path
    """Without symlinks."""
    kind: Kind
    template: bool
    stamp: tuple[int, ...]

    def read(self) -> bytes:
        """A command may have put a link or a pipe there since."""
        with open(os.open(self.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return file.read(LARGEST) or b""


@dataclass(frozen=True)
class _Folder:
    folders: tuple[str, ...]
    files: tuple[tuple[str, Kind], ...]
    has_git: bool
    is_generated: bool


class Finder:
    def __init__(self, roots: Sequence[Path], git_folder: Path | None) -> None:
        self._roots = list(dict.fromkeys(map(real, roots)))
        self._git_folders = [git_folder] if git_folder else []
        self._survey = Survey(_summarise)

    def candidates(self) -> list[Candidate]:
        found, reach = [], (*self._roots, *self._git_folders)
        for name, kind in self._named():
            try:
                status = (path := real(Path(name))).lstat()
            except OSError:
                continue
            # What a link leads to outside the jail is not for a command to make apodex read.
            if stat.S_ISREG(status.st_mode) and within(path, reach):
                stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                found.append(Candidate(path, kind, is_template(os.path.basename(name)), stamp))
        return found

    def _named(self) -> Iterator[tuple[str, Kind]]:
        roots = {str(root) for root in self._roots}
        pending = sorted(roots)
        for root in self._roots:
            if kind := kind_of(root.name, root.parent.name):
                yield str(root), kind
        for git in self._git_folders:
            yield from _git_settings(str(git))
        while pending:
            name = pending.pop()
            try:
                folder = self._survey.of(name)
            except OSError:
                continue
            if name in roots or not folder.is_generated:
                pending += folder.folders
            yield from folder.files
            if folder.has_git:
                yield from _git_settings(f"{name}/.git")


def _summarise(folder: str, entries: list[os.DirEntry[str]]) -> _Folder:
    names, own = {entry.name for entry in entries}, os.path.basename(folder)
    inner = (e.path for e in entries if e.name not in _SKIPPED and e.is_dir(follow_symlinks=False))
    return _Folder(
        tuple(inner),
        tuple((entry.path, kind) for entry in entries if (kind := kind_of(entry.name, own))),
        ".git" in names,
        not names.isdisjoint(_SKIPPED_IF_HOLDS),
    )


def _git_settings(git: str) -> Iterator[tuple[str, Kind]]:
    """With those of its submodules and linked work trees."""
    for name in ("config", "config.worktree", "credentials"):
        yield f"{git}/{name}", Kind.SETTINGS
    for group in ("modules", "worktrees"):
        for folder, inner, files in os.walk(f"{git}/{group}"):
            if "HEAD" in files:
                inner.clear()
                yield from _git_settings(folder)
