"""Between the paths that the jail has and the names that the model and the user write."""

import posixpath


def short_name(path: str) -> str:
    return path.removeprefix("/workspace/")


def full_path(name: str, folder: str = "/workspace") -> str:
    """By spelling alone. Only the jail can follow links."""
    return posixpath.normpath(posixpath.join(folder, name))
