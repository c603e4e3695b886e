import os
import shutil
import tempfile
from pathlib import Path

import pytest

from sandbox.jail import Jail
from sandbox.plan import Access, Layout
from tests.sandbox.podman import IMAGE, private_podman

# These get a container as macOS has it, with an image's programs. The others get the host's, as Linux does.
IN_AN_IMAGE = ("test_commands", "test_confinement", "test_files", "test_repositories")


def pytest_collection_modifyitems(config, items):
    """A container is slow to start, so it gets the first case of each test, unless EVERY_CASE is set."""
    seen, repeats = set(), []
    for item in items:
        if hasattr(item, "callspec") and item.callspec.params.get("backend") == "docker":
            repeats += [item] if item.function in seen else []
            seen.add(item.function)
    if not os.environ.get("EVERY_CASE"):
        config.hook.pytest_deselected(items=repeats)
        items[:] = [item for item in items if item not in repeats]


class Unprobed(Jail):
    """Spares each test a container: its own first command shows whether the jail works."""

    @classmethod
    async def _probed(cls, planner, backend, kind):
        planner.plan(Access())
        return cls(planner, backend, kind)


@pytest.fixture(scope="session")
def hosts_parent():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder).resolve()


@pytest.fixture
def host(hosts_parent):
    """Outside /tmp, as a real project is. The jail has a /tmp of its own, and that case has its own tests."""
    # The same path for each test, so that they share a container's root.
    folder = hosts_parent / "host"
    folder.mkdir(mode=0o700)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def home(host, monkeypatch):
    """An empty home folder, and a PATH with nothing of the real one."""
    folder = host / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PATH", f"{Path(shutil.which('bwrap')).parent}:/usr/bin:/bin")
    return folder


@pytest.fixture
def workspace(host):
    folder = host / "project"
    folder.mkdir()
    return folder


@pytest.fixture(scope="session")
def podman_variables():
    with private_podman() as variables:
        yield variables


@pytest.fixture
def podman(podman_variables, monkeypatch):
    for name, value in podman_variables.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(params=["bwrap", pytest.param("docker", marks=pytest.mark.slow)])
def backend(request):
    """A test that is about one of them parametrises this itself."""
    return request.param


@pytest.fixture
def image(backend, request):
    return IMAGE if backend == "docker" and request.path.stem in IN_AN_IMAGE else None


@pytest.fixture
def open_jail(host, workspace, backend, image, request):
    """Every test of the contract gets its jail here, and so runs in both."""
    if backend != "bwrap":
        request.getfixturevalue("podman")

    async def open_(**changes):
        folders = {"workspace": workspace, "scratch": host / "state/scratch"} | changes
        if "outputs" not in folders:
            folders["outputs"] = folders["workspace"] / ".apodex/runs/1/outputs"
            folders["outputs"].mkdir(parents=True, exist_ok=True)
        return await (Jail if backend == "bwrap" else Unprobed).open(Layout(**folders), backend, image)

    return open_


@pytest.fixture
async def jail(open_jail):
    return await open_jail()
