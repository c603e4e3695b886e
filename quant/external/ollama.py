"""Ollama keeps `manifests/HOST/NAMESPACE/MODEL/TAG`, which names files in `blobs/` by their digests."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from quant.external.browser import Browser, folder_at, records
from quant.external.model import ExternalModel

HOLDER = "Ollama"
_FOLDERS = ("~/.ollama/models", "/usr/share/ollama/.ollama/models")
_LAYER = "application/vnd.ollama.image."


def models(browser: Browser) -> Iterator[ExternalModel]:
    named = os.environ.get("OLLAMA_MODELS")
    for folder in map(folder_at, [named] if named else _FOLDERS):
        for manifest in browser.leaves(folder / "manifests", 4):
            if model := _model(browser, folder, manifest):
                yield model


def _model(browser: Browser, folder: Path, manifest: Path) -> ExternalModel | None:
    """None for a cloud model, which has no weights here."""
    *place, tag = manifest.relative_to(folder / "manifests").parts
    layers = {
        str(layer.get("mediaType")).removeprefix(_LAYER): str(layer.get("digest"))
        for layer in records(browser.document(manifest), "layers")
    }
    blobs = {
        kind: folder / "blobs" / f"sha256-{found[1]}"
        for kind, digest in layers.items()
        if (found := re.fullmatch(r"sha256[:-]([0-9a-f]{64})", digest))
    }
    if len(place) != 3 or "model" not in blobs:
        return None
    whole = "/".join(place)
    short = re.sub(r"^registry\.ollama\.ai/(library/)?", "", whole)
    aliases = (f"{whole}:{tag}", *([short] if tag == "latest" else []))
    projectors = (blobs["projector"],) if "projector" in blobs else ()
    return ExternalModel(HOLDER, f"{short}:{tag}", blobs["model"], aliases, "adapter" in layers, projectors)
