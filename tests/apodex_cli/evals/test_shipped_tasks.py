import pytest

from apodex_cli.app.settings import Settings
from apodex_cli.evals.suite import BUILTIN, Source
from apodex_cli.evals.validation import validate


@pytest.mark.slow
async def test_each_task_fails_untouched_and_passes_with_its_solution(temporary):
    flaws = {name: flaw async for name, flaw in validate(Source.of(BUILTIN), (), Settings())}
    assert list(flaws.values()) == [None] * 12, flaws
