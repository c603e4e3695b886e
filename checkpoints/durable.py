"""Changes to the store's own files that a crash cannot leave half made."""

import os
import tempfile
from pathlib import Path


def write_atomically(file: Path, content: bytes, *, durable: bool = True) -> None:
    descriptor, draft = tempfile.mkstemp(dir=file.parent, prefix=f"{file.name}.draft-")
    try:
        with open(descriptor, "wb") as stream:
            stream.write(content)
            if durable:
                stream.flush()
                os.fsync(descriptor)
        os.replace(draft, file)
    finally:
        Path(draft).unlink(missing_ok=True)


def remove_durably(file: Path) -> None:
    """After a power cut, nothing may come back that names a pruned object."""
    file.unlink(missing_ok=True)
    descriptor = os.open(file.parent, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
