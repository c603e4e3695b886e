"""Where a model is downloaded and converted, out of the store's sight and by one process at a time."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from quant.catalogue import Precision, Source
from quant.convert import Conversion, Output, TowerConversion, family_of
from quant.digest import sha256_of
from quant.disk import require_room
from quant.errors import ModelError
from quant.header import require_model
from quant.importing import has_tower
from quant.manifest import Manifest, Staged, publish
from quant.progress import OnProgress, Progress
from quant.shards import shard_names
from quant.storage import read_storage
from quant.weights import in_tower

if TYPE_CHECKING:
    from quant.hub import Snapshot


@dataclass(frozen=True)
class Workshop:
    name: str
    downloads: Path
    """Outlives a failure, so that the next pull resumes."""
    scratch: Path
    on_progress: OnProgress

    def pull_model(self, source: Source, folder: Path) -> Manifest:
        from quant import hub  # Converting a local folder must not load a network client.

        snapshot = hub.find_snapshot(source.repository, source.file, source.revision)
        if not source.file:
            settings = self._settings(snapshot)
            # What cannot be converted is refused before its weights are fetched.
            family_of(settings)
            read_storage(settings)
            self._download(snapshot, source.build_share)
            return self.convert_model(
                self.downloads, source.precision, folder, str(source), snapshot.revision
            )
        files = self._download(snapshot)
        require_model(files)
        digests = [file.sha256(self.downloads) for file in snapshot.files]
        return publish(files, digests, folder, source=str(source), revision=snapshot.revision)

    def pull_projector(self, source: Source, manifest: Manifest) -> Staged | None:
        """Of a checkpoint, only the files that hold the vision tower are needed."""
        from quant import hub

        # The revision of a model that was imported is no commit.
        revision = manifest.revision if manifest.source == str(source) else source.revision
        if source.file:
            if not (found := hub.find_projector(source.repository, source.file, revision)):
                return None
            return self._download(found)[0], found.files[0].sha256(self.downloads)
        snapshot = hub.find_snapshot(source.repository, None, revision)
        if not has_tower(settings := self._settings(snapshot)):
            return None
        self._download(snapshot.with_weights(shard_names(settings, in_tower)))
        return self.convert_tower(self.downloads)

    def convert_model(
        self, checkpoint: Path, precision: Precision, folder: Path, source: str, revision: str
    ) -> Manifest:
        file, digest = self._write(Conversion(checkpoint, self.name, precision, self.on_progress))
        return publish([file], [digest], folder, source=source, revision=revision)

    def convert_tower(self, checkpoint: Path) -> Staged:
        return self._write(TowerConversion(checkpoint, self.name, self.on_progress))

    def _write(self, output: Output) -> Staged:
        require_room(self.scratch, output.size_bytes)
        output.write(file := self.scratch / "converted.gguf", self.on_progress)
        return file, sha256_of([file], f"Checksumming {self.name}", self.on_progress)[0]

    def _download(self, snapshot: "Snapshot", build_share: float = 0) -> list[Path]:
        from quant import hub

        fetched = sum(path.stat().st_size for path in self.downloads.glob("*"))
        to_fetch = max(0, snapshot.size_bytes - fetched)
        require_room(self.scratch, to_fetch + int(snapshot.size_bytes * build_share))
        hub.download(snapshot, self.downloads, self.on_progress)
        return [self.downloads / file.name for file in snapshot.files]

    def _settings(self, snapshot: "Snapshot") -> Path:
        """A folder with the small files that say what a checkpoint is."""
        from quant import hub

        files = tuple(file for file in snapshot.files if file.name.endswith(("config.json", ".index.json")))
        hub.download(replace(snapshot, files=files), self.scratch / "settings", lambda _: None)
        return self.scratch / "settings"


@contextmanager
def open_workshop(store: Path, name: str, on_progress: OnProgress) -> Iterator[Workshop]:
    root = store / ".work" / name

    def wait() -> None:
        on_progress(Progress(f"Waiting for another apodex that is preparing {name}", 0, None))

    with claim(store, name, wait):
        workshop = Workshop(name, root / "downloads", root / "scratch", on_progress)
        # A process that was killed had no chance to clear up.
        shutil.rmtree(workshop.scratch, ignore_errors=True)
        workshop.scratch.mkdir(parents=True)
        try:
            yield workshop
        finally:
            shutil.rmtree(workshop.scratch)
        shutil.rmtree(root)


@contextmanager
def claim(store: Path, name: str, wait: Callable[[], None] | None = None) -> Iterator[None]:
    """The sole right to change one model. Without `wait`, one that is being prepared is refused."""
    (store / ".work").mkdir(parents=True, exist_ok=True)
    lock = FileLock(store / ".work" / f"{name}.lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            if not wait:
                raise ModelError(f"Another apodex is preparing {name}. Stop it, or let it finish.") from None
            wait()
    try:
        yield
    finally:
        lock.release()
