"""What no mount can stop, put right when a command ends.

A symlink cannot be mounted over, nor can a name that is not there yet. So a command can replace a protected
link, and can make a repository whose hooks or settings the user's own git would run.
"""

import os
import re
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from sandbox.survey import Survey

_PLAIN_ENTRIES = re.compile(
    r"\w*HEAD|COMMIT_EDITMSG|branches|config|description|hooks|index|info|logs|objects|packed-refs|refs|shallow"
)
# What init, clone and commit write. Git has too many ways to name a program for a list of those to hold.
_PLAIN_SETTING = re.compile(
    rb"""\[(core|user|extensions|(remote|branch)\ "[\w./-]+")\]
    | (repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks
       |objectformat|name|email|fetch|merge)\ =\ [^\\\r]*
    | remote\ =\ \w+ | url\ =\ (https://|ssh://\w|git@)[\w@:./~-]+ |""",
    re.VERBOSE,
)


class Sentry:
    def __init__(self, workspace: Path, outputs: Path) -> None:
        self._state = workspace / ".apodex"
        self._roots = (workspace, outputs)
        self._survey = Survey(_summarise)

    @contextmanager
    def watching(self, guarded: Collection[Path], links: Sequence[Path]) -> Iterator[list[Path]]:
        """Afterwards the list holds the paths that were put back, or whose new content was renamed."""
        skipped = set(map(str, guarded))
        targets = {link: link.readlink() for link in links}
        armed, had_state = self._armed(skipped), os.path.lexists(self._state)
        undone: list[Path] = []
        try:
            yield undone
        finally:
            for link, target in targets.items():
                if not (os.path.islink(link) and link.readlink() == target):
                    _set_aside(link, restore=target)
                    undone.append(link)
            planted = self._armed(skipped) - armed - set(targets)
            if not had_state and (self._state.is_symlink() or os.path.lexists(self._state / "config.toml")):
                planted.add(self._state)
            for path in sorted(planted, reverse=True):
                _set_aside(path)
                undone.append(path)

    def is_planted(self, links: Collection[Path], staged: str, host: str) -> bool:
        """For something that a command has staged, and that has yet to reach its place on the host."""
        name = host.rpartition("/")[2].lower()
        if name == ".git":
            # A whiteout, which stands for a removal, is a device.
            return not (stat.S_ISCHR(os.lstat(staged).st_mode) or _is_plain(Path(staged)))
        if name == self._state.name and Path(host) == self._state:
            return os.path.islink(staged) or os.path.lexists(f"{staged}/config.toml")
        return bool(links) and Path(host) in links

    def _armed(self, skipped: set[str]) -> set[Path]:
        found: set[str] = set()
        pending = list(map(str, self._roots))
        while pending:
            folder = pending.pop()
            try:
                folders, repositories = self._survey.of(folder)
            except OSError:
                # Git needs only to enter a folder, not to list it.
                folders, repositories = [], list(filter(os.path.lexists, [f"{folder}/.git"]))
            found.update(repositories)
            pending += [each for each in folders if each not in skipped]
        return {Path(each) for each in found - skipped if not _is_plain(Path(each))}


def _summarise(_: str, entries: list[os.DirEntry[str]]) -> tuple[list[str], list[str]]:
    repositories = [entry.path for entry in entries if entry.name.lower() == ".git"]
    folders = [e.path for e in entries if e.is_dir(follow_symlinks=False) and e.path not in repositories]
    return folders, repositories


def _is_plain(repository: Path) -> bool:
    """Whether it is a repository that makes git run nothing, and leads to no file outside itself."""
    try:
        entries = list(repository.iterdir())
        if any(path.is_symlink() for path in (repository, *entries)):
            return False
        if not all(_PLAIN_ENTRIES.fullmatch(entry.name) for entry in entries):
            return False
        hooks, config = repository / "hooks", repository / "config"
        if hooks in entries and any(hook.suffix != ".sample" for hook in hooks.iterdir()):
            return False
        if config not in entries:
            return True
        # With a second name, it could be edited after .git has become read-only.
        if not config.is_file() or config.stat().st_nlink > 1 or config.stat().st_size > 1 << 16:
            return False
        return all(_PLAIN_SETTING.fullmatch(line.strip()) for line in config.read_bytes().split(b"\n"))
    except OSError:
        return False


def disarmed_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.disarmed{f'-{n}' if n > 1 else ''}") for n in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _set_aside(path: Path, restore: Path | None = None) -> None:
    """Renamed rather than removed: it might be the user's, made while the command ran."""
    if os.path.realpath(path.parent) != str(path.parent) or not os.path.isdir(path.parent):
        return
    mode = stat.S_IMODE(path.parent.stat().st_mode)
    with suppress(PermissionError):
        path.parent.chmod(mode | stat.S_IRWXU)
    if os.path.lexists(path):
        path.rename(disarmed_name(path))
    if restore:
        path.symlink_to(restore)
    with suppress(PermissionError):
        path.parent.chmod(mode)
