"""A command's writes land when it ends, so what the user does meanwhile stays theirs."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from sandbox import landing
from tests.apodex_cli.scripted import bash, say
from tests.checkpoints.project import CACHE_TAG, git
from tests.sandbox.overlays import needs_overlays

PAUSE = "touch /tmp/paused; until [ -e /tmp/saved ]; do sleep 0.01; done"
RENAME = """perl -e 'rename "old", "new" or die $!'"""


def run_while(user, command, save):
    def at_the_pause():
        user.wait_for(user.jail_tmp() / "paused")
        try:
            save()
        finally:
            (user.jail_tmp() / "saved").touch()

    with ThreadPoolExecutor() as pool:
        saving = pool.submit(at_the_pause)
        user.task(bash(command), say("Done."))
        saving.result()


@pytest.fixture
def old(project):
    (project / "old/deep").mkdir(parents=True)
    (project / "old/deep/file").write_text("data\n")
    return project / "old"


@needs_overlays
def test_a_save_is_neither_committed_nor_reverted(user, project):
    git(project, "config", "user.name", "test")
    git(project, "config", "user.email", "test@example.com")
    run_while(user, f"echo x > calc.py; touch made; {PAUSE}", lambda: (project / "thesis").write_text("mine"))
    assert user.run("commit", "-m", "x").returncode == 0
    assert git(project, "ls-files").split() == [b"calc.py", b"made", b"test_calc.py"]
    assert user.run("revert", "-y").returncode == 0
    assert (project / "thesis").read_text() == "mine"
    assert "a - b" in (project / "calc.py").read_text()


@pytest.mark.parametrize(
    "command",
    [
        f"echo x > old/deep/file; {PAUSE}",
        f"rm -r old; {PAUSE}",
        pytest.param(f"{PAUSE}; rm -r old; ln -s /tmp old", marks=pytest.mark.slow),
        pytest.param(f"rm -r old; mkdir -p old/deep; {PAUSE}", marks=pytest.mark.slow),
    ],
)
@needs_overlays
def test_a_save_wins_over_the_commands_change_and_the_model_is_told(user, server, old, command):
    run_while(user, f"{command}; touch made", lambda: (old / "deep/file").write_text("mine"))
    assert (old.parent / "made").exists()
    assert "changed old/deep/file while the command ran" in server.results[0]
    assert user.run("revert", "-y").returncode == 0
    assert (old / "deep/file").read_text() == "mine"


def test_every_way_of_writing_lands_and_is_reverted(user, project, old):
    before = user.files()
    command = """set -e; mv old new; echo more >> new/deep/file; ln -s new way; echo x > way/through
        ln calc.py twin; chmod 600 test_calc.py; mkdir -p shut/in; touch -d 2001-01-01 shut/in/a shut
        chmod 0 shut/in/a; chmod 555 shut/in; chmod 400 shut/in/a; mkfifo /outputs/pipe; rm /outputs/pipe"""
    result = user.task(bash(command), say("Done."))
    assert result["exit_code"] == 0
    assert (project / "way/deep/file").read_text() == "data\nmore\n"
    assert not old.exists()
    assert (project / "twin").samefile(project / "calc.py")
    assert [(project / name).stat().st_mode & 0o777 for name in ("test_calc.py", "shut/in")] == [0o600, 0o555]
    assert (project / "shut").stat().st_mtime < 1e9 and (project / "shut/in/a").stat().st_mtime < 1e9
    assert not [name for path in project.rglob("*") for name in os.listxattr(path)]
    assert user.run("revert", "-y").returncode == 0
    assert user.files() == before


def test_a_command_that_renames_a_folder_takes_effect_once(user, server, project, old):
    before = user.files()
    user.task(bash(f"echo once >> log; {RENAME}; echo ended"), say("Done."))
    assert server.results == ["ended"]
    assert [(project / name).read_text() for name in ("log", "new/deep/file")] == ["once\n", "data\n"]
    assert "while a command ran" in user.run("revert", "-y").out
    assert user.files() == before


@needs_overlays
def test_a_command_that_has_the_network_is_never_repeated_unasked(user, server, project, old):
    user.task(bash(f"echo x >> /tmp/runs; {RENAME}"), bash(RENAME), say("Done."), flags=("-y", "--allow-net"))
    assert "run it again" in server.results[0]
    assert (user.jail_tmp() / "runs").read_text() == "x\n"
    assert (project / "new/deep/file").exists()


def test_a_database_that_the_user_has_open_gets_both_writes(user, project):
    with closing(sqlite3.connect(project / "app.db", isolation_level=None)) as users:
        users.executescript("pragma journal_mode = wal; create table t (who); insert into t values ('first')")
        insert = (
            "import sqlite3; c = sqlite3.connect('app.db'); c.execute('insert into t values (1)'); c.commit()"
        )
        user.server.will(bash(f'python3 -c "{insert}"'), say("Done."))
        assert user.run("-py", "--endpoint", user.server.url, "go", prefix=()).returncode == 0
        users.execute("insert into t values ('last')")
    with closing(sqlite3.connect(project / "app.db")) as later:
        assert later.execute("select who from t").fetchall() == [("first",), (1,), ("last",)]


@needs_overlays
def test_a_venv_that_the_user_makes_during_a_task_is_not_written(user, server, project):
    def make():
        (project / "env").mkdir()
        (project / "env/pyvenv.cfg").write_text("mine")

    second = bash("echo x > env/pyvenv.cfg; touch made")
    second.before = make
    user.task(bash("touch first"), second, say("Done."))
    assert (project / "env/pyvenv.cfg").read_text() == "mine"
    assert (project / "made").exists()
    assert "env is read-only" in server.results[1]


def test_an_edit_that_the_user_makes_during_a_task_comes_back(user, project):
    second = bash("echo agent > calc.py")
    second.before = lambda: (project / "calc.py").write_text("mine")
    user.task(bash("touch first"), second, say("Done."))
    user.run("revert", "-y")
    assert (project / "calc.py").read_text() == "mine"


@pytest.mark.slow
@needs_overlays
def test_a_command_that_is_killed_changes_nothing(user, server):
    before = user.files()
    server.will(bash(f"echo x > calc.py; {PAUSE}"))
    with user.start("-py", "--endpoint", server.url, "go") as process:
        user.wait_for(user.jail_tmp() / "paused")
        process.kill()
    user.task(say("Back."), flags=("-c",))
    assert "before this call changed any file" in server.results[0]
    assert user.files() == before


def test_a_command_that_runs_out_of_time_keeps_its_writes(user, project):
    user.task(bash("touch made; sleep 60"), say("Done."), flags=("-y", "--command-timeout", "0.3"))
    assert (project / "made").exists()


def test_what_could_run_outside_the_jail_lands_disarmed(user, server, project):
    before = user.files()
    user.task(bash("mkdir -p inner/.git/hooks; touch inner/.git/hooks/pre-commit"), say("Done."))
    assert os.listdir(project / "inner") == [".git.disarmed"]
    assert ".disarmed" in server.results[0]
    assert user.run("revert", "-y").returncode == 0
    assert user.files() == before


@pytest.mark.parametrize("overlays", [True, False])
def test_nothing_reaches_through_a_hard_link(user, project, tmp_path, overlays):
    overlays or user.lose_overlays()
    for name in ("calc.py", "test_calc.py"):
        os.link(project / name, tmp_path / name)
    before = user.files()
    user.task(bash("echo x > calc.py; chmod 600 test_calc.py"), say("Done."))
    assert (project / "calc.py").read_text() == "x\n"
    for file in (tmp_path / "calc.py", tmp_path / "test_calc.py"):
        assert (file.stat().st_mode, file.read_bytes()) == before[project / file.name]


@needs_overlays
def test_the_agents_own_large_file_and_venv_are_writable_and_reverted(user, project, monkeypatch):
    monkeypatch.setattr("checkpoints.scan.SIZE_LIMIT", 1000)
    before = user.files()
    made = "mkdir out env; seq 1000 > out/big; touch env/pyvenv.cfg"
    user.server.will(bash(made), bash("echo end >> out/big; touch env/package"), say("Done."))
    assert "Done. 2 files changed. Nothing" in user.run("-py", "--endpoint", user.server.url, "go").err
    after = user.files()
    assert project / "env/package" in after
    assert (project / "out/big").read_text().endswith("end\n")
    for arguments, files in [((), before), (("--undo",), after), ((), before), (("--undo",), after)]:
        done = user.run("revert", "-y", *arguments)
        assert (done.returncode, "Reverted. " in done.out) == (0, True), done.out + done.err
        assert user.files() == files
    (project / "env/mine").touch()
    user.task(bash("rm env/mine"), say("Done."), flags=("-yc",))
    user.run("revert", "-y", "--all")
    assert (project / "env/mine").exists()


@pytest.mark.parametrize("overlays", [True, False])
def test_a_change_in_a_cache_is_reported(user, server, project, overlays):
    overlays or user.lose_overlays()
    (project / "target").mkdir()
    (project / ".gitignore").write_text("target/\n")
    (project / "target/CACHEDIR.TAG").write_text(CACHE_TAG)
    for command, reported in (("touch other", False), ("echo x > target/baseline", True)):
        server.will(bash(command), say("Done."))
        said = user.run("-py", "--endpoint", server.url, "go").err
        assert ("no checkpoint: target." in said) == reported


@needs_overlays
def test_a_command_that_took_a_file_from_tmp_is_not_repeated(user, server, project, old):
    user.task(bash("echo kept > /tmp/result"), bash(f"mv /tmp/result . && {RENAME}"), say("Done."))
    assert (project / "result").read_text() == "kept\n"
    assert "run it again" in server.results[1]


@needs_overlays
def test_a_save_while_the_writes_land_stays_the_users(user, project, monkeypatch):
    check, seen = landing.Landing._is_as_expected, []

    def save_between_the_two(self, host):
        for name in ("calc.py", "test_calc.py") if seen else ():
            (project / name).write_text("mine")
        seen.append(host)
        return check(self, host)

    monkeypatch.setattr(landing.Landing, "_is_as_expected", save_between_the_two)
    user.task(bash("echo x | tee calc.py test_calc.py"), say("Done."))
    user.run("revert", "-y")
    assert [(project / name).read_text() for name in ("calc.py", "test_calc.py")] == ["mine", "mine"]


def test_what_the_user_does_to_folders_meanwhile_stays(user, project, old):
    def change():
        (old / "deep").rename(project / "moved")
        old.chmod(0o700)

    run_while(user, f"echo x >> old/deep/file; {PAUSE}", change)
    assert (os.listdir(old), old.stat().st_mode & 0o777) == ([], 0o700)


@needs_overlays
def test_a_task_that_changed_only_the_agents_venv_shields_the_one_before(user, project):
    user.task(bash("mkdir env; touch env/pyvenv.cfg"), say("Done."))
    for command in ("touch feature", "touch env/package"):
        user.task(bash(command), say("Done."), flags=("-yc",))
    assert "Nothing was changed" in user.run("revert", "-y").out
    assert (project / "feature").exists()
    user.run("revert", "-y")
    assert not (project / "feature").exists()


def test_a_venv_that_the_user_saves_into_is_no_longer_the_agents(user, server, project):
    user.task(bash("mkdir env; touch env/pyvenv.cfg"), say("Done."))
    with ThreadPoolExecutor() as pool:
        pool.submit(lambda: (user.wait_for(user.jail_tmp() / "paused"), (project / "env/mine").touch()))
        pool.submit(lambda: (user.wait_for(project / "env/mine"), (user.jail_tmp() / "saved").touch()))
        user.task(bash(f"touch env/package; {PAUSE}"), say("Done."), flags=("-yc",))
    user.run("revert", "-y", "--all")
    assert sorted(os.listdir(project / "env")) == ["mine", "pyvenv.cfg"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs another group")
def test_a_folder_of_another_group_keeps_giving_it(user, project, old):
    os.chown(old, -1, 4322)
    old.chmod(0o2775)
    user.task(bash("touch old/made 2>/dev/null"), say("Done."))
    assert (old / "made").stat().st_gid == 4322
