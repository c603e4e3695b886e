"""The real single file and a real kit, and users who have nothing else."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.apodex_cli import conftest as command
from tests.apodex_cli.conftest import project, server, user  # noqa: F401
from tests.sandbox.podman import IMAGE, private_podman

ROOT = Path(__file__).parents[2]


def pytest_collection_modifyitems(items):
    """The builds take longest, so they start first and the other tests run beside them."""
    items.sort(key=lambda item: not {"single", "kit"} & {*item.fixturenames})


@pytest.fixture(scope="session")
def single(tmp_path_factory):
    file = tmp_path_factory.mktemp("single") / "new folder/apodex"
    subprocess.run([ROOT / "scripts/bundle.sh", file], check=True)
    return file


@pytest.fixture(scope="session")
def kit(tmp_path_factory, small_gguf):
    data, model = tmp_path_factory.mktemp("builder"), small_gguf.parent
    shutil.copytree(model, data / "apodex-cli/models" / model.name)
    with private_podman() as variables:
        env = os.environ | variables | {"XDG_DATA_HOME": str(data)}
        subprocess.run(["podman", "tag", IMAGE, "localhost/apodex-jail"], env=env, check=True)
        options = ("--model", model.name, "--split", "50M", "--image")
        subprocess.run([ROOT / "scripts/kit.sh", *options, data / "a kit"], env=env, check=True)
    return data / "a kit"


@pytest.fixture
def carrier(user, single, monkeypatch):  # noqa: F811
    """Runs the single file."""
    monkeypatch.setattr(command, "APODEX", str(single))
    user.env["PATH"] = "/usr/bin:/bin"
    yield user
    shutil.rmtree(user.root / "data", ignore_errors=True)


@pytest.fixture
def target(user, monkeypatch):  # noqa: F811
    """Has the system's programs, less git, bubblewrap, containers, Python and the compilers."""
    programs = user.root / "programs"
    programs.mkdir()
    for program in Path("/usr/bin").iterdir():
        if not program.name.startswith(("git", "bwrap", "podman", "docker", "python", "gcc", "g++", "c++")):
            (programs / program.name).symlink_to(program)
    user.env |= {
        "PATH": str(programs),
        "HOME": str(user.root / "home"),
        "XDG_BIN_HOME": str(user.root / "bin"),
    }
    monkeypatch.setattr(command, "APODEX", str(user.root / "bin/apodex"))
    yield user
    shutil.rmtree(user.root / "data", ignore_errors=True)
