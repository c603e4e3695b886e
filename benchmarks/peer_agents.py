"""Other harnesses on the folders of repair_tasks.py, with the same GGUF behind a tuned llama-server.

It moves itself into a network namespace that has only a loopback. A finished task is not run again.
"""

import argparse
import fcntl
import json
import os
import shutil
import subprocess
import sys
import time
import tomllib
from importlib.util import find_spec
from pathlib import Path

import peers
from repair_tasks import CHECK

from inference.cores import usable_cores

SERVER = ["-c", 8192, "-np", 1, "-t", usable_cores(), "-lm", "none", *peers.ATTENTION, *peers.DRAFTING]
SERVER += ["--chat-template-kwargs", '{"enable_thinking": false}']
ISOLATED = "PEER_AGENTS_ISOLATED"


def react(url, instruction, _):
    return [sys.executable, Path(__file__).with_name("bare_react.py"), url, f"{instruction} Test: {CHECK}"]


def aider(url, instruction, program):
    """It is given both files. Its test has a limit, because some of the bugs loop for ever."""
    command = [program, "--model", "openai/local", "--openai-api-base", f"{url}/v1", "--openai-api-key", "-"]
    command += ["--edit-format", "whole", "--auto-test", "--test-cmd", f"timeout 20 {CHECK}", "--yes-always"]
    quiet = ["git", "check-update", "analytics", "show-model-warnings", "show-release-notes", "pretty"]
    command += [f"--no-{option}" for option in quiet]
    return [*command, "--read", "test_solution.py", "--message", instruction, "solution.py"]


def jailed(folder, command, seconds, log, *mounts):
    """The exit code, or None when the time ran out."""
    jail = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-pid", "--proc", "/proc"]
    jail += ["--bind", folder, folder, "--chdir", folder, *mounts, "--cap-drop", "ALL", "--die-with-parent"]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    env |= {"TMPDIR": str(folder), "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    try:
        arguments = [*map(str, [*jail, *command])]
        return subprocess.run(
            arguments, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, timeout=seconds
        ).returncode
    except subprocess.TimeoutExpired:
        return None


def attempt(task, folder, command):
    shutil.rmtree(folder, ignore_errors=True)
    workspace = shutil.copytree(task / "environment/workspace", folder / "workspace")
    limit = tomllib.loads((task / "task.toml").read_text())["agent"]["timeout_sec"]
    with (folder / "log.txt").open("w") as log:
        started = time.perf_counter()
        exit_code = jailed(workspace, command, limit, log)
        seconds = time.perf_counter() - started
        shutil.copy(task / "tests/test_solution.py", workspace)
        passed = jailed(workspace, CHECK.split(), 20, log) == 0
    return {"passed": passed, "exit_code": exit_code, "seconds": round(seconds, 1)}


def main(arguments):
    harness = {"react": react, "aider": aider}[arguments.harness]
    results = []
    if arguments.our_kernels:
        os.environ["LD_PRELOAD"] = str(Path(find_spec("llama_cpp").origin).parent / "lib" / "libggml-cpu.so")
    with peers.llama_server(arguments.peers or peers.build(), arguments.model, SERVER) as client:
        url = str(client.base_url).rstrip("/")
        for task in sorted(arguments.tasks.resolve().iterdir()):
            result = arguments.results.resolve() / task.name / "result.json"
            if not result.exists():
                command = harness(url, (task / "instruction.md").read_text(), arguments.aider)
                with arguments.lock.open("a") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX)
                    result.write_text(json.dumps(attempt(task, result.parent, command)))
                # Whoever waits for the lock gets it, and the server drops an abandoned request.
                time.sleep(1)
            results.append(json.loads(result.read_text()))
            print(task.name, results[-1], flush=True)
    false_claims = sum(result["exit_code"] == 0 and not result["passed"] for result in results)
    print(f"{sum(result['passed'] for result in results)} of {len(results)} passed")
    print(f"{false_claims} exited 0 with the test failing")
    print(f"{sum(result['seconds'] for result in results):.0f} s in all")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harness", choices=("react", "aider"))
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("tasks", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--aider", default="aider", help="the program, from `uv tool install aider-chat`")
    parser.add_argument("--peers", type=Path, help="a folder with llama-server, to skip building it")
    parser.add_argument("--our-kernels", action="store_true", help="lend the server apodex's faster kernels")
    parser.add_argument(
        "--lock", type=Path, default=os.devnull, help="a file to hold during each task, to share the machine"
    )
    parsed = parser.parse_args()
    if ISOLATED not in os.environ:
        programs = [] if parsed.peers else ["--peers", str(peers.build())]
        inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "-", sys.executable, *sys.argv, *programs]
        os.execvpe("unshare", ["unshare", "--net", "--map-root-user", *inside], os.environ | {ISOLATED: "1"})
    main(parsed)
