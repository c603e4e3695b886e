import json

import pytest

OFFLINE = ("unshare", "--user", "--map-current-user", "--net")


def events_of(done):
    return [json.loads(line) for line in done.out.splitlines()]


def test_real_weights_are_tried_in_the_jail_offline_and_all_of_it_is_undone(user, small_gguf):
    user.env |= {"APODEX_CLI_SEED": "1", "APODEX_CLI_SAMPLES": "2"}
    before = user.files()
    flags = ("--json", "-y", "--model", small_gguf, "--max-turns", "2", "--max-tokens", "300")
    done = user.run(
        *flags, "--check", "echo ran >> check.log; python3 test_calc.py", "Fix add.", prefix=OFFLINE
    )
    *events, result = events_of(done)
    assert result["status"] == ("done" if result["checks"][0]["passed"] else "budget")
    assert any("Trying" in event.get("text", "") for event in events) and result["usage"]["cached_tokens"]
    assert user.files() != before
    user.run("revert", "-y", "--checks")
    assert user.files() == before


def test_the_system_text_and_tools_stay_under_700_tokens(user, small_gguf):
    user.env["APODEX_CLI_RESTARTS"] = "false"
    done = user.run("--json", "--model", small_gguf, "--max-turns", "1", "--max-tokens", "4", "Hi")
    assert 0 < events_of(done)[-1]["usage"]["prompt_tokens"] < 700


def test_a_new_process_reads_only_what_is_new_until_a_purge(user, small_gguf):
    def computed(*arguments):
        done = user.run("--json", "--model", small_gguf, "--max-turns", "1", "--max-tokens", "4", *arguments)
        usage = events_of(done)[-1]["usage"]
        return usage["prompt_tokens"] - usage["cached_tokens"]

    user.env["APODEX_CLI_RESTARTS"] = "false"
    assert computed("Hi") > 300
    assert computed("What is the capital of France?") <= 80
    assert computed("-c", "And of Spain?") <= 60
    assert list(user.root.glob("state/**/*-session-*"))
    user.run("purge", "-y")
    assert not list(user.root.glob("state/**/*-session-*"))


@pytest.mark.slow
def test_bench_measures_the_users_model(user, small_gguf):
    done = user.run("bench", "--model", small_gguf, "--rounds", "1")
    rates = [float(line.split()[-2]) for line in done.out.splitlines() if line.endswith("tokens/s")]
    assert (done.returncode, len(rates), min(rates) > 0) == (0, 4, True)
