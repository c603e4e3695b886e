"""Mends a damaged store: keeps what can be read, and has the next snapshot capture every file again."""

import re
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from checkpoints.durable import remove_durably, write_atomically
from checkpoints.errors import CheckpointError, NotStored
from checkpoints.repository import EMPTY_TREE, Repository


def repair(repository: Repository, damaged: Collection[str], vanished: Collection[str]) -> None:
    """The names are those of files in the repository. Objects go first, since git will not replace one."""
    folder = repository.git.repository
    if damaged or vanished:
        remove_durably(folder.parent / "index")
    for name in damaged:
        if not name.endswith(".pack"):
            (folder / name).unlink()
    for pack in folder.glob("objects/pack/pack-*.pack"):
        if str(pack.relative_to(folder)) in damaged:
            _salvage(repository, pack)
        elif not pack.with_suffix(".idx").exists():
            repository.git.run("index-pack", str(pack))
    if repository.git.attempt("rev-list", "--objects", "--all", "--quiet").returncode:
        remove_durably(folder.parent / "index")
        _start_afresh(repository)


def _salvage(repository: Repository, pack: Path) -> None:
    """Git takes an object for stored while a pack lists it, so the pack goes, once the rest is copied."""
    index = pack.with_suffix(".idx")
    with repository.scratch(shared=False) as unpacked:
        # This needs no index and reads a pack that was cut short, but gets no further than the first fault.
        unpacked.git.attempt("unpack-objects", "-q", "-r", stdin=pack.read_bytes())
        for loose in unpacked.git.repository.glob("objects/??/*"):
            loose.replace(_loose_file(repository, loose.parent.name + loose.name))
    listing = repository.git.attempt("show-index", stdin=index.read_bytes() if index.exists() else b"").stdout
    names = (line.split()[1] for line in listing.decode().splitlines())
    pending = [name for name in names if not _loose_file(repository, name).exists()]
    while pending:
        # Git exits at some faults, and is then started again for the rest.
        with suppress(CheckpointError), repository.reading_objects() as read:
            while pending:
                with suppress(NotStored):
                    header, content = read(name := pending.pop())
                    compressed = zlib.compress(header + content, 1)
                    write_atomically(_loose_file(repository, name), compressed, durable=False)
    index.unlink(missing_ok=True)
    pack.unlink()


def _loose_file(repository: Repository, name: str) -> Path:
    folder = repository.git.repository / "objects" / name[:2]
    folder.mkdir(exist_ok=True)
    return folder / name[2:]


def _start_afresh(repository: Repository) -> None:
    """Ends each session's history with an empty snapshot, so that the next one takes nothing for stored."""
    folder = repository.git.repository
    parents = _parents(repository)
    # Git follows no parent of a commit that is listed here.
    orphans = [commit for commit, parent in parents.items() if parent and parent not in parents]
    write_atomically(folder / "shallow", "".join(f"{commit}\n" for commit in orphans).encode())
    for file in folder.glob("refs/sessions/*"):
        if (head := file.read_text().strip()) not in parents:
            remove_durably(file)
            continue
        # Not `fast-import` on the session's ref, which would read the tree that may be lost.
        commit = (
            f"tree {EMPTY_TREE}\nparent {head}\n"
            "author apodex <> 0 +0000\ncommitter apodex <> 0 +0000\n\nAfter a repair\n"
        )
        write_atomically(file, f"{repository.store(commit.encode(), 'commit')}\n".encode())
    repository.store(b"", "tree")


def _parents(repository: Repository) -> dict[str, str | None]:
    """Of every commit that is stored, whether or not a ref leads to it."""
    listing = repository.git.run("cat-file", "--batch-all-objects", "--batch-check").decode()
    commits = re.findall(r"^(\w+) commit ", listing, re.MULTILINE)
    with repository.reading() as read:
        found = {commit: re.match(rb"tree \w+\nparent (\w+)", read(commit)) for commit in commits}
    return {commit: match[1].decode() if match else None for commit, match in found.items()}
