"""Builds or pulls the images that tasks name. This uses the network, so a run never does it."""

import subprocess
from collections.abc import Sequence

from apodex_cli.evals.judges.apart import Apart
from apodex_cli.evals.task import Task
from sandbox.engine import Engine
from sandbox.errors import JailError


def provide_images(tasks: Sequence[Task], engine: Engine) -> int:
    """The number of images. The engine shows its progress on the terminal."""
    scenes = [(task, task.scene) for task in tasks]
    scenes += [(task, task.judge.scene) for task in tasks if isinstance(task.judge, Apart)]
    wanted = {
        scene.image: (task, scene.recipe) for task, scene in scenes if scene.image and not task.obstacle
    }
    failed = []
    for image, (task, recipe) in wanted.items():
        words = ["build", f"--tag={image}", str(recipe)] if recipe else ["pull", "--", image]
        if subprocess.run([*engine.client, *words], stdin=subprocess.DEVNULL).returncode:
            failed.append(task.name)
    if failed:
        raise JailError(f"{engine.name} has no image for {', '.join(failed)}. Mend what it says above.")
    return len(wanted)
