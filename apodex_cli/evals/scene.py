"""What the agent finds when a task begins."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Scene:
    files: tuple[Path, ...] = ()
    """Folders and ZIP archives whose contents fill the workspace, later ones over earlier ones."""
    inputs: Mapping[str, Path] = field(default_factory=dict)
    """By their names under /inputs."""
    workdir: Path | None = None
    """The workspace's path in the jail, where the task expects another than /workspace."""
    image_has_workdir: bool = False
    """Whether the image's own working folder, if it names one, takes the place of `workdir`."""
    input_folder: str | None = None
    """A folder of the workspace that holds the inputs, read-only."""
    output_folder: str | None = None
    """A folder of the workspace that is /outputs."""
    variables: Mapping[str, str] = field(default_factory=dict)
    image: str | None = None
    recipe: Path | None = None
    """The folder with the Dockerfile that the image is built from."""
