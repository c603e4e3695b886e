"""Each archive in stored/ is a project and its state as a release wrote them. Never rewrite one."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.apodex_cli.scripted import say


@pytest.fixture
def stored(user, project):
    shutil.rmtree(project)
    archive = Path(__file__).with_name("stored") / "format-1.tar.gz"
    (user.root / "unpacked").mkdir()
    subprocess.run(["tar", "-xpzf", archive, "--no-same-owner", "-C", user.root / "unpacked"], check=True)
    (user.root / "unpacked/project").rename(project)
    state = user.root / "state/apodex-cli/workspaces" / hashlib.sha256(bytes(project)).hexdigest()[:16]
    shutil.copytree(user.root / "unpacked/state", state)
    (log,) = state.glob("sessions/*.jsonl")
    log.write_text(log.read_text().replace('"/project', f'"{project}'))
    return log


def test_a_format_1_session_resumes_whole(user, server, stored):
    assert "Fix add" in user.run("sessions").out
    assert user.task(say("Back."), flags=("-c",))["verified"]
    said = [message["content"] for message in server.messages if message["role"] == "assistant"]
    assert list(filter(None, said)) == ["Fixed add.", "Tidied."]
    assert "a * b" not in str(server.messages)


def test_format_1_checkpoints_revert_whole(user, project, stored):
    user.run("revert", "-y", "--undo")
    assert (project / "mistake.txt").read_text() == "x"
    assert user.run("revert", "-y", "--all").returncode == 0
    assert sorted(path.name for path in project.iterdir()) == [
        "calc.py",
        "empty",
        "key",
        "link",
        "test_calc.py",
    ]
    assert ((project / "key").read_bytes(), (project / "key").stat().st_mode & 0o777) == (
        b"\0\xffsecret",
        0o600,
    )
    assert (project / "link").read_text() == "def add(a, b):\n    return a - b\n"


def test_a_session_from_a_newer_release_is_refused_and_left_alone(user, stored):
    stored.write_text(stored.read_text().replace('"version": 1', '"version": 99'))
    before = stored.read_bytes()
    assert "newer apodex" in user.run("-p", "--resume", stored.stem, "go").err
    assert stored.read_bytes() == before
