"""A throwaway copy of a task's files, and jails around it."""

import asyncio
import fcntl
import os
import re
import shlex
import shutil
import stat
import tempfile
import zipfile
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from apodex_cli.app.jailing import furnished, open_jail
from apodex_cli.app.launch import Invocation
from apodex_cli.app.settings import Settings
from apodex_cli.evals.scene import Scene
from apodex_cli.session import folders
from apodex_cli.session.locks import opened_folder, try_lock
from apodex_cli.session.status import Status, Stop
from sandbox.choice import working_engine
from sandbox.errors import JailError
from sandbox.images import find_image
from sandbox.plan import PRIVATE, WORKSPACE, Bind, Layout
from sandbox.repository import find_repository
from sandbox.throwaway import remove_tree

_PREFIX = "apodex-eval-"
_TEMPLATE = re.compile(r"\$\{(\w+)(?::-([^}]{0,4096}+))?\}")
_SEED_SECONDS = 600


class Stage:
    def __init__(self, root: Path, scene: Scene, chosen: Settings, hidden: tuple[Path, ...]) -> None:
        self.workspace = root / "workspace"
        self.outputs = self.workspace / scene.output_folder if scene.output_folder else root / "outputs"
        self.private = folders.workspace_state(self.workspace) / "eval"
        """In the state folder, which no jail shows."""
        self.settings = chosen.model_copy(update={"image": scene.image or chosen.image})
        # Its host path is random, and would make each run's output another.
        self.workdir = scene.workdir or WORKSPACE
        self._scene = scene
        self._data = self.workspace / scene.input_folder if scene.input_folder else root / "inputs"
        self.invocation = Invocation(
            interactive=False,
            cwd=self.workspace,
            inputs=(self._data,) if scene.input_folder else tuple(self._data / name for name in scene.inputs),
            outputs=self.outputs,
            workdir=self.workdir,
            hidden=hidden,
            personal=False,
            variables=self._expanded(scene.variables),
        )

    def layout(self, role: str, *binds: Bind, variables: Mapping[str, str] | None = None) -> Layout:
        """The agent's folders, with a /tmp and a home folder that only this role has."""
        bare = Layout(self.workspace, self.outputs, self.private / role, self.invocation.inputs, binds=binds)
        layout = furnished(bare, self.settings, self.invocation)
        return replace(layout, env={**layout.env, **self._expanded(variables or {})})

    def keep(self, folder: Path) -> None:
        copy_untrusted(self.workspace, folder / "workspace", skip=(self._data, self.outputs))
        copy_untrusted(self.outputs, folder / "outputs")

    async def fill(self) -> None:
        self.workspace.mkdir()
        if find_repository(self.workspace).top != self.workspace:
            raise Stop(Status.SETUP, "The temporary folder is in a git repository. Set TMPDIR to another.")
        if self._scene.image:
            await self._copy_from_image()
        await asyncio.to_thread(self._copy_files)

    def _copy_files(self) -> None:
        for source in self._scene.files:
            if source.is_dir():
                for path in sorted(source.rglob("*")):
                    # A link from the image would lead the copy to any place on the host.
                    if (taken := self.workspace / path.relative_to(source)).is_symlink():
                        taken.unlink()
                copy_folder(source, self.workspace, symlinks=True)
            else:
                with zipfile.ZipFile(source) as archive:
                    archive.extractall(self.workspace)
        self.outputs.mkdir(exist_ok=True)
        self._data.mkdir(exist_ok=True)
        for name, source in self._scene.inputs.items():
            (copy_folder if source.is_dir() else shutil.copy)(source, self._data / name)

    async def _copy_from_image(self) -> None:
        """The workspace is mounted over the image's working folder, so it starts with the same files."""
        unused, target = self.private / "unused", PRIVATE / "seed"
        empty = self.workspace.with_name("empty")
        empty.mkdir()
        binds = (Bind(target, self.workspace, writable=True),)
        with _needing_an_image():
            jail = await open_jail(
                Layout(empty, empty, unused, workdir=PRIVATE / "empty", binds=binds), self.settings
            )
        source = shlex.quote(str(self._scene.workdir))
        copied = await jail.run(
            f"[ ! -d {source} ] || cp -RP --preserve=mode,timestamps {source}/. {target}",
            timeout=_SEED_SECONDS,
        )
        if copied.exit_code:
            raise JailError(
                f"Cannot copy {source} out of {self._scene.image}: {copied.output[-200:].strip()}"
            )

    def _expanded(self, variables: Mapping[str, str]) -> dict[str, str]:
        """A task may ask for any variable of the user's, but gets only those that --env names."""
        granted = {name: os.environ.get(name) for name in self.settings.env}
        return {
            name: _TEMPLATE.sub(lambda found: granted.get(found[1]) or found[2] or "", value)
            for name, value in variables.items()
        }


@asynccontextmanager
async def staged(scene: Scene, chosen: Settings, hidden: tuple[Path, ...]) -> AsyncIterator[Stage]:
    """On leaving, nothing stays: no file, no session and no checkpoint."""
    root = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    with opened_folder(root) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        try:
            stage = Stage(root, await _located(scene, hidden), chosen, hidden)
            await stage.fill()
            yield stage
        finally:
            _discard(root)


def discard_abandoned() -> None:
    """Those of a run that was killed. A living run holds a lock on each of its own."""
    for workspace in Path(tempfile.gettempdir()).resolve().glob(f"{_PREFIX}*/workspace"):
        with suppress(OSError), opened_folder(workspace.parent, os.O_NOFOLLOW) as held:
            abandoned = try_lock(held) and os.fstat(held).st_uid == os.getuid()
            if abandoned and folders.workspace_state(workspace).exists():
                _discard(workspace.parent)


def copy_folder(source: Path, target: Path, *, symlinks: bool = False) -> None:
    """The copy is writable even if the task was installed read-only."""
    # An installer compiles every .py file that it meets, the shipped tasks' too.
    shutil.copytree(source, target, symlinks, shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    for path in (target, *target.rglob("*")):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode | stat.S_IWUSR)


def copy_untrusted(source: Path, target: Path, skip: tuple[Path, ...] = ()) -> None:
    """Follows no link, opens no pipe, and passes over what the agent has made unreadable."""
    if source.is_symlink():
        target.symlink_to(source.readlink())
    elif source.is_dir():
        target.mkdir()
        for path in source.iterdir() if os.access(source, os.R_OK | os.X_OK) else ():
            if path not in skip:
                copy_untrusted(path, target / path.name, skip)
    elif source.is_file() and os.access(source, os.R_OK):
        shutil.copyfile(source, target).chmod(source.stat().st_mode & 0o777)


async def _located(scene: Scene, hidden: tuple[Path, ...]) -> Scene:
    if not (scene.image and scene.image_has_workdir):
        return scene
    with _needing_an_image():
        workdir = (await find_image(await working_engine(distrust=hidden), scene.image)).workdir
    if workdir not in ("", "/"):
        return replace(scene, workdir=Path(workdir))
    if scene.files and not scene.recipe:
        raise JailError("This task's files would go to /, since its image has no WORKDIR. Set its `workdir`.")
    return scene


@contextmanager
def _needing_an_image() -> Iterator[None]:
    try:
        yield
    except JailError as error:
        raise JailError(
            f"This task needs the container jail, and its own image from `apodex eval build`. {error}"
        ) from None


def _discard(root: Path) -> None:
    remove_tree(folders.workspace_state(root / "workspace"))
    remove_tree(root)
