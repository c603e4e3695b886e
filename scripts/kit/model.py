"""Writes a model into a kit, with its licence: model.py KIT MODEL PIECE_SIZE.

Its last line is the model's size and the least memory that runs it, both in MB.
"""

import hashlib
import shutil
import subprocess
import sys
from bisect import bisect_left
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import RepoFile, hf_hub_download, list_repo_tree
from huggingface_hub.utils import disable_progress_bars

from apodex_cli.frontends.models import pull
from apodex_cli.session import folders
from quant.catalogue import find_source
from quant.choice import fits
from quant.errors import ModelError
from quant.footprint import read_footprint
from quant.manifest import FILE_NAME, Manifest, read_manifest
from quant.memory import Memory
from quant.store import ModelStore, StoredModel

MB = 2**20
TERMS = ("LICENSE", "LICENCE", "NOTICE", "README.md")


def obtain(wanted: str) -> StoredModel:
    store = ModelStore(folders.models_folder())
    if all(model.name != wanted for model in store.list()):
        pull(wanted, None)
        wanted = find_source(wanted).name
    return next(model for model in store.list() if model.name == wanted)


def split(folder: Path, manifest: Manifest, target: Path, piece_size: str) -> None:
    target.mkdir()
    sums = ""
    for part in manifest.all_files:
        whole = folder / part.file
        with whole.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if part.sha256 not in (None, digest):
            raise ModelError(f"{whole} is damaged. Remove it with `apodex models rm`, and get it again.")
        subprocess.run(["split", "-d", "-a4", "-b", piece_size, whole, f"{target / part.file}."], check=True)
        sums += f"{digest}  {part.file}\n"
    (target / "joined.sha256").write_text(sums)
    (target / "name").write_text(f"{folder.name}\n")
    shutil.copyfile(folder / FILE_NAME, target / FILE_NAME)


def fetch_licence(source: str, target: Path) -> None:
    """With the model card, which often is the only place that names it."""
    target.mkdir(parents=True)
    if not source.startswith("/"):
        disable_progress_bars()
        repository = source.partition(":")[0]
        # Not snapshot_download: it lists a commit, which a mirror of the hub may not have.
        with TemporaryDirectory() as cache:
            for file in list_repo_tree(repository):
                if isinstance(file, RepoFile) and file.path.startswith(TERMS):
                    fetched = hf_hub_download(repository, file.path, cache_dir=cache)
                    shutil.copyfile(fetched, target / file.path)
    if not any(target.iterdir()):
        print(f"The licence of {source} is not known. Put a copy into {target}.", file=sys.stderr)


def main(kit: Path, wanted: str, piece_size: str) -> None:
    model = obtain(wanted)
    manifest = read_manifest(model.path.parent)
    assert manifest
    fetch_licence(model.source, kit / "licences" / model.name)
    split(model.path.parent, manifest, kit / "model", piece_size)
    footprint = read_footprint(model.path)
    memory = bisect_left(range(2**24), True, key=lambda mb: fits(footprint, Memory(mb * MB, mb * MB)))
    print(model.size_bytes // MB + 1, memory)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), *sys.argv[2:])
    except (ModelError, OSError) as error:
        sys.exit(str(error))
