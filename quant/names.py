"""What stored models, the parts of a split GGUF, and projectors are called."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import TypeVar

from quant.errors import ModelError

AnyPath = TypeVar("AnyPath", bound=PurePath)

_LONGEST = 80
_PART = re.compile(r"-\d{5}-of-(?!00000)(\d{5})\.gguf\Z")
_TYPE = re.compile(
    r"(?<![a-z0-9])((?:UD-)?(?:[IT]?Q\d\w*|B?F16|F32|MXFP4\w*))(?:-\d{5}-of-\d{5})?\.gguf\Z", re.IGNORECASE
)
# Publishers give these the model's own name and type.
_COMPANION = re.compile(r"mmproj|^(mtp|dflash|eagle3|dspark)-|imatrix\.gguf\Z", re.IGNORECASE)
# The best first. F32 holds no more than the 16 bits that were trained, and few CPUs compute in BF16.
_PROJECTOR_TYPES = ("F16", "BF16", "Q8_0", "F32")


def label(text: str) -> str:
    """A name that is safe as a folder and in a terminal, from a file's or a folder's."""
    stem = _PART.sub("", text).removesuffix(".gguf")
    return re.sub(r"[^a-z0-9.]+", "-", stem.lower())[:_LONGEST].strip(".-") or "model"


def checkpoint_label(folder: PurePath) -> str:
    """Hugging Face's cache names a folder for its commit, and a model's rank and sampling go by its name."""
    cached = re.search(r"/models--[^/]+?--([^/]+)/snapshots/[^/]+\Z", str(folder))
    return label(cached[1] if cached else folder.name)


def checked_name(name: str) -> str:
    if name != label(name):
        raise ModelError(f"{name!r} cannot name a model. Use lower-case letters, digits, dots and hyphens.")
    return name


def part_names(stem: str, count: int) -> list[str]:
    """llama.cpp finds the other parts of a model from the first one's name."""
    return [f"{stem}-{number:05}-of-{count:05}.gguf" for number in range(1, count + 1)]


def parts_of(path: AnyPath) -> list[AnyPath]:
    """Every part of the model that this file belongs to, in order."""
    if not (split := _PART.search(path.name)):
        return [path]
    return [path.with_name(name) for name in part_names(path.name[: split.start()], int(split[1]))]


def type_in_name(file: PurePath) -> str:
    """Such as Q4_K_M, or ""."""
    return found[1] if (found := _TYPE.search(file.name)) else ""


def is_language_model(file: PurePath) -> bool:
    return file.suffix == ".gguf" and not file.name.startswith(".") and not _COMPANION.search(file.name)


def is_projector(file: PurePath) -> bool:
    return file.suffix == ".gguf" and "mmproj" in file.name.lower()


def model_stem(file: PurePath) -> str:
    """What the names of one model's files share, whatever their types. It is "" if no model is named."""
    stem = _PART.sub("", _TYPE.sub("", file.name.lower().replace("mmproj", ""))).removesuffix(".gguf")
    return re.sub(r"\A(ggml)?model\Z", "", re.sub(r"[\W_]", "", stem))


def projectors_among(files: Iterable[AnyPath], model: PurePath) -> list[AnyPath]:
    """Those in the model's folder or above it that are named for it or for no model, the likeliest first."""

    def rank(file: PurePath) -> tuple[bool, int, int]:
        kind = type_in_name(file).upper()
        return not model_stem(file), -len(file.parts), [*_PROJECTOR_TYPES, kind].index(kind)

    near = [file for file in files if is_projector(file) and file.parent in model.parents]
    return sorted((file for file in near if model_stem(file) in ("", model_stem(model))), key=rank)
