"""The models on this machine: a folder for each, with its GGUF files and a manifest.

Every run starts here, so the converter and the network client are imported only when they are needed.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from quant import importing
from quant.catalogue import CATALOGUE, CHECKPOINT_SUFFIXES, CatalogueEntry, Precision, find_source
from quant.digest import sha256_of
from quant.disk import bytes_in
from quant.errors import ModelError
from quant.external.search import search
from quant.manifest import Manifest, Staged, own_files, publish, read_manifest
from quant.names import checked_name, checkpoint_label, parts_of
from quant.progress import OnProgress
from quant.recipe import Recipe, follow

if TYPE_CHECKING:
    from quant.workshop import Workshop

# Nearly lossless: whoever brings 16-bit weights has not asked for anything coarser.
FOLDER_PRECISION: Precision = "Q8_0"


@dataclass(frozen=True)
class StoredModel:
    name: str
    path: Path
    size_bytes: int
    source: str
    projector: Path | None = None
    projector_fault: str = field(default="", compare=False)
    """Why the pull or import that gave this model could not add its projector."""


@dataclass(frozen=True)
class Leftover:
    """Takes disk space, and cannot be run."""

    name: str
    size_bytes: int
    unfinished: bool
    """A download that can be resumed, and not a damaged model or one of a newer release."""


class ModelStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    def list(self) -> list[StoredModel]:
        """Whole models, the best first: Apodex's, the catalogue's in its order, then the others by size."""
        models = []
        with _file_errors():
            for folder in sorted(self.folder.glob("[!.]*")):
                # One that a newer release stored must not hide the rest.
                with suppress(ModelError):
                    if manifest := read_manifest(folder):
                        models.append(_stored(folder, manifest))
        return sorted(models, key=_rank)

    def leftovers(self) -> Sequence[Leftover]:
        whole = {model.name for model in self.list()}
        with _file_errors():
            broken = [path for path in self.folder.glob("[!.]*/") if path.name not in whole]
            found = [Leftover(path.name, _size(own_files(path)), False) for path in broken]
            found += [Leftover(path.name, bytes_in(path), True) for path in self.folder.glob(".work/*/")]
        return sorted((each for each in found if each.size_bytes), key=lambda each: each.name)

    def pull(self, wanted: str, on_progress: OnProgress, name: str | None = None) -> StoredModel:
        """Downloads what `find_source` takes, and its projector. Neither is fetched if it is stored."""
        source = find_source(wanted)
        name = source.name if name is None else checked_name(name)

        def is_it(manifest: Manifest) -> bool:
            # An entry's name stands for the model, which may have been imported.
            if manifest.source == str(source) or (isinstance(source, CatalogueEntry) and name == source.name):
                return True
            raise _taken(name)

        recipe = Recipe(
            is_it,
            lambda workshop, folder: workshop.pull_model(source, folder),
            (lambda workshop, manifest: workshop.pull_projector(source, manifest))
            if source.may_see
            else None,
        )
        return self._ensure(name, recipe, on_progress)

    def import_model(self, path: Path, on_progress: OnProgress, name: str | None = None) -> StoredModel:
        """Stores one of the paths that `importing.find_models` gives. It never replaces a whole model."""
        name = None if name is None else checked_name(name)
        with _file_errors():
            if importing.is_checkpoint(path):
                checkpoint = path.resolve()
                return self._convert(
                    checkpoint, name or checkpoint_label(checkpoint), on_progress, replace=False
                )
            parcel = importing.open_parcel(path)
        name = name or parcel.name

        def is_it(manifest: Manifest) -> bool:
            ours = [self.folder / name / part.file for part in manifest.files]
            sizes = [[file.stat().st_size for file in files] for files in (ours, parcel.files)]
            if sizes[0] == sizes[1]:
                digests = sha256_of([*ours, *parcel.files], f"Comparing with {name}", on_progress)
                if digests[: len(ours)] == digests[len(ours) :]:
                    return True
            raise _taken(name)

        def make(workshop: "Workshop", folder: Path) -> Manifest:
            files, digests = importing.copy_parcel(parcel, workshop.scratch, on_progress)
            known = parcel.manifest
            source, revision = (known.source, known.revision) if known else (str(path.absolute()), digests[0])
            return publish(files, digests, folder, source=source, revision=revision)

        def projector(workshop: "Workshop", _: Manifest) -> Staged | None:
            return importing.copy_projector(parcel, workshop.scratch, on_progress)

        return self._ensure(name, Recipe(is_it, make, projector if parcel.projector else None), on_progress)

    def remove(self, name: str) -> int:
        """Deletes a model and its unfinished download, and returns their size. It follows no link."""
        from quant.workshop import claim

        with _file_errors():
            named = [folder for folder in self.folder.glob("[!.]*/") if folder.name == name]
            stored = [folder for folder in named if folder.is_symlink() or own_files(folder)]
            begun = [folder for folder in self.folder.glob(".work/*/") if folder.name == name]
            if not (doomed := stored + begun):
                if held := search().called(name):
                    raise ModelError(
                        f"{name!r} belongs to {held[0].holder}, and apodex deletes no other program's files. "
                        "Remove it there."
                    )
                raise ModelError(f"{name!r} is not in the store. See `apodex models list`.")
            freed = 0
            with claim(self.folder, name):
                for folder in doomed:
                    if folder.is_symlink():
                        folder.unlink()
                    elif folder in begun:
                        freed += bytes_in(folder)
                        shutil.rmtree(folder)
                    else:
                        freed += _size(files := own_files(folder))
                        for file in files:
                            file.unlink()
                        if not any(folder.iterdir()):
                            folder.rmdir()
        return freed

    def resolve(self, name_or_path: str, on_progress: OnProgress) -> Path:
        """The GGUF file for a name, a file or a safetensors folder. It never uses the network."""
        path = self.locate(name_or_path)
        if not path.is_dir():
            return path
        name = (
            f"{checkpoint_label(path)[:60].rstrip('.-')}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"
        )
        return self._convert(path, name, on_progress, replace=True).path

    def locate(self, name_or_path: str) -> Path:
        """As `resolve`, but a safetensors folder is returned as it is."""
        for model in self.list():
            # What pulled a model also names it, but a path always means what is there now.
            if name_or_path in (model.name, model.source) and not os.path.isabs(name_or_path):
                return model.path
        with _file_errors():
            path = Path(os.path.expanduser(name_or_path))
            if path.is_file():
                return parts_of(path.absolute())[0]
            if name_or_path and (path / "config.json").is_file():
                return path.resolve()
            holdings = search()
            if held := holdings.runnable(name_or_path):
                return held.path
            if any(entry.name == name_or_path for entry in CATALOGUE):
                raise ModelError(
                    f"{name_or_path} is not stored, or not whole. Run `apodex models pull {name_or_path}`."
                )
            if name_or_path and path.is_dir():
                raise ModelError(f"{path} has no config.json. Give a safetensors folder, or a GGUF file.")
        unknown = f"{name_or_path!r} is neither a stored model nor a file. See `apodex models list`."
        raise ModelError(" ".join([unknown, *holdings.warnings()]))

    def name_of(self, path: Path) -> str:
        """What `locate` finds this file by, from any folder."""
        stored = self.list()
        if own := next((model.name for model in stored if model.path == path), None):
            return own
        name = search().name_of(path)
        return name if name and all(name not in (each.name, each.source) for each in stored) else str(path)

    def _convert(self, checkpoint: Path, name: str, on_progress: OnProgress, *, replace: bool) -> StoredModel:
        with _file_errors():
            revision, sees = _fingerprint(checkpoint), importing.has_tower(checkpoint)

        def is_it(manifest: Manifest) -> bool:
            if manifest.revision != revision and not replace:
                raise _taken(name)
            return manifest.revision == revision

        def make(workshop: "Workshop", folder: Path) -> Manifest:
            return workshop.convert_model(checkpoint, FOLDER_PRECISION, folder, str(checkpoint), revision)

        recipe = Recipe(
            is_it, make, (lambda workshop, _: workshop.convert_tower(checkpoint)) if sees else None
        )
        return self._ensure(name, recipe, on_progress)

    def _ensure(self, name: str, recipe: Recipe, on_progress: OnProgress) -> StoredModel:
        with _file_errors():
            manifest, fault = follow(recipe, self.folder / name, on_progress)
            return _stored(self.folder / name, manifest, fault)


def _stored(folder: Path, manifest: Manifest, fault: str = "") -> StoredModel:
    projector = manifest.whole_projector(folder)
    size = sum(part.size_bytes for part in (manifest.all_files if projector else manifest.files))
    return StoredModel(folder.name, folder / manifest.file, size, manifest.source, projector, fault)


def _size(files: Sequence[Path]) -> int:
    return sum(file.lstat().st_size for file in files)


def _rank(model: StoredModel) -> tuple[bool, int, int]:
    place = next((place for place, entry in enumerate(CATALOGUE) if entry.name == model.name), len(CATALOGUE))
    return not model.name.startswith("apodex"), place, -model.size_bytes


def _taken(name: str) -> ModelError:
    return ModelError(f"Another model is stored as {name}. Pass --name, or run `apodex models rm {name}`.")


def _fingerprint(checkpoint: Path) -> str:
    parts = [path for path in sorted(checkpoint.iterdir()) if path.suffix in CHECKPOINT_SUFFIXES]
    listing = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in parts]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(
            f"Cannot read or write a model's files ({error}). Check permissions and free disk, and try again."
        ) from error
