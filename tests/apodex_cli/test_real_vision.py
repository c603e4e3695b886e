"""The real SmolVLM-256M, through the real command, with the network cut."""

import json

import pytest

from tests.apodex_cli.drawn import chart, screenshot
from tests.apodex_cli.test_real_weights import OFFLINE

pytestmark = pytest.mark.slow


def test_it_reads_a_screenshot_and_a_chart_and_resumes_without_looking_again(user, project):
    def ask(*arguments):
        done = user.run("--json", *arguments, prefix=OFFLINE)
        assert done.returncode == 0, done.out
        return json.loads(done.out.splitlines()[-1])

    assert user.run("models", "pull", "HuggingFaceTB/SmolVLM-256M-Instruct", "--name", "eyes").returncode == 0
    screenshot(project / "shot.png")
    assert (
        "disk is full" in ask("--model", "eyes", "What error message does @shot.png show?")["answer"].lower()
    )

    orders = chart(user.root / "orders.png")
    assert "Lisbon" in ask("--model", "eyes", "--input", orders, "Which city has the most orders?")["answer"]
    orders.unlink()
    resumed = ask("-c", "How many orders does Denver have?")
    assert "54" in resumed["answer"] and resumed["usage"]["cached_tokens"] > 500
