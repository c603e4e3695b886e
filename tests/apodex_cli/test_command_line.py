import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pexpect
import pytest

from apodex_cli.session import index
from tests.apodex_cli.conftest import APODEX
from tests.apodex_cli.scripted import say

ENGINE = {"llama_cpp", "llguidance", "numpy", "gguf"}
SELDOM = {"huggingface_hub", "jsonschema", "prompt_toolkit", "safetensors"}


def imported(user, *arguments):
    environment = user.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(
        [APODEX, *arguments], cwd=user.project, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0
    lines = [line for line in done.stderr.splitlines() if line.startswith("import time:")]
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def test_help_imports_nothing_heavy(user):
    modules = imported(user, "--help")
    assert "typer" in modules
    assert not modules & (ENGINE | SELDOM | {"asyncio", "pydantic", "rich", "git", "jinja2", "httpx"})


def test_version_prints_the_packages_version_and_runs_no_task(user):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    done = user.run("-p", "go", "--version")
    assert (done.returncode, done.out) == (0, f"apodex {project['version']}\n")


def test_a_one_shot_run_imports_only_what_it_needs(user, server):
    server.will(say("Hi."))
    modules = imported(user, "-p", "--endpoint", server.url, "go")
    assert "httpx" in modules
    assert not modules & (ENGINE | SELDOM)


def test_a_scripts_run_does_not_displace_the_users_session(user, server, monkeypatch):
    server.will(say("Typed."), say("Scripted."))
    child = user.terminal("--endpoint", server.url, "by hand")
    child.expect("Done")
    assert user.run("-p", "--endpoint", server.url, "by script").out == "Scripted.\n"
    monkeypatch.setenv("XDG_STATE_HOME", user.env["XDG_STATE_HOME"])
    assert index.newest(user.project, interactive=True).title == "by hand"
    assert index.newest(user.project, interactive=False).title == "by script"


COMPLETE = {
    "bash": 'eval "$(apodex completion bash)"; read -ra COMP_WORDS <<< "$LINE"; [[ $LINE = *" " ]] && '
    "COMP_WORDS+=(''); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _apodex; printf '%s\\n' \"${COMPREPLY[@]}\"",
    "fish": 'apodex completion fish | source; complete -C "$LINE"',
}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("apodex mo", {"models"}),
        ("apodex --output", {"--outputs", "--output-schema"}),
        ("apodex fix --no-th", {"--no-thinking"}),
        ("apodex fix mo", set()),
        ("apodex --input mo", set()),
        ("apodex --mode r", {"react"}),
        ("apodex models ", {"list", "pull", "import", "rm"}),
        ("apodex models pull --n", {"--name"}),
        ("apodex revert --al", {"--all"}),
        ("apodex eval re", {"repair", "report", "resume"}),
        ("apodex eval resume run --f", {"--failures"}),
    ],
)
@pytest.mark.parametrize("shell", COMPLETE)
def test_a_shell_completes_flags_and_subcommands(user, shell, line, expected):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    environment = user.env | {"LINE": line, "PATH": f"{Path(APODEX).parent}:{os.environ['PATH']}"}
    output = subprocess.check_output(
        [shell, "-c", COMPLETE[shell]], cwd=user.project, env=environment, text=True
    )
    assert {each.partition("\t")[0] for each in output.splitlines() if each} == expected


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_zsh_completes_flags_subcommands_and_files(user):
    environment = user.env | {"PATH": f"{Path(APODEX).parent}:{os.environ['PATH']}"}
    with pexpect.spawn("zsh -f", cwd=user.project, env=environment, encoding="utf-8") as shell:
        shell.sendline('autoload compinit; compinit -uD; eval "$(apodex completion zsh)"; echo re""ady')
        shell.expect("ready")
        shell.send("apodex mode\tim\ttest_c\t--na\t\x01echo \n")
        shell.expect(r"\napodex models import test_calc.py --name\r")
