"""Tasks as Harbor's own templates write them."""

import pytest

from apodex_cli.evals.suite import BUILTIN, Source, load
from tests.apodex_cli.evals.folders import REWARD, flaws, harbor_task
from tests.apodex_cli.scripted import bash, say
from tests.sandbox.podman import IMAGE, private_podman
from tests.sandbox.steps import put

SEPARATE = '[verifier]\nenvironment_mode = "separate"\n'
UNRESOLVED = "echo Temporary failure in name resolution; false"


def holds(condition):
    return f"{condition}; echo $((!$?)) >{REWARD}.txt"


async def test_a_separate_grader_gets_only_the_artifacts(evaluate, tmp_path):
    hosts = put(tmp_path / "host/file", "the user's")
    files = {
        "task.toml": f'artifacts = ["/app/calc.py", {{source = "/app/out"}}, "/app/link/file"]\n{SEPARATE}',
        "instruction.md": "Fix /app/calc.py.",
        "tests/test.sh": holds("grep -q + calc.py && [[ -f out/a && ! -e stray && ! -e link ]]"),
    }
    work = bash(f"sed -i s/-/+/ calc.py; mkdir out; touch out/a stray; ln -s {hosts.parent} link")
    (result,) = (await evaluate(harbor_task(tmp_path / "t", files), work, say("Done."))).values()
    assert (result.score, result.error) == (1, None)


async def test_what_cannot_be_graded_rightly_is_an_error(temporary, tmp_path):
    cases = {
        "outside": ({"task.toml": f'artifacts = ["/etc/x"]\n{SEPARATE}'}, "/etc/x lies outside"),
        "excluding": (
            {"task.toml": f'artifacts = [{{source="a", exclude=["b"]}}]\n{SEPARATE}'},
            "exclusions",
        ),
        "collecting": ({"task.toml": '[[verifier.collect]]\ncommand = "true"'}, "collect artifacts"),
        "published": ({"instruction.md": "Write /logs/artifacts/a."}, "needs /logs/artifacts"),
        "composed": ({"task.toml": SEPARATE, "tests/docker-compose.yaml": ""}, "several containers"),
        "offline": (
            {"tests/test.sh": holds(f"pip() {{ {UNRESOLVED}; }}; pip install pytest")},
            "needs the network",
        ),
        "bare": ({"tests/test.sh": holds('source "$HOME/env"; not-installed')}, "lacks a program"),
    }
    for name, (files, _) in cases.items():
        harbor_task(tmp_path / "tasks" / name, {"task.toml": ""} | files)
    found = await flaws(tmp_path / "tasks")
    for name, (_, flaw) in cases.items():
        assert flaw in found[name]


async def test_what_the_work_itself_lacks_is_a_failure_and_no_error(temporary, tmp_path):
    files = {
        "task.toml": "",
        "tests/test.sh": holds("source ./lib.sh\ngreet"),
        "environment/workspace/lib.sh": UNRESOLVED,
        "solution/solve.sh": "echo 'greet() { :; }' >lib.sh",
    }
    assert await flaws(harbor_task(tmp_path / "t", files)) == {"t": None}


def test_shipped_tasks_have_a_recipe_for_harbor_and_the_fingerprints_of_stored_runs():
    suite = load(Source.of(BUILTIN))
    for task in suite.tasks:
        assert task.scene.files[0].with_name("Dockerfile").is_file()
        assert task.scene.image is None
    # As version 0.1.0 wrote it in run.json.
    assert suite.select(["find-the-bug"])[0].fingerprint == "cbbc0db4115f2754"


@pytest.mark.slow
async def test_images_are_used_as_harbor_uses_them(temporary, user, tmp_path, monkeypatch):
    apart = {
        "task.toml": f'artifacts = ["/app/calc.py"]\n{SEPARATE}',
        "environment/Dockerfile": f"FROM {IMAGE}\nWORKDIR /app\n",
        "tests/Dockerfile": f"FROM {IMAGE}\nWORKDIR /grading\nCOPY . /tests/\nCOPY test.sh /only-here\n",
        "tests/test.sh": holds("[[ -f /only-here && $PWD == /grading ]] && grep -q + /app/calc.py"),
    }
    harbor_task(tmp_path / "built/apart", apart)
    harbor_task(tmp_path / "built/base", {"environment/Dockerfile": f"FROM {IMAGE}\nWORKDIR /testbed\n"})
    (base,) = load(Source.of(str(tmp_path / "built/base"))).tasks
    for name, image in {"ready": base.scene.image, "rootless": IMAGE}.items():
        files = {
            "task.toml": f'[environment]\ndocker_image = "{image}"',
            "environment/start.txt": "uploaded",
            "solution/solve.sh": "cp start.txt end.txt",
            "tests/test.sh": holds("grep -q uploaded /testbed/end.txt"),
        }
        harbor_task(tmp_path / "named" / name, files)
    with private_podman() as variables:
        user.env |= variables
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        built = user.run("eval", "build", tmp_path / "built", prefix=())
        assert built.returncode == 0, built.err
        assert await flaws(tmp_path / "built/apart") == {"apart": None}
        found = await flaws(tmp_path / "named")
    assert found["ready"] is None
    assert "its image has no WORKDIR" in found["rootless"]
