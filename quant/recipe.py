"""Puts a model into the store in two steps: its weights, and then its projector.

A model reads text without a projector, so a fault in the second step costs nothing that the first has won.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from quant.errors import ModelError
from quant.header import require_whole
from quant.manifest import Manifest, Staged, publish_projector, read_manifest, require_vacant
from quant.progress import OnProgress
from quant.projectors import suits

if TYPE_CHECKING:
    from quant.workshop import Workshop


@dataclass(frozen=True)
class Recipe:
    is_it: Callable[[Manifest], bool]
    """Whether a stored model is this one. It raises if that model must not be replaced."""
    model: Callable[["Workshop", Path], Manifest]
    """Publishes the weights in a folder."""
    projector: Callable[["Workshop", Manifest], Staged | None] | None


def follow(recipe: Recipe, folder: Path, on_progress: OnProgress) -> tuple[Manifest, str]:
    """Takes the steps that `folder` still needs. The text is the second step's fault, if it had one."""

    def current() -> Manifest | None:
        manifest = read_manifest(folder)
        return manifest if manifest and recipe.is_it(manifest) else None

    if (manifest := current()) and (not recipe.projector or manifest.whole_projector(folder)):
        return manifest, ""

    from quant.workshop import open_workshop

    require_vacant(folder)
    with open_workshop(folder.parent, folder.name, on_progress) as workshop:
        # Another process may have finished it while this one waited.
        if not manifest or read_manifest(folder) != manifest:
            manifest = current() or recipe.model(workshop, folder)
        try:
            if recipe.projector and not manifest.whole_projector(folder):
                staged = recipe.projector(workshop, manifest)
                manifest = _attach(staged, folder, manifest) if staged else manifest
        except (ModelError, OSError) as error:
            return manifest, str(error)
    return manifest, ""


def _attach(staged: Staged, folder: Path, manifest: Manifest) -> Manifest:
    require_whole(staged[0])
    if not suits(staged[0], folder / manifest.file):
        raise ModelError("The one that comes with it is not a vision encoder of this model's width.")
    return publish_projector(staged, folder, manifest)
