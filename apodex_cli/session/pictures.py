"""The pictures of a session's conversation. They lie beside its log, as the model was given them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from apodex_cli.session.events import Attached
from inference.picture import Picture

_SUFFIX = ".pictures"


def pictures_folder(log: Path) -> Path:
    return log.with_suffix(_SUFFIX)


def keep(log: Path, name: str, picture: Picture) -> Attached:
    folder = pictures_folder(log)
    folder.mkdir(mode=0o700, exist_ok=True)
    draft = folder / "draft"
    draft.write_bytes(picture.png)
    os.replace(draft, folder / f"{picture.digest}.png")
    return Attached(name=name, digest=picture.digest, tokens=picture.estimated_tokens)


def load(log: Path, attached: Attached) -> Picture | None:
    """None if its file is gone or damaged."""
    with suppress(OSError):
        picture = Picture((pictures_folder(log) / f"{attached.digest}.png").read_bytes())
        if picture.digest == attached.digest:
            return picture
    return None


def adopt(log: Path, pictures: Iterable[Attached]) -> None:
    """Copies them from whichever session of the workspace has them, since that may be deleted first."""
    for attached in pictures:
        others = (folder.with_suffix(log.suffix) for folder in log.parent.glob(f"*{_SUFFIX}"))
        if picture := next(filter(None, (load(other, attached) for other in others)), None):
            keep(log, attached.name, picture)
