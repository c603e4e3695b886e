"""Two servers that others wrote, in the jail."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.apodex_cli.mcp.configuring import configure, use
from tests.apodex_cli.scripted import say
from tests.sandbox.podman import private_podman

pytestmark = pytest.mark.slow

PINNED = ("mcp-server-time==2026.10.19", "mcp-server-git==2026.10.19")
# For what they depend on, too: from 3.3, GitPython opens no repository with Debian 12's git.
LOCK = Path(__file__).parents[3] / "requirements" / "dev.txt"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    venv = tmp_path_factory.mktemp("servers")
    subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, venv], check=True)
    install = ["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", venv / "bin/python"]
    subprocess.run([*install, "--constraint", LOCK, *PINNED], check=True)
    return {
        name: {"command": str(venv / f"bin/mcp-server-{name}"), "timeout": 90} for name in ("time", "git")
    }


def test_their_tools_work_and_git_changes_only_outside_the_jail(user, server, project, programs):
    configure(user, **programs, free=programs["git"] | {"jail": False})
    (project / "calc.py").write_text("changed\n")
    user.task(
        use("time.convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo"),
        use("git.git_status", repo_path="/workspace"),
        use("git.git_create_branch", repo_path="/workspace", branch_name="jailed"),
        use("free.git_create_branch", repo_path=".", branch_name="free"),
        say("Done."),
    )
    assert "21:00" in server.results[0] and "calc.py" in server.results[1]
    branches = subprocess.check_output(["git", "branch"], cwd=project, text=True)
    assert "free" in branches and "jailed" not in branches


def test_one_runs_in_a_container(user, server, programs):
    configure(user, time=programs["time"])
    with private_podman() as variables:
        user.env |= variables
        now = [use("time.get_current_time", timezone=zone) for zone in ("Asia/Tokyo", "Asia/Kolkata")]
        user.task(*now, say("Done."), flags=("--yes", "--docker"))
    assert "+09:00" in server.results[0] and "+05:30" in server.results[1] and "anew" not in server.results[1]


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("time", "Use the tool time.get_current_time for the timezone Asia/Tokyo."),
        ("git", "Use the tool git.git_status with the repo_path /workspace."),
    ],
)
def test_real_weights_reach_them(user, small_gguf, programs, name, task):
    """The model is too small to be held to more than a call that its server answers."""
    configure(user, **{name: programs[name]})
    user.env["APODEX_CLI_SEED"] = "1"
    done = user.run("--json", "-y", "--model", small_gguf, "--max-turns", "2", "--max-tokens", "200", task)
    events = [json.loads(line) for line in done.out.splitlines()]
    calls = [each for each in events if each["type"] == "tool_call" and "arguments" in each["arguments"]]
    assert calls and calls[0]["arguments"]["tool"].startswith(f"{name}."), events
    (result,) = [
        each for each in events if each["type"] == "tool_result" and each["call_id"] == calls[0]["call_id"]
    ]
    assert not result["text"].startswith(("Error: The MCP server", "Bad arguments")), result
