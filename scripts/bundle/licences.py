"""Copies the licence texts of what is redistributed. As a program: licences.py FOLDER SYSTEM_FILE..."""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path

_LICENCE = re.compile(r"(?i)licen[cs]e|copying|notice")
_OWNER_QUERIES = (["dpkg-query", "--search"], ["rpm", "--qf=%{NAME}\n", "-qf"], ["pacman", "-Qqo"])


def copy_licences(packages: Path, libraries: Iterable[Path], folder: Path) -> None:
    for package in distributions(path=[str(packages)]):
        target = folder / f"{package.name}-{package.version}"
        target.mkdir(parents=True)
        # Some packages name their licence only here.
        (target / "METADATA").write_text(package.read_text("METADATA") or "", "utf-8")
        for file in package.files or ():
            if _LICENCE.search(str(file)) and file.suffix not in (".py", ".pyc"):
                shutil.copyfile(file.locate(), target / "-".join(file.parts[1:]))
    (folder / "python").mkdir()
    shutil.copyfile(Path(sysconfig.get_path("stdlib"), "LICENSE.txt"), folder / "python/LICENSE.txt")
    copy_system_licences([path for path in libraries if not path.is_relative_to(packages)], folder)


def copy_system_licences(files: Iterable[Path], folder: Path) -> None:
    for package in set(filter(None, map(_owner, files))):
        (folder / package).mkdir(parents=True, exist_ok=True)
        for pattern in (f"doc/{package}/copyright", f"licenses/{package}/*"):
            for text in filter(Path.is_file, Path("/usr/share").glob(pattern)):
                shutil.copyfile(text, folder / package / text.name)
    # Debian's and Arch's packages point to these shared texts.
    for shared in ("common-licenses", "licenses/spdx"):
        if Path("/usr/share", shared).is_dir():
            shutil.copytree(Path("/usr/share", shared), folder / "common", dirs_exist_ok=True)


def _owner(file: Path) -> str | None:
    real = str(file.resolve())
    for query in _OWNER_QUERIES:
        # dpkg knows some files by the path that they had before /lib moved into /usr.
        for name in (real, real.removeprefix("/usr")) if shutil.which(query[0]) else ():
            answer = subprocess.run([*query, name], capture_output=True, text=True)
            if answer.returncode == 0:
                return answer.stdout.splitlines()[-1].partition(":")[0]
    return None


if __name__ == "__main__":
    copy_system_licences(map(Path, sys.argv[2:]), Path(sys.argv[1]))
