"""The record that makes a folder of the store a model. It says which files are the store's own."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from quant.errors import ModelError
from quant.names import part_names

FORMAT = 2
"""Only a model with a projector needs it. Any other is written as 1, which older releases read too."""
FILE_NAME = "manifest.json"

# A manifest can come from another machine, and must not lead out of its folder.
FileName = Annotated[str, Field(pattern=r"^[^/\x00]+\.gguf$")]

Staged = tuple[Path, str]
"""A finished file that is not in the store yet, and its SHA-256."""


class Versioned(BaseModel):
    format: int


class Part(BaseModel):
    file: FileName
    size_bytes: int
    sha256: str | None = None

    def is_whole(self, folder: Path) -> bool:
        return (folder / self.file).is_file() and (folder / self.file).stat().st_size == self.size_bytes


class Manifest(Versioned):
    file: FileName
    """The file to load, which is the first part of a split model."""
    size_bytes: int
    source: str
    """A Hugging Face repository, or the path that was converted or imported."""
    revision: str
    """The repository's commit, a digest of the folder's file names, sizes and times, or the file's digest."""
    parts: tuple[Part, ...] = ()
    projector: Part | None = None

    @property
    def files(self) -> tuple[Part, ...]:
        return self.parts or (Part(file=self.file, size_bytes=self.size_bytes),)

    @property
    def all_files(self) -> tuple[Part, ...]:
        return (*self.files, self.projector) if self.projector else self.files

    def whole_projector(self, folder: Path) -> Path | None:
        """A model whose projector is lost still reads text."""
        return folder / self.projector.file if self.projector and self.projector.is_whole(folder) else None


def read_manifest(folder: Path) -> Manifest | None:
    """None unless the folder holds a whole model."""
    try:
        if not (folder / FILE_NAME).is_file():
            return None
        text = (folder / FILE_NAME).read_bytes()
        if Versioned.model_validate_json(text).format > FORMAT:
            raise ModelError(f"{folder} was stored by a newer apodex. Upgrade apodex, or delete that folder.")
        manifest = Manifest.model_validate_json(text)
        return manifest if all(part.is_whole(folder) for part in manifest.files) else None
    except (FileNotFoundError, ValidationError):
        return None


def own_files(folder: Path) -> list[Path]:
    """What a store put in this folder, whole or damaged, the manifest last. All else is the user's."""
    record = folder / FILE_NAME
    try:
        text = record.read_bytes() if record.is_file() else b""
        Versioned.model_validate_json(text)
    except ValidationError:
        return []
    listed = set()
    with suppress(ValidationError):
        listed = {part.file for part in Manifest.model_validate_json(text).all_files}
    usual = re.compile(rf"{re.escape(folder.name)}(-\d{{5}}-of-\d{{5}})?\.gguf")
    return [*(path for path in folder.iterdir() if path.name in listed or usual.fullmatch(path.name)), record]


def require_vacant(folder: Path) -> None:
    """Of the user's files, which a new model could overwrite."""
    if folder.is_dir() and not own_files(folder) and any(folder.iterdir()):
        raise ModelError(f"{folder} holds files that apodex did not store. Pass --name, or move that folder.")


def publish(
    files: Sequence[Path], digests: Sequence[str], folder: Path, *, source: str, revision: str
) -> Manifest:
    """Moves finished files into `folder`. A crash or power cut leaves a whole model or none."""
    names = part_names(folder.name, len(files)) if len(files) > 1 else [f"{folder.name}.gguf"]
    parts = tuple(
        Part(file=name, size_bytes=path.stat().st_size, sha256=digest)
        for name, path, digest in zip(names, files, digests, strict=True)
    )
    manifest = Manifest(
        format=1,
        file=parts[0].file,
        size_bytes=parts[0].size_bytes,
        source=os.fsencode(source).decode(errors="replace"),
        revision=revision,
        parts=parts,
    )
    record = _stage(manifest, files)
    folder.mkdir(exist_ok=True)
    for old in own_files(folder):
        old.unlink()
    # The manifest goes first, so that what a crash leaves is known to be the store's.
    for staged, name in zip((record, *files), (FILE_NAME, *names), strict=True):
        staged.replace(folder / name)
    return manifest


def publish_projector(staged: Staged, folder: Path, manifest: Manifest) -> Manifest:
    """Adds it to the whole model in `folder`, which stays whole throughout."""
    file, digest = staged
    part = Part(file=f"mmproj-{folder.name}.gguf", size_bytes=file.stat().st_size, sha256=digest)
    target = folder / part.file
    if os.path.lexists(target) and target not in own_files(folder):
        raise ModelError(f"{target} is a file that apodex did not store. Move it, and try again.")
    manifest = manifest.model_copy(update={"format": FORMAT, "projector": part})
    _stage(manifest, [file]).replace(folder / FILE_NAME)
    file.replace(target)
    return manifest


def _stage(manifest: Manifest, files: Sequence[Path]) -> Path:
    """Writes it beside the files, and all of them to the disk."""
    record = files[0].with_name(FILE_NAME)
    record.write_text(manifest.model_dump_json(indent=2, exclude_none=True) + "\n", "utf-8")
    for staged in (*files, record):
        with staged.open("rb") as file:
            os.fsync(file.fileno())
    return record
