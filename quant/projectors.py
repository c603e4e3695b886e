"""Finds a model's projector: the "mmproj" GGUF file, with the vision encoder that lets the model see."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from quant.errors import ModelError
from quant.external.browser import Browser
from quant.external.model import ExternalModel
from quant.external.search import search
from quant.header import read_header
from quant.manifest import read_manifest
from quant.names import is_language_model, model_stem, projectors_among


def projector_for(model: Path) -> Path | None:
    """For a model's GGUF file, in the store or anywhere else. None unless one is known to be its own."""
    with suppress(ModelError, OSError):
        manifest = read_manifest(model.parent)
        if manifest and manifest.file == model.name:
            return manifest.whole_projector(model.parent)
        model = model.absolute()
        if held := next((each for each in search().models if each.path == model), None):
            return held_projector(held)
        return next((each for each in _beside(model) if suits(each, model)), None)
    return None


def held_projector(model: ExternalModel) -> Path | None:
    return next((each for each in model.projectors if suits(each, model.path)), None)


def suits(projector: Path, model: Path) -> bool:
    """Whether it encodes images into vectors of the model's width, as another model's projector may too."""
    try:
        ours, theirs = read_header(projector).settings, read_header(model).settings
    except ModelError:
        return False
    width = theirs.get(f"{theirs.get('general.architecture')}.embedding_length")
    return bool(ours.get("clip.has_vision_encoder") and ours.get("clip.vision.projection_dim", 0) == width)


def _beside(model: Path) -> Iterator[Path]:
    """A user's folder may hold anything, and many publishers call every projector `mmproj-F16.gguf`."""
    files = list(filter(os.path.isfile, Browser().entries(model.parent)))
    alone = all(model_stem(file) == model_stem(model) for file in files if is_language_model(file))
    for projector in projectors_among(files, model):
        if model_stem(projector):
            yield projector
            continue
        with suppress(ModelError):
            titles = {_title(projector), _title(model)}
            if alone if "" in titles else len(titles) == 1:
                yield projector


def _title(path: Path) -> str:
    return model_stem(Path(f"{read_header(path).settings.get('general.name', '')}.gguf"))
