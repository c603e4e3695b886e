"""A run's answers, for a scorer outside apodex."""

import re

from apodex_cli.evals.records import RunFolder, Trial
from apodex_cli.evals.suite import load
from apodex_cli.session.status import UsageError


def answers(folder: RunFolder, repeat: int) -> list[dict[str, object]]:
    """In the form that FrontierSearchBench's scorer reads."""
    manifest, results = folder.manifest(), folder.results()
    if lacking := [name for name in manifest.tasks if Trial(name, repeat) not in results]:
        # A scorer averages over what it is given, so a part would score too well.
        raise UsageError(
            f"Repeat {repeat} of {lacking[0]} has not run. Finish the run with `apodex eval resume`."
        )
    return [
        {
            "id": int(task.name) if re.fullmatch("0|[1-9][0-9]*", task.name) else task.name,
            "query": task.instruction,
            "report_content": results[Trial(task.name, repeat)].answer,
            "response": "",
        }
        for task in load(manifest.configuration.source).tasks
        if task.name in manifest.tasks
    ]
