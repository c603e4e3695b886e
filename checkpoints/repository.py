"""The private bare repository. Git sees only the bytes that it is handed, never the user's folders."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from checkpoints.command import GitCommand
from checkpoints.durable import write_atomically
from checkpoints.entries import Edit, TreeEntry, TreeItem, from_tree, to_tree
from checkpoints.errors import CheckpointError, NotStored
from checkpoints.importer import Commit

FORMAT = "1"
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_CONFIG = """\
[core]
\trepositoryformatversion = 0
\tbare = true
\tcompression = 1
\tfsync = objects,reference
\tfsyncMethod = batch
\tignoreCase = false
\tprotectNTFS = false
\tprotectHFS = false
"""


def session_ref(session: str) -> str:
    return "refs/sessions/" + re.sub(r"[^\w-]", lambda match: f"%{ord(match[0]):02X}", session)


def create_store(folder: Path) -> None:
    """Makes a store unless it is there. Two processes may do so at once: both write the same."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    version = folder / "format"
    if not version.exists():
        for name in ("objects", "refs"):
            (folder / "git" / name).mkdir(parents=True, exist_ok=True)
        write_atomically(folder / "git" / "config", _CONFIG.encode())
        write_atomically(folder / "git" / "HEAD", b"ref: refs/heads/unused\n")
        write_atomically(version, f"{FORMAT}\n".encode())
    if (found := version.read_text(errors="replace").strip()) != FORMAT:
        raise CheckpointError(
            f"The checkpoints in {folder} have format {found!r}, and this apodex reads {FORMAT!r}. "
            "Upgrade apodex, or move that folder away."
        )


class Repository:
    def __init__(self, git: GitCommand) -> None:
        self.git = git
        self._differences: dict[tuple[str, str], Mapping[str, Edit]] = {}

    def head(self, ref: str) -> Commit | None:
        line = self.git.run("for-each-ref", "--format=%(objectname) %(tree)", ref)
        return Commit(*line.decode().split()) if line else None

    def difference(self, before: str, after: str) -> Mapping[str, Edit]:
        if before == after:
            return {}
        if (before, after) not in self._differences:
            self._differences[before, after] = self._compare(before, after)
        return self._differences[before, after]

    def missing(self, objects: Collection[str]) -> set[str]:
        if not objects:
            return set()
        names = "".join(f"{name}\n" for name in objects if re.fullmatch("[0-9a-f]{40}", name)).encode()
        found = self.git.run("cat-file", "--batch-check=%(objectname)", stdin=names)
        return set(objects).difference(found.decode().splitlines())

    @contextmanager
    def scratch(self, *, shared: bool = True) -> Iterator["Repository"]:
        """Reads this repository and writes elsewhere, so it needs no lock and leaves nothing behind.

        Unless it is `shared`, it starts empty.
        """
        with tempfile.TemporaryDirectory(dir=self.git.repository.parent, prefix="scratch-") as name:
            folder = Path(name)
            (folder / "refs").mkdir()
            (folder / "objects/info").mkdir(parents=True)
            if shared:
                (folder / "objects/info/alternates").write_text("../../git/objects\n")
            (folder / "HEAD").write_text("ref: refs/heads/unused\n")
            (folder / "config").write_text(f"{_CONFIG}\tfsync = none\n")
            yield Repository(GitCommand(self.git.program, folder))

    def link_target(self, commit: str, path: str) -> str | None:
        result = self.git.attempt("cat-file", "blob", f"{commit}:{to_tree(path, TreeEntry('link')).name}")
        return None if result.returncode else os.fsdecode(result.stdout)

    def store(self, content: bytes, kind: str = "blob") -> str:
        name = self.git.run("hash-object", "-w", "-t", kind, "--no-filters", "--stdin", stdin=content)
        return name.decode().strip()

    @contextmanager
    def reading(self) -> Iterator[Callable[[str], bytes]]:
        """A function from a blob's id to its bytes."""
        with self.reading_objects() as read:
            yield lambda blob: read(blob)[1]

    @contextmanager
    def reading_objects(self) -> Iterator[Callable[[str], tuple[bytes, bytes]]]:
        """A function from an object's id to its header and its bytes. Git does not check their hash."""
        with self.git.talk("cat-file", "--batch") as pipes:

            def read(name: str) -> tuple[bytes, bytes]:
                pipes.input.write(f"{name}\n".encode())
                pipes.input.flush()
                if not (fields := pipes.output.readline().split()):
                    raise EOFError
                if len(fields) == 3:
                    header, content = b"%s %s\0" % (fields[1], fields[2]), pipes.output.read(int(fields[2]))
                    if pipes.output.read(1) != b"\n":
                        raise EOFError
                    # A commit reads from the user's repository too, which may use SHA-256.
                    algorithm = hashlib.sha1 if len(name) == 40 else hashlib.sha256
                    digest = algorithm(header, usedforsecurity=False)
                    digest.update(content)
                    if digest.hexdigest() == name:
                        return header, content
                raise NotStored(
                    f"The checkpoints have lost the contents of a file ({name[:8]}). Choose a later step."
                )

            yield read

    def _compare(self, before: str, after: str) -> dict[str, Edit]:
        for commit in (before, after):
            if not re.fullmatch("[0-9a-f]{40}", commit):
                raise CheckpointError(f"{commit!r} is not a checkpoint's id. Choose another step.")
        result = self.git.attempt("diff-tree", "-r", "-z", "--no-renames", before, after, "--")
        if b"bad object" in result.stderr:
            raise CheckpointError(
                f"Checkpoint {before[:8]} or {after[:8]} is no longer stored. Choose a later step."
            )
        if result.returncode:
            raise self.git.failure(result.stderr)
        old: dict[str, TreeEntry] = {}
        new: dict[str, TreeEntry] = {}
        fields = os.fsdecode(result.stdout).split("\0")[:-1]
        for summary, name in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, status = summary[1:].split()
            if status != "A":
                old.update([from_tree(TreeItem(name, old_mode, old_blob))])
            if status != "D":
                new.update([from_tree(TreeItem(name, new_mode, new_blob))])
        return {path: Edit(old.get(path), new.get(path)) for path in old | new}
