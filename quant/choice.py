"""Which model to run, and which to download, when the user names none."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from quant.catalogue import CATALOGUE, TEST_MODEL, CatalogueEntry
from quant.disk import free_disk
from quant.errors import ModelError
from quant.external.search import search
from quant.footprint import Footprint, read_footprint
from quant.memory import Memory
from quant.plan import DoesNotFit, MemoryRequest, Plan, paging_offer, plan_memory
from quant.progress import OnProgress
from quant.store import ModelStore, StoredModel
from quant.units import gb


def best_stored(store: ModelStore, memory: Memory, request: MemoryRequest) -> tuple[StoredModel, Plan]:
    """When none can run, the error is that of the last and smallest."""
    stored = store.list()
    failure: ModelError | None = None
    for model in stored:
        if model.name != TEST_MODEL:
            try:
                return model, plan_memory(model.name, read_footprint(model.path), memory, request)
            except ModelError as error:
                failure = error
    if failure:
        raise failure
    advice = (
        f"Only the test model is stored. Run `apodex models pull`, or pass --model {TEST_MODEL}."
        if stored
        else "No model is stored. Run `apodex models pull`."
    )
    if held := next((model for model in search().models if not model.obstacle()), None):
        advice += f" Or pass --model with one that `apodex models list` finds, such as {held.name}."
    raise ModelError(advice)


def fits(model: Footprint, memory: Memory) -> bool:
    try:
        plan_memory("", model, memory, MemoryRequest())
    except DoesNotFit:
        return False
    return True


def pull_best(
    store: ModelStore,
    memory: Memory,
    on_progress: OnProgress,
    say: Callable[[str], None],
    accept: Callable[[str], bool],
) -> StoredModel:
    """`accept` is asked before each model that stands in for one that the hub refused."""
    # Programs that happen to be open now are no reason to start a second download.
    idle = replace(memory, available=memory.total)
    if stored := _suitable(store, idle):
        ranks = [entry.name for entry in CATALOGUE]
        best = next(_candidates(store, memory, idle, lambda _: None), None)
        if best and stored.name in ranks and ranks.index(best.name) < ranks.index(stored.name):
            say(f"A better model fits this machine too. To get it: apodex models pull {best.name}")
        # An earlier release stored no projectors.
        return store.pull(stored.name, on_progress) if stored.name in ranks else stored

    from quant.hub import Refused

    refusal: Refused | None = None
    closed: set[str] = set()
    for entry in _candidates(store, memory, idle, say):
        if entry.repository in closed:
            continue
        offer = f"{entry.name} ({gb(entry.download_bytes)} from {entry.repository} on Hugging Face)"
        if refusal and not accept(f"Download {offer} instead?"):
            raise ModelError("No model was downloaded. Choose one from `apodex models list`.")
        say(f"Getting {offer}.")
        try:
            return store.pull(entry.name, on_progress)
        except Refused as error:
            refusal = error
            say(error.what)
            if error.whole_repository:
                closed.add(entry.repository)
    raise refusal or ModelError(
        "No model of the catalogue fits. Free some memory or disk, or use a server with --endpoint."
    )


def _suitable(store: ModelStore, memory: Memory) -> StoredModel | None:
    try:
        return best_stored(store, memory, MemoryRequest())[0]
    except ModelError:
        return None


def _candidates(
    store: ModelStore, now: Memory, idle: Memory, say: Callable[[str], None]
) -> Iterator[CatalogueEntry]:
    """The entries that fit, the best first, but an unfinished download before all."""
    begun = {each.name: each.size_bytes for each in store.leftovers() if each.unfinished}
    offered = False
    for entry in sorted(CATALOGUE, key=lambda entry: entry.name not in begun):
        if not entry.automatic:
            continue
        disk, free = entry.disk_bytes - begun.get(entry.name, 0), free_disk(store.folder)
        if not fits(entry.footprint, idle if entry.name in begun else now):
            say(f"Passing over {entry.name}: it does not fit the {gb(now.available)} of available memory.")
            if not offered and (offer := paging_offer(entry.footprint, now, MemoryRequest())):
                say(f"`apodex models pull {entry.name}` gets it anyway.{offer}")
                offered = True
        elif disk > free:
            say(f"Passing over {entry.name}: it needs {gb(disk)} of disk, and {gb(free)} is free.")
        else:
            yield entry
