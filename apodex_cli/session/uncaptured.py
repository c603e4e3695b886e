"""What a step changed where no checkpoint shows it: in caches, and in what is too large to capture."""

from collections.abc import Callable, Iterable, Set
from pathlib import Path

from checkpoints.entries import parents
from checkpoints.markers import DEPENDENCY_CACHES
from checkpoints.steps import Step
from checkpoints.store import Snapshot


def folded(paths: Iterable[str], before: Snapshot) -> tuple[str, ...]:
    """One name stands for all that a command wrote in a place without a checkpoint."""
    place_of = _places(before)
    return tuple(dict.fromkeys(f"{place}/" if (place := place_of(path)) else path for path in paths))


def touched(step: Step, before: Snapshot) -> set[str]:
    """The places without a checkpoint that a step's paths lie in, or around."""
    inside = filter(None, map(_places(before), step.paths or ()))
    return {*inside, *filter(step.covers, (*before.frozen, *before.caches))}


def _places(before: Snapshot) -> Callable[[str], str | None]:
    places = {*before.frozen, *before.caches}
    places |= {f"{path}/{cache}" for path in before.frozen for cache in DEPENDENCY_CACHES}
    # Source in a frozen folder is captured.
    known = places.union(before.thawed)

    def place_of(path: str) -> str | None:
        nearest = next((each for each in (path, *parents(path)) if each in known), None)
        return nearest if nearest in places else None

    return place_of


def new_artifacts(made: Set[str], after: Snapshot) -> list[str]:
    """What a step `made` that has no checkpoint. A repository may hold the user's commits by now."""
    return [path for path in after.frozen if path in made and Path(path).name.lower() != ".git"]
