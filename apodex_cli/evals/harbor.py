"""Reads a Harbor task folder."""

import os
import posixpath
import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from apodex_cli.evals.judges.apart import Apart
from apodex_cli.evals.judges.script import Script
from apodex_cli.evals.judges.verdict import Judge
from apodex_cli.evals.reading import digest, files_in, first_fault, read_bytes, read_text
from apodex_cli.evals.scene import Scene
from apodex_cli.evals.task import Task
from apodex_cli.session.status import UsageError

MANIFEST = "task.toml"
_APP = Path("/app")
_PUBLISHED = "/logs/artifacts"
_ANY_JAIL = "# apodex: any jail"
_IMAGES = "localhost/apodex-task"
# Marks that keep a benchmark out of training data. Harbor does not show them to the agent either.
_CANARY = re.compile(r"\A(?:\s*+(?=.*canary)(?:<!--.*-->[^\S\n]*+|#.*+)\n)+", re.IGNORECASE)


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


class _Environment(_Phase):
    docker_image: str | None = None
    workdir: str | None = Field(default=None, pattern="^/")
    os: str = "linux"
    mcp_servers: list[Any] = []
    gpus: int | None = None
    healthcheck: dict[str, Any] | None = None


class _Verifier(_Phase):
    timeout_sec: PositiveFloat = Field(default=600, allow_inf_nan=False)
    environment_mode: Literal["shared", "separate"] | None = None
    environment: _Environment | None = None
    collect: list[Any] = []

    @property
    def is_separate(self) -> bool:
        return self.environment_mode == "separate" or self.environment is not None


class _Artifact(BaseModel):
    source: str
    exclude: list[str] = []


class _Manifest(BaseModel):
    metadata: _Metadata = _Metadata()
    agent: _Agent = _Agent()
    verifier: _Verifier = _Verifier()
    environment: _Environment = _Environment()
    solution: _Phase = _Phase()
    steps: list[Any] = []
    artifacts: list[str | _Artifact] = []


def read_task(folder: Path) -> Task:
    try:
        manifest = _Manifest.model_validate(tomllib.loads(read_bytes(folder / MANIFEST).decode("utf-8-sig")))
    except ValueError as error:
        raise UsageError(f"Bad {folder / MANIFEST}: {first_fault(error)}.") from None
    instruction = ""
    if not (obstacle := _obstacle(folder, manifest)):
        if not (instruction := _CANARY.sub("", read_text(folder / "instruction.md")).strip()):
            raise UsageError(f"{folder / 'instruction.md'} is empty.")
        if not ((folder / "tests/test.sh").is_file() or _has_own_image(folder, manifest.verifier)):
            raise UsageError(f"{folder / 'tests/test.sh'} is missing, so the task cannot be graded.")
    contract = manifest.metadata.apodex
    scene = _scene(folder, manifest.environment, [instruction, *contract.check, *contract.require])
    return Task(
        name=folder.name,
        instruction=instruction,
        scene=scene,
        judge=_judge(folder, manifest, scene),
        fingerprint=_fingerprint(folder, manifest),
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
    verifier = manifest.verifier
    is_separate, graders = verifier.is_separate, verifier.environment or manifest.environment
    composed = ("environment", "tests") if is_separate else ("environment",)
    needs = {
        "several steps": manifest.steps,
        "several containers": any(any(folder.glob(f"{part}/docker-compose.y*ml")) for part in composed),
        "commands that collect artifacts": verifier.collect,
        "artifacts with exclusions": is_separate
        and any(isinstance(each, _Artifact) and each.exclude for each in manifest.artifacts),
        _PUBLISHED: _names(_PUBLISHED, [read_text(path).encode() for path in folder.glob("instruction.md")]),
        "a GPU": manifest.environment.gpus or graders.gpus,
        "a running service": manifest.environment.healthcheck or graders.healthcheck,
        "MCP servers": manifest.environment.mcp_servers,
        **{system: system != "linux" for system in (manifest.environment.os, graders.os)},
    }
    return next((f"This task needs {what}, which apodex eval lacks." for what in needs if needs[what]), None)


def _scene(folder: Path, environment: _Environment, told: list[str]) -> Scene:
    """Harbor leaves the paths to each task, so they are taken from what its texts name."""
    parts = folder / "environment"
    scripts = [*files_in(folder / "tests"), *files_in(folder / "solution")]
    texts = [*(text.encode() for text in told), *(path.read_bytes() for path in scripts)]
    scene = _in_image(parts, environment)
    workdir = scene.workdir or (_APP if _names(_APP, texts) else None)
    files, data = parts if _is_uploaded(parts, environment) else parts / "workspace", parts / "data"
    return replace(
        scene,
        files=(files,) if files.is_dir() else (),
        inputs={path.name: path for path in sorted(data.iterdir())} if data.is_dir() else {},
        workdir=workdir,
        input_folder="input" if workdir == _APP and data.is_dir() and _names(_APP / "input", texts) else None,
        output_folder="output" if workdir == _APP and _names(_APP / "output", texts) else None,
    )


def _in_image(parts: Path, environment: _Environment) -> Scene:
    """A scene with no files. Without an image, it has a working folder only if the manifest names one."""
    image, recipe, workdir = environment.docker_image, None, environment.workdir
    if (parts / "Dockerfile").is_file() and not _is_for_harbor_only(parts / "Dockerfile"):
        last_stage = re.split(r"(?im)^[ \t]*FROM\s", read_text(parts / "Dockerfile"))[-1]
        changes = re.findall(r'(?im)^[ \t]*WORKDIR\s+"?([^"\s]+)', last_stage)
        workdir = workdir or posixpath.normpath(posixpath.join("/", *changes))
        if not image:
            image, recipe = f"{_IMAGES}:{digest(parts)}", parts
    return Scene(
        workdir=Path(workdir) if workdir and workdir != "/" else _APP if image else None,
        image_has_workdir=not environment.workdir,
        variables=environment.env,
        image=image,
        recipe=recipe,
    )


def _judge(folder: Path, manifest: _Manifest, agents: Scene) -> Judge:
    verifier, tests = manifest.verifier, folder / "tests"
    script = Script(tests, verifier.timeout_sec, verifier.env, in_image=_has_own_image(folder, verifier))
    if not verifier.is_separate:
        return script
    own = verifier.environment or manifest.environment.model_copy(update={"docker_image": None})
    if script.in_image:
        scene = _in_image(tests, own)
    else:
        workdir = Path(own.workdir) if own.workdir else agents.workdir
        scene = replace(agents, workdir=workdir, variables=own.env)
        scene = replace(scene, image_has_workdir=agents.image_has_workdir and not own.workdir)
    sources = (each if isinstance(each, str) else each.source for each in manifest.artifacts)
    return Apart(script, scene, tuple(Path(posixpath.normpath(each)) for each in sources))


def _fingerprint(folder: Path, manifest: _Manifest) -> str:
    recipe = folder / "environment/Dockerfile"
    found = digest(folder, without=recipe if recipe.is_file() and _is_for_harbor_only(recipe) else None)
    # Version 0.1.0 set these up wrongly, so its verdicts must not mix with later ones.
    was_misread = manifest.verifier.is_separate or _is_uploaded(recipe.parent, manifest.environment)
    return f"{found}-2" if was_misread else found


def _has_own_image(folder: Path, verifier: _Verifier) -> bool:
    is_named = bool(verifier.environment and verifier.environment.docker_image)
    return verifier.is_separate and (is_named or (folder / "tests/Dockerfile").is_file())


def _is_uploaded(parts: Path, environment: _Environment) -> bool:
    """With a ready-made image and no recipe, Harbor copies the whole folder into the working folder."""
    return bool(environment.docker_image) and any(parts.glob("*")) and not (parts / "Dockerfile").exists()


def _is_for_harbor_only(recipe: Path) -> bool:
    return read_text(recipe).partition("\n")[0].strip() == _ANY_JAIL


def _names(path: Path | str, texts: list[bytes]) -> bool:
    return any(re.search(rb"(?<![\w./}])" + os.fsencode(path) + rb"(?![\w-]|\.\w)", text) for text in texts)


def _as_the_product_names(required: str, scene: Scene) -> str:
    path = Path(required)
    if not scene.workdir or not path.is_relative_to(scene.workdir):
        return required
    inner = path.relative_to(scene.workdir)
    if scene.output_folder and inner.is_relative_to(scene.output_folder):
        return f"/outputs/{inner.relative_to(scene.output_folder)}"
    return f"/workspace/{inner}"
