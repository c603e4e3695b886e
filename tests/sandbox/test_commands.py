import asyncio
import os
import uuid

import psutil
import pytest

from sandbox.errors import JailError
from sandbox.jail import KEPT_BYTES, CommandResult
from sandbox.plan import Limits
from tests.sandbox.steps import fails, output, owner_of


def stubborn_writer(name):
    """Leaves the session and ignores every signal that it can."""
    loop = 'trap "" TERM HUP INT; while :; do echo x >>log; done'
    return f"setsid bash -c '{loop}' {name} >/dev/null 2>&1 & until [ -s log ]; do :; done"


def running(name):
    return [p for p in psutil.process_iter(["cmdline"]) if name in (p.info["cmdline"] or ())]


async def test_output_is_merged_in_order_with_the_exit_code(jail, workspace):
    result = await jail.run("pwd; echo two >&2; echo three >/dev/stdout; exit 7", timeout=30)
    assert result == CommandResult(7, f"{workspace}\ntwo\nthree\n", False, 0)


async def test_there_is_no_input_no_terminal_and_no_stray_descriptor(jail):
    assert await output(jail, "cat; read line; echo $?") == "1"
    await fails(jail, "test -t 0 || test -t 1 || echo hello >/dev/tty")
    assert (await output(jail, "ls /proc/$$/fd; true")).split() == ["0", "1", "2"]


async def test_an_editor_or_pager_cannot_hang(jail):
    git = "git -c user.name=test -c user.email=test@example.com"
    await output(
        jail, f"cd /tmp && git init -q && {git} commit -q --allow-empty -m first && git --paginate log"
    )
    assert "editor" in await fails(jail, f"cd /tmp && {git} commit --allow-empty")


async def test_a_command_may_be_longer_than_an_argument(jail):
    assert await output(jail, f"wc -c <<'END'\n{'é' * 100_000}\nEND") == "200001"


async def test_a_command_with_a_nul_is_not_run_in_part(jail, workspace):
    assert "NUL" in await fails(jail, "touch made\0.txt")
    assert not (workspace / "made").exists()


async def test_a_flood_keeps_its_head_and_tail(jail):
    result = await jail.run("echo first; head -c 20000000 /dev/zero; echo last", timeout=60)
    assert result.omitted_bytes == 20_000_011 - 2 * KEPT_BYTES
    assert result.output.startswith("first\n") and result.output.endswith("last\n")
    assert f"{result.omitted_bytes} bytes omitted" in result.output
    assert len(result.output) < 2 * KEPT_BYTES + 100


async def test_an_endless_flood_still_times_out(open_jail):
    jail = await open_jail(limits=Limits(output=2**40))
    assert (await jail.run("yes", timeout=0.2)).timed_out


async def test_output_streams_in_whole_characters_while_the_command_runs(jail, workspace):
    pieces = []

    def on_output(text):
        pieces.append(text)
        (workspace / "seen").touch()

    command = r"printf 'a\303'; until [ -e seen ]; do :; done; printf '\251\377\303'"
    result = await jail.run(command, timeout=30, on_output=on_output)
    assert "".join(pieces) == result.output == "aé��"


async def test_background_processes_end_with_the_command(jail):
    name = uuid.uuid4().hex
    await output(jail, stubborn_writer(name))
    assert not running(name)


async def test_a_timeout_ends_everything_and_keeps_the_output(jail):
    name = uuid.uuid4().hex
    result = await jail.run(f"{stubborn_writer(name)}; echo started; sleep 600", timeout=1)
    assert result == CommandResult(124, "started\n", True, 0)
    assert not running(name)


async def test_cancelling_twice_still_ends_everything(jail):
    name, started = uuid.uuid4().hex, asyncio.Event()
    command = f"{stubborn_writer(name)}; echo started; sleep 600"
    task = asyncio.create_task(jail.run(command, timeout=600, on_output=lambda _: started.set()))
    await started.wait()
    assert running(name)
    task.cancel()
    await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not running(name)


async def test_cancelling_during_the_start_leaves_no_process_or_descriptor(jail, backend):
    me = psutil.Process()
    before = (me.children(recursive=True), me.num_fds())
    for step in range(25) if backend == "bwrap" else range(0, 400, 80):
        task = asyncio.create_task(jail.run("sleep 600", timeout=600))
        await asyncio.sleep(step / 1000)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
    assert (me.children(recursive=True), me.num_fds()) == before


async def test_a_failing_listener_ends_the_command_and_is_reported(jail):
    def on_output(_):
        raise BrokenPipeError

    name = uuid.uuid4().hex
    with pytest.raises(BrokenPipeError):
        await jail.run(f"{stubborn_writer(name)}; echo started; sleep 600", timeout=600, on_output=on_output)
    assert not running(name)


def test_the_jail_dies_with_its_owner(host, workspace):
    name = uuid.uuid4().hex
    command = f"{stubborn_writer(name)}; echo started; sleep 600"
    with owner_of(workspace, host / "scratch", "auto", command) as owner:
        assert owner.stdout.readline() == b"started\n"
        assert running(name)
        owner.kill()
    psutil.wait_procs(running(name), timeout=10)
    assert not running(name)


async def test_a_command_that_sounds_like_a_failed_jail_is_only_a_command(jail):
    result = await jail.run("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", timeout=30)
    assert result.exit_code == 1
    assert (await jail.run("kill -KILL $$", timeout=30)).exit_code == 137


async def test_a_jail_that_cannot_start_is_not_an_exit_code(jail, host):
    os.remove(host / "state/scratch/etc/passwd")
    with pytest.raises(JailError, match="did not start"):
        await jail.run("true", timeout=30)


async def test_tmp_and_home_last_for_the_session(jail):
    await output(jail, "echo one >/tmp/a; echo two >~/b")
    assert await output(jail, "cat /tmp/a ~/b") == "one\ntwo"


async def test_calls_run_side_by_side(jail):
    waiting = output(jail, "touch a; until [ -e b ]; do :; done; echo one")
    answering = output(jail, "until [ -e a ]; do :; done; touch b; echo two")
    assert await asyncio.gather(waiting, answering) == ["one", "two"]


async def test_commands_are_the_first_to_go_when_memory_runs_out(jail):
    assert await output(jail, "cat /proc/self/oom_score_adj") == "1000"
