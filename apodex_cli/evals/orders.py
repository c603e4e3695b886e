"""What a run is asked to do: its settings, and the trials to begin, resume or repair."""

import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from apodex_cli.app import settings
from apodex_cli.app.settings import Settings
from apodex_cli.evals.records import Configuration, RunFolder, Trial
from apodex_cli.evals.suite import matching
from apodex_cli.evals.trial import SEED_STRIDE, SEEDS
from apodex_cli.session.status import UsageError

_FIXED = {"yes": True, "check": [], "require": []}
# Where benchmarks are published with their answers. FrontierAgent keeps its models from the first two.
_ANSWER_SITES = (
    "huggingface.co/datasets",
    "huggingface.co/spaces",
    "huggingface.co/api/datasets",
    "datasets-server.huggingface.co",
)


@dataclass(frozen=True)
class Order:
    configuration: Configuration
    patterns: Sequence[str] = ()
    """The tasks to run. Those that the run already has stay in it."""
    repeats: int = 1
    again: Collection[Trial] = ()
    """Trials to run although they have a result."""
    known_only: bool = False
    """Whether the patterns choose among the run's own tasks, and not among the source's."""
    fills_server: bool = False
    """Whether a new run's concurrency is what its server takes, and an earlier run's stays as it was."""


def users_settings(flags: Mapping[str, Any]) -> Settings:
    """From the flags, the environment and the user's file. No project has a say."""
    with tempfile.TemporaryDirectory() as no_project:
        return settings.load(Path(no_project), flags, {})


def settled(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a run, in a form that means the same from any folder."""
    chosen = users_settings(flags)
    # No trial gets the user's servers, whose settings hold credentials.
    values = chosen.model_dump(mode="json", exclude={"mcp_servers"}) | _FIXED
    values |= {
        "seed": chosen.seed or 0,
        "mount": [str(path.expanduser().absolute()) for path in chosen.mount],
    }
    if chosen.web:
        values["web_block"] = [*dict.fromkeys((*chosen.web_block, *_ANSWER_SITES))]
    if chosen.model and not chosen.endpoint and Path(chosen.model).exists():
        values["model"] = str(Path(chosen.model).resolve())
    return values


def order_to_resume(folder: RunFolder, patterns: Sequence[str], *, failures: bool) -> Order:
    manifest = folder.manifest()
    named = matching(manifest.tasks, patterns)
    results = {trial: result for trial, result in folder.results().items() if trial.task in named}
    again = [trial for trial, result in results.items() if (result.failed if failures else patterns)]
    return Order(manifest.configuration, patterns, manifest.repeats, again, known_only=True)


def orders_to_repair(folder: RunFolder, repeats: int) -> dict[str, Order]:
    """The failed tasks, without a note and with one. Both get the same seeds, which the run has not used."""
    manifest = folder.manifest()
    if not (names := list(first_failures(folder))):
        raise UsageError(f"No task of {folder.path} has failed, so there is nothing to repair.")
    earlier = manifest.configuration
    seed = (earlier.settings["seed"] + manifest.repeats * SEED_STRIDE) % SEEDS
    control = earlier.model_copy(update={"settings": earlier.settings | {"seed": seed}, "notes_from": None})
    noted = control.model_copy(update={"notes_from": str(folder.path.resolve())})
    return {"control": Order(control, names, repeats), "noted": Order(noted, names, repeats)}


def first_failures(folder: RunFolder) -> dict[str, Path]:
    """Each task's first wrong answer. An error is no fault of the agent's."""
    failed = [trial for trial, result in folder.results().items() if result.judged and not result.passed]
    return {trial.task: folder.folder(trial) / "session.jsonl" for trial in reversed(failed)}
