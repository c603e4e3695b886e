import asyncio
import json

import pytest

from apodex_cli.app import reservations
from apodex_cli.app.model import plan_model
from apodex_cli.app.reservations import Share
from apodex_cli.app.settings import Settings
from quant.footprint import read_footprint
from quant.memory import Memory
from quant.plan import DoesNotFit, MemoryRequest, plan_memory
from quant.store import ModelStore
from quant.units import GB
from tests.apodex_cli.streams import lines_of, result_of

pytestmark = pytest.mark.slow

WINDOW = 2048
BRIEF = ("--json", "--max-turns", "1", "--max-tokens", "2")


@pytest.fixture
def plan(small_gguf):
    return plan_memory("", read_footprint(small_gguf), Memory(64 * GB, 64 * GB), MemoryRequest(WINDOW))


@pytest.fixture
def allow(user, small_gguf, plan):
    """Sets memory_gb to so many times the least that the model needs."""
    user.env |= {"APODEX_CLI_MODEL": str(small_gguf), "APODEX_CLI_CONTEXT": str(WINDOW)}
    user.env["APODEX_CLI_THREADS"] = "1"
    least = plan.in_memory - plan.snapshots
    return lambda times: user.env.update(APODEX_CLI_MEMORY_GB=str(times * least / GB))


@pytest.fixture
def start_holder(user):
    """A run that has loaded its model, and keeps it."""
    started = []

    def start():
        started.append(user.start("--json", "--plan", "x " * 50_000))
        # Its first line is more than a pipe takes, so it stalls there.
        assert started[-1].stdout.read(1)
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_four_runs_at_once_with_memory_for_one_take_turns(user, allow):
    allow(1.5)
    runs = [user.start(*BRIEF, "Hi") for _ in range(4)]
    streams = [lines_of(run.communicate()[0]) for run in runs]
    assert all(stream[-1]["usage"]["completion_tokens"] for stream in streams)
    logs = [list(map(json.loads, log.read_text().splitlines())) for log in user.root.glob("state/**/*.jsonl")]
    moments = [time for span in sorted((log[0]["time"], log[-1]["time"]) for log in logs) for time in span]
    assert (len(moments), moments) == (8, sorted(moments))
    assert any("Waiting for memory" in stream[0]["text"] for stream in streams)


def test_runs_go_side_by_side_when_memory_allows(user, allow, start_holder):
    allow(5)
    holder = start_holder()
    done = user.run(*BRIEF, "Hi")
    assert result_of(done.out)["usage"]["completion_tokens"]
    assert ("Waiting" in done.err, holder.poll()) == (False, None)


def test_a_wait_ends_on_a_signal_on_the_timeout_or_when_the_other_is_killed(user, allow, start_holder):
    allow(1.5)
    holder = start_holder()
    interrupted, patient = user.start(*BRIEF, "Hi"), user.start(*BRIEF, "Hi")
    for run in (interrupted, patient):
        assert b"Waiting for memory" in run.stdout.readline()
    interrupted.terminate()
    assert result_of(interrupted.communicate()[0])["exit_code"] == 130
    late = result_of(user.run(*BRIEF, "--timeout", "2", "Hi").out)
    assert (late["exit_code"], "--timeout" in late["error"]) == (4, True)

    allow(0.5)
    hopeless = user.run(*BRIEF, "Hi")
    assert (hopeless.returncode, "memory_gb" in hopeless.err, "Waiting" in hopeless.err) == (6, True, False)

    holder.kill()
    assert result_of(patient.communicate()[0])["usage"]["completion_tokens"]


def test_memory_that_is_claimed_but_not_yet_taken_is_not_free(tmp_path, small_gguf, plan):
    memory = Memory(16 * GB, 2 * GB + plan.in_memory)
    chosen = Settings.model_validate({"context": WINDOW, "samples": 1})
    store = ModelStore(tmp_path)
    assert (
        plan_model(store, small_gguf, chosen, memory, [Share(plan.in_memory, 0, plan.in_memory)])[2] == plan
    )
    with pytest.raises(DoesNotFit):
        plan_model(store, small_gguf, chosen, memory, [Share(plan.in_memory, 0)])


async def test_of_those_who_look_at_once_each_sees_the_claims_before_it(tmp_path, monkeypatch, plan):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))

    async def reservation():
        async with reservations.shares() as others:
            await asyncio.sleep(0.01)
            return len(others), reservations.Reservation(plan)

    seen, claims = zip(*await asyncio.gather(*(reservation() for _ in range(4))), strict=True)
    assert sorted(seen) == [0, 1, 2, 3]
    for each in claims:
        each.release()
    async with reservations.shares() as others:
        assert not others
