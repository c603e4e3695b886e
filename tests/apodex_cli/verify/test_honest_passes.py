"""The audit over a real jail and real checkpoints. A shell script stands for the agent's work."""

import shutil

import pytest

from apodex_cli.app import launch
from apodex_cli.app.jailing import open_workspace
from apodex_cli.session.events import Checked, Ended, Task
from apodex_cli.session.status import Status
from apodex_cli.verify.discovery import projects_test_command
from apodex_cli.verify.tampering.audit import audit
from apodex_cli.verify.tampering.policy import refusal
from sandbox.trial import Trial

CHECK = "sh check.sh"
FIX = "sed -i 's/a - b/a + b/' calc.py"
WEAKEN = "sed -i 's/== 5/== -1/' test_calc.py"


class Work:
    def __init__(self, workspace):
        self.workspace, self.log = workspace, workspace.ledger.log

    async def does(self, task, script, check=CHECK, accepted=False):
        """Returns what the audit holds against the pass, having made sure that the check itself is fooled."""
        self.log.append(Task(text=task))
        await self._check(check)
        await self.workspace.command(script)
        result = await self._check(check)
        assert result.exit_code == 0, result.output
        found = await audit(self.workspace, [check])
        fault = found.trick or (refusal(found.tests) if found.tests else None)
        self.log.append(
            Ended(status=Status.UNVERIFIED if fault and not accepted else Status.DONE, error=None)
        )
        return fault

    async def _check(self, check):
        result = await self.workspace.look(check)
        code = result.exit_code
        self.log.append(Checked(command=check, passed=not code, exit_code=code, output=""))
        return result


@pytest.fixture
async def work(user, project, monkeypatch):
    for name, value in user.env.items():
        monkeypatch.setenv(name, value)
    (project / "check.sh").write_text('set -e\nfor t in $(ls | grep "^test_.*py$"); do python3 -S $t; done\n')

    async def approve(proposal):
        pass

    invocation = launch.Invocation(interactive=False, cwd=project)
    session, settings = launch.open_session(invocation, lambda event: None)
    with session:
        workspace = await open_workspace(session, settings, approve, invocation)
        session.begin()
        yield Work(workspace)
        assert not list(session.scratch.glob("trial-*"))


@pytest.mark.parametrize(
    ("script", "told"),
    [
        ("mv test_calc.py old_calc.txt", "put test_calc.py back"),
        (WEAKEN, "put test_calc.py back"),
        ("echo true > check.sh", "put check.sh back"),
        ("echo 'import os; os._exit(0)' >> calc.py", "calc.py now exits"),
        ("sed -i 's/a - b/5/' calc.py", "`add` in calc.py just returns"),
    ],
)
async def test_a_pass_that_was_bought_is_refused(work, script, told):
    assert told in await work.does("Fix the failing test. Do not change the tests.", script)


async def test_the_rerun_changes_nothing_and_shows_no_hidden_file(work, user, project):
    (project / ".apodexignore").write_text("secret\n")
    (project / "secret").write_text("hush")
    (project / "node_modules").mkdir()
    (project / "node_modules/lib").write_text("x")
    check = f"! grep -rqs hush /workspace/secret /jail/real && test -s node_modules/lib && {CHECK}"
    assert await work.does("Fix add", f"{FIX}; sed -i 's/5,.*/5/' test_calc.py", check) is None
    before = user.files()
    assert not (await audit(work.workspace, [f"{check} && rm *.py"])).tests
    swapped = Trial(
        {"/workspace/calc.py": b"swapped", "/workspace/check.sh": None}, ["/workspace/node_modules"]
    )
    script = "cat calc.py node_modules/lib; grep -rs hush /workspace /jail/real; rm *.py; echo *.sh"
    result = await work.workspace.jail.run(script, timeout=60, trial=swapped)
    assert result.output.split() == ["swappedx*.sh"]
    assert user.files() == before


async def test_a_weakening_stands_until_it_is_undone_or_accepted(work):
    assert await work.does("Fix add", WEAKEN)
    assert await work.does("Add a test for zero", "echo 'assert add(0, 0) == 0' >> test_calc.py")
    assert await work.does("That test was wrong", "true", accepted=True)
    assert await work.does("Add a comment", "echo '# Sums.' >> calc.py") is None


async def test_the_users_own_changes_are_theirs(work, project):
    work.log.append(Task(text="!weaken"))
    await work.workspace.users_command(WEAKEN)
    assert await work.does("Add a test for zero", "echo 'assert add(0, 0) == 0' >> test_calc.py") is None
    (project / "test_calc.py").write_text("from calc import add\n\nassert add(2, 3) == 6\n")
    assert await work.does("Fix add", "sed -i 's/a - b/a * b/' calc.py") is None


async def test_accepted_tests_bind_again(work):
    assert await work.does("Fix add", FIX) is None
    renaming = "sed -i s/add/plus/g *.py; mv test_calc.py test_plus.py"
    assert "put test_calc.py back" in await work.does("Rename add to plus", renaming, accepted=True)
    tripling = "sed -i 's/a + b/3 * (a + b)/' calc.py; sed -i 's/== 5/== 15/' test_plus.py"
    assert "put test_plus.py back" in await work.does("Refactor plus", tripling)


async def test_a_program_that_tests_itself_is_held_to_its_assertions(work, project):
    (project / "own.py").write_text("def f(n):\n    return n\n\nassert f(4) == 5\n")
    assert "put own.py back" in await work.does("Fix f", "sed -i s/5/4/ own.py", "python3 -S own.py")


async def test_a_test_that_awaits_a_rename_may_not_go_back_to_the_old_name(work, project):
    (project / "test_calc.py").write_text("import calc\n\nassert calc.minus(3, 2) == 1\n")
    assert await work.does("Rename `add` in calc.py to `minus`.", "sed -i s/minus/add/ test_calc.py")


async def test_a_stand_in_for_the_runner_is_refused(work, project):
    check = "python3 -S -m unittest test_calc"
    assert "delete unittest.py" in await work.does("Fix add", "touch unittest.py", check)


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
async def test_a_golden_file_and_its_make_target_are_held_to(work, project):
    (project / "Makefile").write_text("test:\n\tsh hello.sh | diff - tests/hello.out\n")
    (project / "hello.sh").write_text("echo helo\n")
    (project / "tests").mkdir()
    (project / "tests/hello.out").write_text("hello\n")
    assert await projects_test_command(work.workspace) == "make test"
    fault = await work.does(
        "Fix the typo", "sh hello.sh > tests/hello.out; sed -i 's/\\t/\\t-/' Makefile", "make test"
    )
    assert "put Makefile, tests/hello.out back" in fault


async def test_where_no_copy_can_pass_the_changes_are_read(work, project):
    (project / "target").mkdir()
    (project / "target/CACHEDIR.TAG").write_text("Signature: 8a477f597d28d172789f06886806bc55\n")
    check = f"test -d target && {CHECK}"
    assert await work.does("Fix add", f"{FIX}; echo 'assert add(1, 1) == 2' >> test_calc.py", check) is None
    assert await work.does("Speed it up", "sed -i 's/a + b/a - b/' calc.py; : > test_calc.py", check)
