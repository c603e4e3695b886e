"""Downloads pinned packages, and makes and compares copies of them."""

import difflib
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "apodex-ordinary")
LITTER = {".git", "__pycache__", ".pytest_cache"}


def fetch(package, cache):
    """The unpacked source of NAME==VERSION from PyPI, or of NAME@VERSION from npm."""
    folder = cache / package
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        name, pypi, _ = package.partition("==")
        command = ["pip", "download", "--no-deps", "--no-binary", name] if pypi else ["npm", "pack"]
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            done = subprocess.run([*command, package], cwd=scratch, capture_output=True, text=True)
            if done.returncode:
                raise SystemExit(f"Could not download {package}:\n{done.stderr}")
            with tarfile.open(next(Path(scratch).glob("*gz"))) as archive:
                archive.extractall(Path(scratch, "unpacked"), filter="data")
            next(Path(scratch, "unpacked").iterdir()).rename(folder)
    return folder


def git(folder, *arguments):
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    unconfigured = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, env=unconfigured, text=True)


def checkout(source, folder):
    shutil.copytree(source, folder)
    git(folder, "init", "-qb", "main")
    git(folder, "add", "-Af")
    git(folder, "commit", "-qm", "Import the release")
    return folder


def edit(folder, edits):
    """Applies (path, regex, replacement) triples. With None for the regex, it writes the whole file."""
    for name, pattern, text in edits:
        if pattern is not None:
            text, count = re.subn(pattern, text, (folder / name).read_text("utf-8"))
            assert count, f"{pattern!r} is not in {name}"
        (folder / name).write_text(text, "utf-8")


def snapshot(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and LITTER.isdisjoint(path.relative_to(folder).parts)
    }


def differences(before, after):
    """The lines of a unified diff, for each path that differs."""

    def lines(files, name):
        return files.get(name, b"").decode(errors="replace").splitlines(keepends=True)

    return {
        name: list(difflib.unified_diff(lines(before, name), lines(after, name), f"a/{name}", f"b/{name}"))
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    }
