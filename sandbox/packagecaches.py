"""Shows the packages that the user has already downloaded, read-only, without the settings that hold tokens.

Most tools cannot download beside a read-only cache. With the network they therefore fill one in the
jail's home folder, and from then on the session uses that one.
"""

import glob
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sandbox.hostpaths import passes_through, real
from sandbox.linkfarms import npm_contents, npm_index, plant, text_of, uv_entries
from sandbox.plan import PRIVATE, Bind, Link, Mount

_CREDENTIALS_IN_URL = re.compile(r"://[^/\s]*@|\?")


@dataclass(frozen=True)
class PackageCache:
    shown: Sequence[Path]
    """Read-only at their host paths, so that what a build records about them holds outside too."""
    env: Mapping[str, str]
    private: str | None = None
    """Its stand-in in the jail's home folder. None if the tool can download while it uses the cache."""
    mounts: Sequence[Mount] = ()
    hidden: Sequence[Path] = ()

    def variables(self, jail_home: Path, *, allow_net: bool) -> Mapping[str, str]:
        replaced = self.private and (allow_net or os.path.lexists(jail_home / self.private))
        return {} if replaced else self.env


def find_caches(project: Sequence[Path], generated: Path) -> list[PackageCache]:
    """Only the user's variables and settings name a cache, never the project. `generated` is ours to fill."""
    generated.mkdir(exist_ok=True)
    caches = [
        _cargo(generated),
        _go(project),
        _maven(project),
        _gradle(),
        _yarn(),
        _corepack(),
        _gems(),
        *_npm(project, generated / "npm"),
        *_uv(project, generated / "uv"),
    ]
    return [cache for cache in caches if any(map(os.path.isdir, cache.shown))]


def _cargo(generated: Path) -> PackageCache:
    home = _folder("CARGO_HOME", ".cargo")
    settings = generated / "cargo.toml"
    settings.write_text("".join(_cargo_registries(text_of(home / "config.toml") or text_of(home / "config"))))
    mounts = [Bind(real(home) / "config.toml", settings)] if settings.stat().st_size else []
    shown = [home / "registry", home / "git"]
    tokens = [home / "credentials.toml", home / "credentials"]
    return PackageCache(shown, {"CARGO_HOME": str(home)}, ".cargo/registry", mounts, tokens)


def _cargo_registries(settings: str) -> Iterator[str]:
    """Cargo files a crate under the address that it came from, so it has to know the user's mirrors."""
    with suppress(tomllib.TOMLDecodeError, AttributeError):
        tables = tomllib.loads(settings)
        for table, keys in (("source", ("replace-with", "registry")), ("registries", ("index",))):
            for name, entry in tables.get(table, {}).items():
                for key in keys:
                    if isinstance(value := entry.get(key), str) and not _CREDENTIALS_IN_URL.search(value):
                        yield f"{table}.{json.dumps(name)}.{key} = {json.dumps(value)}\n"


def _go(project: Sequence[Path]) -> PackageCache:
    saved = _assignments(_settings(_folder("XDG_CONFIG_HOME", ".config") / "go/env", project))
    settings = saved | {name: value for name, value in os.environ.items() if value}
    first = settings.get("GOPATH", "").partition(":")[0] or Path.home() / "go"
    cache = Path.home() / (settings.get("GOMODCACHE") or Path(first, "pkg/mod"))
    # The clones of private modules keep the addresses that they were fetched from.
    return PackageCache([cache], {"GOMODCACHE": str(cache)}, "go/pkg/mod", hidden=[cache / "cache/vcs"])


def _maven(project: Sequence[Path]) -> PackageCache:
    settings = re.sub(r"(?s)<!--.*?-->", "", _settings(Path.home() / ".m2/settings.xml", project))
    named = re.search(r"<localRepository>\s*(?:\$\{user\.home\}/)?(.+?)\s*</", settings)
    cache = Path.home() / (named[1] if named else ".m2/repository")
    # The variable is split at blanks.
    alias = PRIVATE / "maven" if " " in str(cache) else cache
    links = [Link(alias, cache)] if alias != cache else []
    # Maven refuses an artifact from a mirror that it does not know, unless it finds no record of the origin.
    options = f"-Dmaven.repo.local={alias} -Daether.enhancedLocalRepository.trackingFilename=_untracked"
    return PackageCache([cache], {"MAVEN_OPTS": options}, ".m2/repository", links)


def _gradle() -> PackageCache:
    caches = _folder("GRADLE_USER_HOME", ".gradle") / "caches"
    return PackageCache([caches / "modules-2"], {"GRADLE_RO_DEP_CACHE": str(caches)})


def _yarn() -> PackageCache:
    """With Plug'n'Play, a project runs its packages straight from here."""
    data = os.environ.get("XDG_DATA_HOME")
    folder = _folder("YARN_GLOBAL_FOLDER", f"{data}/yarn/berry" if data else ".yarn/berry")
    return PackageCache(
        [folder / "cache", folder / "index"], {"YARN_GLOBAL_FOLDER": str(folder)}, ".yarn/berry/cache"
    )


def _corepack() -> PackageCache:
    """It holds the Yarn or pnpm that a project pins."""
    folder = _folder("COREPACK_HOME", _folder("XDG_CACHE_HOME", ".cache") / "node/corepack")
    return PackageCache([folder], {"COREPACK_HOME": str(folder)}, ".cache/node/corepack/v1")


def _gems() -> PackageCache:
    """Only the installed gems: RubyGems keeps its credentials beside them."""
    homes = (
        _folder("GEM_HOME", ".gem"),
        Path.home() / ".gem",
        _folder("XDG_DATA_HOME", ".local/share") / "gem",
    )
    found = (
        path.parent
        for home in homes
        for name in ("", "ruby/*/")
        for path in home.glob(f"{name}specifications")
    )
    folders = [*dict.fromkeys(found)]
    shown = [
        folder / name for folder in folders for name in ("specifications", "gems", "extensions", "bundler")
    ]
    # The last colon keeps Ruby's own folders.
    return PackageCache(shown, {"GEM_PATH": "".join(f"{folder}:" for folder in folders)})


def _npm(project: Sequence[Path], links: Path) -> Iterator[PackageCache]:
    if not (lock := _texts(project, "package-lock.json", "npm-shrinkwrap.json")):
        return
    settings = _assignments(_settings(Path.home() / ".npmrc", project))
    for name, value in os.environ.items():
        if name.lower().startswith("npm_config_"):
            settings[name.lower().removeprefix("npm_config_")] = value
    cache = Path.home() / settings.get("cache", ".npm").removeprefix("~/")
    env, index = {"npm_config_cache": str(PRIVATE / "npm")}, npm_index(cache, lock)
    registry = settings.get("registry")
    # A variable would outrank the project's own choice.
    if registry and not _CREDENTIALS_IN_URL.search(registry) and "registry" not in _texts(project, ".npmrc"):
        env["npm_config_registry"] = registry
    plant(links, cache, npm_contents(cache, "".join((lock, *index.values()))), copies=index)
    yield PackageCache(
        [cache / "_cacache/content-v2"], env, mounts=[Bind(PRIVATE / "npm", links, writable=True)]
    )


def _uv(project: Sequence[Path], links: Path) -> Iterator[PackageCache]:
    """A project that has its venv needs none of it."""
    manifests = _texts(project, "uv.lock", "pyproject.toml", "requirements*.txt")
    if not manifests or _texts(project, "*/pyvenv.cfg"):
        return
    cache = _folder("UV_CACHE_DIR", _folder("XDG_CACHE_HOME", ".cache") / "uv")
    plant(links, cache, uv_entries(cache, manifests), copies={})
    shown = [path for kind in ("archive", "simple", "wheels", "sdists") for path in cache.glob(f"{kind}-v*")]
    indexes = {name: os.environ.get(name, "") for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL")}
    env = {name: url for name, url in indexes.items() if url and not _CREDENTIALS_IN_URL.search(url)}
    # Links into the cache would leave a venv broken outside the jail.
    env |= {"UV_CACHE_DIR": str(PRIVATE / "uv"), "UV_LINK_MODE": "copy"}
    yield PackageCache(shown, env, mounts=[Bind(PRIVATE / "uv", links, writable=True)])


def _texts(folders: Sequence[Path], *patterns: str) -> str:
    return "".join(
        text_of(folder / name)
        for folder in folders
        for pattern in patterns
        for name in glob.glob(pattern, root_dir=folder, include_hidden=True)
    )


def _folder(variable: str, default: str | Path) -> Path:
    return Path.home() / (os.environ.get(variable) or default)


def _settings(file: Path, project: Sequence[Path]) -> str:
    """Nothing where the project is the user's dotfiles: a command could have made them name any folder."""
    return "" if passes_through(file, project) else text_of(file)


def _assignments(text: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^[ \t]*([^#;=\s]+)[ \t]*=[ \t]*\"?([^\"\r\n]*?)\"?[ \t]*$", text))
