"""Writable caches made of links to the user's, for npm and uv, which write to their caches even offline.

Each has only what the project names, so that making it costs as much as the project and not as the cache.
"""

import base64
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, product
from pathlib import Path

_INTEGRITY = re.compile(r"\b(sha1|sha512)-([A-Za-z0-9+/]{86}|[A-Za-z0-9+/]{27})=")
_NPM_PACKAGE = re.compile(r'node_modules/((?:@[^/"]+/)?([^/"]+))":\s*\{\s*"version":\s*"([^"]+)"')
_NPM_REGISTRY = re.compile(r'"key":"(make-fetch-happen:request-cache:[^"@]+?)/(?:@[^/"]+/)?[^/"]+/-/')
_SAMPLE = 200
_CREDENTIALS = re.compile(r'"authorization":|://[^/"]*@')
_REQUIRED = re.compile(r"(?m)^Requires-Dist: *([\w.-]+)(?!.*\bextra\b)")
# Build backends ask for these while they run, so no file names them.
_BUILD_REQUIREMENTS = ("editables", "setuptools", "wheel")


def plant(folder: Path, cache: Path, entries: Iterable[Path], copies: Mapping[Path, str]) -> None:
    """`copies` are the files that the tool appends to, by their relative paths."""
    # Once a command has had the folder, no path in it can be trusted to stay inside it.
    if folder.exists():
        return
    folder.mkdir()
    for entry in filter(os.path.exists, dict.fromkeys(entries)):
        (link := folder / entry.relative_to(cache)).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(entry)
    for path, text in copies.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def npm_contents(cache: Path, text: str) -> Iterator[Path]:
    """The files whose digests stand in the text."""
    for kind, code in _INTEGRITY.findall(text):
        yield _sharded(cache / "_cacache/content-v2" / kind, base64.b64decode(f"{code}==").hex())


def npm_index(cache: Path, lock: str) -> dict[Path, str]:
    """The entries for each package's page and archive, which a lock file without addresses needs."""
    # An entry is filed under its address. A few of them show which registries the user has.
    sample = "".join(map(text_of, islice(cache.glob("_cacache/index-v5/*/*/*"), _SAMPLE)))
    found = {}
    pages = {
        page
        for name, base, version in _NPM_PACKAGE.findall(lock)
        for page in (name.replace("/", "%2f"), f"{name}/-/{base}-{version}.tgz")
    }
    for key in map("/".join, product(set(_NPM_REGISTRY.findall(sample)), pages)):
        bucket = _sharded(Path("_cacache/index-v5"), hashlib.sha256(key.encode()).hexdigest())
        if (text := text_of(cache / bucket)) and not _CREDENTIALS.search(text):
            found[bucket] = text
    return found


def uv_entries(cache: Path, manifests: str) -> Iterator[Path]:
    """What uv has of each package that the text names, and of those that they require."""
    buckets = [path for kind in ("simple", "wheels", "sdists") for path in cache.glob(f"{kind}-v*")]
    known: dict[str, list[Path]] = {}
    for path in (
        each for bucket in buckets for index in ("pypi", "index/*") for each in bucket.glob(f"{index}/*")
    ):
        known.setdefault(path.stem, []).append(path)
    wanted = [*set(re.findall(r"[\w.-]+", manifests)), *_BUILD_REQUIREMENTS]
    while wanted:
        for path in known.pop(re.sub(r"[-_.]+", "-", wanted.pop()).lower(), ()):
            for entry in _leaves(path):
                if entry.suffix != ".lock":
                    yield entry
                if entry.is_symlink() and (wheel := _unpacked(cache, entry)):
                    # uv does not install from a link to a folder.
                    yield from _leaves(wheel)
                    wanted += _REQUIRED.findall("".join(map(text_of, wheel.glob("*.dist-info/METADATA"))))


def text_of(file: Path) -> str:
    try:
        return file.read_text(errors="replace") if file.is_file() else ""
    except OSError:
        return ""


def _unpacked(cache: Path, link: Path) -> Path | None:
    bucket, name = ("", *link.readlink().parts)[-2:]
    return cache / bucket / name if bucket.startswith("archive-v") and name != ".." else None


def _leaves(path: Path) -> Iterator[Path]:
    if path.is_symlink() or not path.is_dir():
        yield path
    elif os.access(path, os.R_OK):
        for inner in path.iterdir():
            yield from _leaves(inner)


def _sharded(folder: Path, digest: str) -> Path:
    return folder / digest[:2] / digest[2:4] / digest[4:]
