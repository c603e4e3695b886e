"""Reads a Harbor task folder."""

import hashlib
import os
import posixpath
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from apodex_cli.evals.judges.script import Script
from apodex_cli.evals.reading import first_fault, read_text
from apodex_cli.evals.scene import Scene
from apodex_cli.evals.task import Task
from apodex_cli.session.status import UsageError

MANIFEST = "task.toml"
_APP = "/app"
_IMAGES = "localhost/apodex-task"
# Marks that keep a benchmark out of training data. Harbor does not show them to the agent either.
_CANARY = re.compile(r"\A(?:\s*(?:<!--.*canary.*-->|#.*canary.*)[^\S\n]*\n)+", re.IGNORECASE)


class _Contract(BaseModel):
    model_config = ConfigDict(extra="forbid")

    check: list[str] = []
    require: list[str] = []


class _Metadata(BaseModel):
    apodex: _Contract = _Contract()


class _Agent(BaseModel):
    timeout_sec: PositiveFloat | None = Field(default=None, allow_inf_nan=False)


class _Phase(BaseModel):
    env: dict[str, str] = {}


class _Verifier(_Phase):
    timeout_sec: PositiveFloat = Field(default=600, allow_inf_nan=False)
    environment: dict[str, Any] | None = None


class _Environment(_Phase):
    docker_image: str | None = None
    workdir: str | None = Field(default=None, pattern="^/")
    os: str = "linux"
    mcp_servers: list[Any] = []


class _Manifest(BaseModel):
    metadata: _Metadata = _Metadata()
    agent: _Agent = _Agent()
    verifier: _Verifier = _Verifier()
    environment: _Environment = _Environment()
    solution: _Phase = _Phase()
    steps: list[Any] = []


def read_task(folder: Path) -> Task:
    text = read_text(folder / MANIFEST)
    try:
        manifest = _Manifest.model_validate(tomllib.loads(text))
    except ValueError as error:
        raise UsageError(f"Bad {folder / MANIFEST}: {first_fault(error)}.") from None
    instruction = ""
    if not (obstacle := _obstacle(folder, manifest)):
        if not (instruction := _CANARY.sub("", read_text(folder / "instruction.md")).strip()):
            raise UsageError(f"{folder / 'instruction.md'} is empty.")
        if not (folder / "tests/test.sh").is_file():
            raise UsageError(f"{folder / 'tests/test.sh'} is missing, so the task cannot be graded.")
    contract = manifest.metadata.apodex
    scene = _scene(folder, manifest.environment, [instruction, *contract.check, *contract.require])
    return Task(
        name=folder.name,
        instruction=instruction,
        scene=scene,
        judge=Script(folder / "tests", manifest.verifier.timeout_sec, manifest.verifier.env),
        fingerprint=_digest(folder),
        checks=tuple(contract.check),
        required=tuple(_as_the_product_names(path, scene) for path in contract.require),
        timeout=manifest.agent.timeout_sec,
        solution=folder / "solution" if (folder / "solution/solve.sh").is_file() else None,
        solution_variables=manifest.solution.env,
        obstacle=obstacle,
    )


def secrets(folder: Path) -> Iterator[Path]:
    """The task's folder, and wherever its grader or its solution leads by a symlink."""
    yield folder
    for part in (folder / "tests", folder / "solution"):
        yield from (path for path in (part, *part.rglob("*")) if path.is_symlink())


def _obstacle(folder: Path, manifest: _Manifest) -> str | None:
    needs = {
        "several steps": manifest.steps,
        "several containers": any(folder.glob("environment/docker-compose.y*ml")),
        "an image of its own for the grader": manifest.verifier.environment,
        "MCP servers": manifest.environment.mcp_servers,
        manifest.environment.os: manifest.environment.os != "linux",
    }
    return next((f"This task needs {what}, which apodex eval lacks." for what in needs if needs[what]), None)


def _scene(folder: Path, environment: _Environment, told: list[str]) -> Scene:
    """Harbor leaves the paths to each task, so they are taken from what its texts name."""
    parts = folder / "environment"
    scripts = [*_files(folder / "tests"), *_files(folder / "solution")]
    texts = [*(text.encode() for text in told), *(path.read_bytes() for path in scripts)]

    def named(path: str) -> bool:
        return any(re.search(rb"(?<![\w./}])" + path.encode() + rb"(?![\w-]|\.\w)", text) for text in texts)

    image, recipe, workdir = environment.docker_image, None, environment.workdir
    if (parts / "Dockerfile").is_file():
        changes = re.findall(r'(?im)^\s*WORKDIR\s+"?([^"\s]+)', read_text(parts / "Dockerfile"))
        workdir = workdir or posixpath.normpath(posixpath.join("/", *changes))
        if not image:
            image, recipe = f"{_IMAGES}:{_digest(parts)}", parts
    if workdir in (None, "/"):
        workdir = _APP if image or named(_APP) else None
    data = parts / "data"
    return Scene(
        files=(parts / "workspace",) if (parts / "workspace").is_dir() else (),
        inputs={path.name: path for path in sorted(data.iterdir())} if data.is_dir() else {},
        workdir=Path(workdir) if workdir else None,
        input_folder="input" if workdir == _APP and data.is_dir() and named(f"{_APP}/input") else None,
        output_folder="output" if workdir == _APP and named(f"{_APP}/output") else None,
        variables=environment.env,
        image=image,
        recipe=recipe,
    )


def _as_the_product_names(required: str, scene: Scene) -> str:
    path = Path(required)
    if not scene.workdir or not path.is_relative_to(scene.workdir):
        return required
    inner = path.relative_to(scene.workdir)
    if scene.output_folder and inner.is_relative_to(scene.output_folder):
        return f"/outputs/{inner.relative_to(scene.output_folder)}"
    return f"/workspace/{inner}"


def _files(folder: Path) -> list[Path]:
    paths = (path for path in folder.rglob("*") if "__pycache__" not in path.relative_to(folder).parts)
    return sorted(filter(Path.is_file, paths))


def _digest(folder: Path) -> str:
    whole = hashlib.sha256()
    for path in _files(folder):
        with path.open("rb") as file:
            whole.update(os.fsencode(path.relative_to(folder)) + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:16]
