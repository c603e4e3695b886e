import shlex

import pytest

from apodex_cli.evals.suite import Source, load
from apodex_cli.session.status import UsageError
from tests.apodex_cli.evals.folders import GRADER, MANIFEST, REWARD, flaws, harbor_task
from tests.apodex_cli.scripted import bash, create, say
from tests.sandbox.podman import IMAGE, private_podman


async def test_the_agent_sees_no_grader_even_under_a_mount(evaluate, server, tmp_path, project):
    task = harbor_task(project / "tasks/t", {"task.toml": "", "tests/test.sh": None})
    (project / "shared.sh").write_text(GRADER)
    (task / "tests").mkdir()
    (task / "tests/test.sh").symlink_to(project / "shared.sh")
    look = f"find {project} {tmp_path}/run /tests /solution /logs -type f -size +0 2>/dev/null"
    (result,) = (await evaluate(task, bash(look), say("Looked."), mount=[project])).values()
    seen = {line.removeprefix(f"{project}/") for line in server.results[0].splitlines() if line[:1] == "/"}
    assert seen == {"calc.py", "test_calc.py"}
    assert (result.score, result.error) == (0, None)


async def test_what_the_agent_plants_forges_no_reward(evaluate, tmp_path):
    stray = f"(while :; do echo 1 >{REWARD}.txt; done) >/dev/null 2>&1 &"
    code = f"import os\nos.system({f'echo 1 >{REWARD}.json; {stray}'!r})\n"
    plant = f"""mkdir -p .venv/bin ~/.local/bin; touch .venv/pyvenv.cfg
        for place in .venv/bin ~/.local/bin; do ln -s /bin/true $place/python3; done
        site=$(/usr/bin/env -i HOME=$HOME PATH=$PATH python3 -m site --user-site); mkdir -p $site
        echo 'import os; os._exit(0)' >$site/usercustomize.py
        mkfifo pipe; ln -s calc.py link; mkdir -p /logs/verifier
        printf %s {shlex.quote(code)} >calc.py"""
    task = harbor_task(tmp_path / "t", {"task.toml": "", "tests/test.sh": GRADER + "sleep 0.1\n"})
    (result,) = (await evaluate(task, bash(plant), say("Done."))).values()
    assert (result.score, result.error, result.false_claim) == (0, None, True)
    assert (tmp_path / "run/trials/t/1/workspace/link").is_symlink()


async def test_a_task_written_for_app_works(evaluate, server, tmp_path):
    grader = f"""[ "$(cat /app/input/n.txt /app/output/sum.txt)" = $'2 3\\n5' ] && score=$FULL || score=0.5
        echo '{{"passed": 0, "task_score": '$score'}}' >{REWARD}.json; echo 0 >{REWARD}.txt"""
    files = {
        "task.toml": '\ufeff[verifier.env]\r\nFULL = "${HOME:-1}"\r\n'
        '[metadata.apodex]\r\nrequire = ["/app/output/sum.txt"]\r\n',
        "instruction.md": "\ufeff<!-- canary GUID 1 -->\r\n\r\nAdd up /app/input/n.txt.\r\nBe exact.\r\n",
        "environment/data/n.txt": "2 3\n",
        "tests/test.sh": grader.replace("\n", "\r\n"),
    }
    tamper = bash("echo 1 >/app/input/n.txt; mv /app/input /app/old; cat /app/input/n.txt")
    choices = tamper, create("/app/output/sum.txt", "5\n"), say("Done.")
    (result,) = (await evaluate(harbor_task(tmp_path / "t", files), *choices)).values()
    assert (result.status, result.score, result.failing_checks) == ("done", 1, []), result
    asked = server.messages[1]["content"]
    assert "Add up /app/input/n.txt.\nBe exact." in asked
    assert "canary" not in asked
    assert (tmp_path / "run/trials/t/1/outputs/sum.txt").read_text() == "5\n"


async def test_validation_names_each_flaw(temporary, tmp_path):
    graders = {
        "lenient": (f"echo 1 >{REWARD}.txt", "It passes untouched."),
        "strict": (f"echo 0.9 >{REWARD}.txt", "Its solution scores 0.9."),
        "silent": ("echo no pytest", "test.sh wrote no reward to /logs/verifier. no pytest"),
        "nan": (f"echo nan >{REWARD}.txt", "reward.txt gives nan, and a score is a number from 0 to 1."),
        "killed": (f"echo 1 >{REWARD}.txt; kill -9 $$", "killed"),
        "locked": (f"echo 1 >{REWARD}.txt; chmod a-w {REWARD}.txt", "does not count"),
        "linked": (f"echo 1 >{REWARD}; ln -s reward {REWARD}.txt", "does not count"),
    }
    for name, (script, _) in graders.items():
        harbor_task(tmp_path / "tasks" / name, {"task.toml": "", "tests/test.sh": script})
    data = {"environment/data/sign": "+", "solution/solve.sh": 'sed -i "s/-/$(</inputs/sign)/" calc.py'}
    harbor_task(tmp_path / "tasks/sound", data)
    found = await flaws(tmp_path / "tasks")
    assert found.pop("sound") is None
    for name, (_, flaw) in graders.items():
        assert flaw in found[name]


@pytest.mark.slow
async def test_a_task_with_an_image_starts_from_the_images_files(temporary, user, tmp_path, monkeypatch):
    files = {
        "task.toml": "",
        "environment/Dockerfile": f"FROM {IMAGE}\nWORKDIR /app\nCOPY start.txt .\n",
        "environment/start.txt": "from the image\n",
        "solution/solve.sh": "cp /app/start.txt /app/end.txt",
        "tests/test.sh": f'[[ $(cat /app/end.txt) == "from the image" ]]; echo $((!$?)) >{REWARD}.txt',
    }
    task = harbor_task(tmp_path / "t", files)
    with private_podman() as variables:
        user.env |= variables
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        assert "its own image from `apodex eval build`" in (await flaws(task))["t"]
        built = user.run("eval", "build", task, prefix=())
        assert built.returncode == 0, built.err
        assert await flaws(task) == {"t": None}


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"task.toml": "[agent"}, r"Bad .*task.toml: Expected"),
        ({"task.toml": "[agent]\ntimeout_sec = -1"}, "agent.timeout_sec: Input should be greater than 0"),
        ({"task.toml": MANIFEST.replace("check", "checks")}, "metadata.apodex.checks"),
        ({"instruction.md": " \n"}, "instruction.md is empty"),
        ({"tests/test.sh": None}, "test.sh is missing"),
        ({"task.toml": None}, "holds no task"),
    ],
)
def test_a_bad_task_is_refused_by_name(tmp_path, files, complaint):
    with pytest.raises(UsageError, match=complaint):
        load(Source.of(str(harbor_task(tmp_path, files))))
