"""The images that containers start from. None is ever pulled for a run."""

import hashlib
import io
import json
import subprocess
import tarfile
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from sandbox.engine import Engine
from sandbox.errors import JailError
from sandbox.plan import Link

IMAGE = "localhost/apodex-jail"
_ROOTS = "localhost/apodex-jail-root"
_ROOTS_KEPT = 32
# Pairs of a path and where it points; an empty second word asks for a folder, whose mode a new volume takes.
# What the image already has at a link's path, such as its own /var, stays.
_FURNISH = """set -e
while (($#)); do
    if [[ $2 ]]; then
        rmdir -- "$1" 2>/dev/null || true
        [[ -e $1 || -L $1 ]] || { mkdir -p -- "${1%/*}/" && ln -s -- "$2" "$1"; }
    else
        mkdir -p -- "$1" && chmod 777 -- "$1"
    fi
    shift 2
done"""


@dataclass(frozen=True)
class Image:
    id: str
    env: dict[str, str]
    workdir: str = ""


def recipe() -> bytes:
    return resources.files("sandbox").joinpath("Containerfile").read_bytes()


def build(engine: Engine, base: str | None) -> None:
    """Downloads the base image and packages. The engine shows its progress on the terminal."""
    options = [f"--build-arg=BASE={base}"] if base else []
    built = subprocess.run([*engine.client, "build", f"--tag={IMAGE}", *options, "-"], input=recipe())
    if built.returncode != 0:
        raise JailError(f"{engine.name} could not build {IMAGE}. Mend what it says above, and try again.")


async def find_image(engine: Engine, name: str) -> Image:
    try:
        (found,) = json.loads(await engine.ask("image", "inspect", "--", name))
    except JailError:
        # An engine that fails at this too has more wrong with it than a missing image.
        await engine.ask("images", "--quiet")
        remedy = "Build it once: apodex jail build" if name == IMAGE else "Build, load or pull it first."
        raise JailError(f"{engine.name} has no image {name!r}, and a run never pulls. {remedy}") from None
    variables = (entry.partition("=") for entry in found["Config"].get("Env") or ())
    env = {name: value for name, _, value in variables}
    return Image(found["Id"], env, found["Config"].get("WorkingDir") or "")


async def make_root(
    engine: Engine, base: Image | None, links: Sequence[Link], folders: Sequence[Path]
) -> str:
    """A symlink cannot be mounted, so a project's are kept in a layer: over an image, or over nothing."""
    key = hashlib.sha256(ascii((base and base.id, links, folders)).encode()).hexdigest()[:32]
    tag = f"{_ROOTS}:{key}"
    newest_first = (await engine.ask("images", "--format={{.Repository}}:{{.Tag}}", _ROOTS)).split()
    if tag in newest_first:
        return tag
    if stale := newest_first[_ROOTS_KEPT:]:
        # One that is in use is refused, and goes another time.
        with suppress(JailError):
            await engine.ask("rmi", "--no-prune", *stale)
    if base is None:
        await engine.ask("import", "-", tag, stdin=_archive(links))
        return tag
    name = f"apodex-{uuid.uuid4().hex}"
    words = [str(word) for link in links for word in (link.target, link.points_to)]
    words += [word for folder in folders for word in (str(folder), "")]
    options = [*engine.confinement(), f"--name={name}", "--network=none", "--user=0:0"]
    # An image's folders, / among them, may have a mode that lets nobody write.
    options.append("--cap-add=DAC_OVERRIDE")
    try:
        await engine.ask("run", *options, "--entrypoint=/bin/bash", base.id, "-c", _FURNISH, "bash", *words)
        await engine.ask("commit", name, tag)
    finally:
        with suppress(JailError):
            await engine.ask("rm", "--force", "--volumes", name)
    return tag


def _archive(links: Sequence[Link]) -> bytes:
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for folder in sorted({folder for link in links for folder in link.target.parents}):
            entry = tarfile.TarInfo(f".{folder}")
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(entry)
        for link in links:
            entry = tarfile.TarInfo(f".{link.target}")
            entry.type, entry.linkname = tarfile.SYMTYPE, str(link.points_to)
            archive.addfile(entry)
    return data.getvalue()
