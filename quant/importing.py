"""Finds the models at a path, such as a USB stick, and copies them so that nothing depends on it later."""

import fcntl
import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel

from quant.catalogue import name_for_file
from quant.digest import chunks, sha256_of
from quant.disk import require_room
from quant.documents import read_document
from quant.errors import ModelError
from quant.header import require_model
from quant.manifest import FILE_NAME, Manifest, Part, Staged, read_manifest
from quant.names import is_projector, label, parts_of
from quant.progress import OnProgress, Progress
from quant.projectors import projector_for


@dataclass(frozen=True)
class Parcel:
    """A GGUF model outside the store."""

    name: str
    files: Sequence[Path]
    manifest: Manifest | None
    """If another store made it."""
    projector: Path | None


class Sight(BaseModel):
    vision_config: object = None


def find_models(path: Path) -> list[Path]:
    """The path if it is one model, or else the models directly in it."""
    if path.is_file() or _is_model_folder(path):
        return [path]
    if not path.is_dir():
        raise ModelError(f"{path} is not a file or a folder. Check the path.")
    found = {
        parts_of(each)[0]
        for each in path.iterdir()
        # A Mac leaves "._" files on a stick.
        if not each.name.startswith(".")
        and ((each.suffix == ".gguf" and not is_projector(each)) or _is_model_folder(each))
    }
    if not found:
        raise ModelError(
            f"{path} holds no model. Give a GGUF file, a safetensors folder or a store's folder. "
            "What Ollama, LM Studio or Hugging Face's cache holds needs no import: see `apodex models list`."
        )
    return sorted(found)


def is_checkpoint(path: Path) -> bool:
    # The folder of a GGUF repository may have a config.json too.
    return os.path.isfile(path / "config.json") and (
        any(path.glob("*.safetensors")) or not any(path.glob("*.gguf"))
    )


def has_tower(checkpoint: Path) -> bool:
    return bool(read_document(checkpoint / "config.json", Sight).vision_config)


def open_parcel(path: Path) -> Parcel:
    if not path.is_dir():
        parcel = Parcel(name_for_file(path.name), parts_of(path), None, projector_for(parts_of(path)[0]))
    elif manifest := read_manifest(path):
        name = label(manifest.file)
        projector = path / manifest.projector.file if manifest.projector else None
        parcel = Parcel(name, [path / part.file for part in manifest.files], manifest, projector)
    else:
        raise ModelError(f"{path} does not hold all that its manifest lists. Copy the model there again.")
    require_model(parcel.files)
    return parcel


def copy_parcel(parcel: Parcel, folder: Path, on_progress: OnProgress) -> tuple[list[Path], list[str]]:
    """The copies, and their checksums as read back from the disk."""
    listed = parcel.manifest.files if parcel.manifest else ()
    return _copy(parcel.files, listed, folder, parcel.name, on_progress)


def copy_projector(parcel: Parcel, folder: Path, on_progress: OnProgress) -> Staged | None:
    if not parcel.projector:
        return None
    listed = [parcel.manifest.projector] if parcel.manifest and parcel.manifest.projector else []
    copies, digests = _copy([parcel.projector], listed, folder, f"{parcel.name}'s projector", on_progress)
    return copies[0], digests[0]


def _copy(
    files: Sequence[Path], listed: Sequence[Part], folder: Path, name: str, on_progress: OnProgress
) -> tuple[list[Path], list[str]]:
    done, total = 0, sum(path.stat().st_size for path in files)
    require_room(folder, total)
    copies, read = [folder / f"{index}.gguf" for index in range(len(files))], []
    for original, copy in zip(files, copies, strict=True):
        hasher = hashlib.sha256()
        with _uncached(copy) as sink:
            for chunk in chunks(original):
                hasher.update(chunk)
                done += sink.write(chunk)
                on_progress(Progress(f"Copying {name}", done, total))
        read.append(hasher.hexdigest())
    for part, original, digest in zip(listed, files, read, strict=False):
        if part.sha256 not in (None, digest):
            raise ModelError(f"{original} is damaged: its checksum is wrong. Copy the model there again.")
    if sha256_of(copies, f"Verifying {name}", on_progress) != read:
        raise ModelError(f"The copy in {folder} differs from what was read. Check that disk, and try again.")
    return copies, read


@contextmanager
def _uncached(path: Path) -> Iterator[BinaryIO]:
    """Writes a file and keeps none of it in memory, so that reading it again tests the disk."""
    with path.open("wb") as sink:
        if sys.platform == "darwin":
            fcntl.fcntl(sink, fcntl.F_NOCACHE, 1)
        yield sink
        sink.flush()
        os.fsync(sink.fileno())
        if sys.platform == "linux":
            os.posix_fadvise(sink.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _is_model_folder(path: Path) -> bool:
    return os.path.isfile(path / FILE_NAME) or is_checkpoint(path)
