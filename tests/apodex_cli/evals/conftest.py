import os
import tempfile

import pytest

from apodex_cli.evals.orders import Order, settled
from apodex_cli.evals.records import Configuration, RunFolder
from apodex_cli.evals.run import run
from apodex_cli.evals.suite import Source


@pytest.fixture
def temporary(user, monkeypatch, tmp_path):
    """Gives this process the user's folders, and both of them a temporary folder that starts empty."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    user.env["TMPDIR"] = str(folder)
    for name in os.environ.keys() - user.env.keys():
        monkeypatch.delenv(name)
    for name in user.env.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.setenv(name, user.env[name])
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


class Unwatched:
    def loading(self, update):
        pass

    def beginning(self, due, total):
        pass

    def finished(self, result):
        pass


@pytest.fixture
def evaluate(temporary, server, tmp_path):
    """Runs in this process, and gives the results by task."""

    async def evaluate_(source, *choices, only=(), data=None, judge=None, concurrency=1, **flags):
        server.will(*choices)
        folder = RunFolder(tmp_path / "run")
        configuration = Configuration(
            source=Source.of(str(source), data, judge),
            settings=settled({"endpoint": server.url, **flags}),
            concurrency=concurrency,
        )
        await run(folder, Order(configuration, only), Unwatched())
        return {trial.task: result for trial, result in folder.results().items()}

    return evaluate_
