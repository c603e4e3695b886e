"""Freezes `apodex`, or the analysis `python`, into FOLDER/bin with PyInstaller, and gathers the licences."""

import ast
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import PyInstaller.__main__
from licences import copy_licences

HERE = Path(__file__).parent
PACKAGES = Path(sysconfig.get_path("purelib"))
OURS = ("apodex_cli", "inference", "sandbox", "checkpoints", "quant")
# readline is under the GPL; the rest needs a screen, or a real installation of Python.
UNWANTED = (
    "readline",
    "tkinter",
    "_tkinter",
    "turtle",
    "turtledemo",
    "idlelib",
    "ensurepip",
    "venv",
    "lib2to3",
)
# Imported only by their libraries' optional parts.
UNUSED = ("setuptools", "pkg_resources", "hf_xet")


def modules(folder: Path, package: str) -> Iterator[str]:
    """Those of the real packages: a folder without __init__.py holds data, such as a task's project."""
    yield package
    for path in (folder / package.replace(".", "/")).glob("*"):
        if (path / "__init__.py").exists():
            yield from modules(folder, f"{package}.{path.name}")
        elif path.suffix == ".py" and path.stem != "__init__":
            yield f"{package}.{path.stem}"


def apodex_options() -> Iterator[str]:
    yield from (str(HERE / "start_apodex.py"), "--recursive-copy-metadata=apodex-cli")
    code = {module for package in OURS for module in modules(PACKAGES, package)}
    yield from (f"--hidden-import={module}" for module in sorted(code))
    # These are imported by name, when they are first needed.
    by_name = ("matplotlib.backends.backend_svg", "uuid", "mcp", "anyio._backends._asyncio")
    yield from (f"--hidden-import={module}" for module in (*by_name, "rapidocr.main"))
    # Models, fonts and settings.
    yield from (f"--collect-data={package}" for package in ("rapidocr", "reportlab", "trafilatura"))
    # These reach their templates through the folders of their modules, which must therefore exist.
    yield from (f"--collect-all={package}" for package in ("docx", "pptx"))
    for file in distribution("apodex-cli").files or ():
        module = ".".join(file.with_suffix("").parts).removesuffix(".__init__")
        if file.parts[0] in OURS and file.suffix != ".pyc" and not (file.suffix == ".py" and module in code):
            yield f"--add-data={PACKAGES / file}:{file.parent}"
    # The wheel has each library under three names. These are the ones that get loaded.
    for pattern in ("libllama.so", "libmtmd.so", "libggml.so", "libggml*.so.[0-9]", "libggml-*.so"):
        yield f"--add-binary={PACKAGES}/llama_cpp/lib/{pattern}:llama_cpp/lib"
    yield from (f"--exclude-module={module}" for module in UNUSED)


def analysis_options() -> Iterator[str]:
    yield from (str(HERE / "start_analysis.py"), "--python-option=u")
    # NumPy and matplotlib take these from the system, and PyInstaller does not see those packages.
    for library in ("libstdc++.so.6", "libgcc_s.so.1"):
        path = subprocess.check_output(["c++", f"-print-file-name={library}"], text=True).strip()
        yield f"--add-binary={path}:."
    standard = Path(sysconfig.get_path("stdlib"))
    for name in filter(find_spec, sorted(sys.stdlib_module_names - {*UNWANTED, "antigravity"})):
        found = modules(standard, name)
        yield from (f"--hidden-import={each}" for each in found if not {"test", "tests"} & {*each.split(".")})
    yield from (f"--exclude-module={module}" for module in UNUSED)


def freeze(name: str, folder: Path) -> None:
    options = [*(apodex_options() if name == "apodex" else analysis_options()), f"--name={name}"]
    options += [f"--exclude-module={module}" for module in UNWANTED]
    with TemporaryDirectory() as work:
        places = [f"--{kind}path={work}/{kind}" for kind in ("work", "dist", "spec")]
        PyInstaller.__main__.run([*options, *places, "--log-level=ERROR", "--noupx"])
        shutil.move(Path(work, "dist", name), folder / "bin")
        (collected,) = ast.literal_eval(Path(work, "work", name, "COLLECT-00.toc").read_text())
    # It says where the builder's checkout is.
    for record in folder.glob("bin/_internal/*.dist-info/direct_url.json"):
        record.unlink()
    libraries = [Path(source) for _, source, kind in collected if kind == "BINARY"]
    copy_licences(
        PACKAGES if name == "apodex" else folder / "lib/site-packages", libraries, folder / "licences"
    )


if __name__ == "__main__":
    freeze(sys.argv[1], Path(sys.argv[2]))
