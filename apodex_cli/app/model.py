"""Opens the model that the settings name."""

import asyncio
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from apodex_cli.app import reservations, server
from apodex_cli.app.reservations import Reservation, Share
from apodex_cli.app.settings import Settings
from apodex_cli.session import folders
from inference.conversation import Model
from inference.cores import usable_cores
from inference.machine import usable_gpus
from inference.paging import Paging
from quant.choice import best_stored
from quant.footprint import read_footprint
from quant.memory import Memory, measure_memory
from quant.placement import first_experts, pageable_extents
from quant.plan import DoesNotFit, MemoryRequest, Plan, paging_cost, paging_offer, plan_memory
from quant.progress import OnProgress, Progress
from quant.projectors import projector_for
from quant.store import ModelStore
from quant.units import GB

WAITING = Progress(
    "Waiting for memory: another apodex has its model loaded. This one starts after it.", 0, None
)
# With fewer, arithmetic limits a batch: two tokens cost twice as much as one, and no guess can pay.
_THREADS_FOR_MTP = 4
_MEASURE_EVERY = 3
_SAMPLING_WINDOW = 16384
_ROOMY_WINDOW = 32768
# Smaller weights load in a few tenths of a second.
_WORTH_CACHING = GB // 2
# An allowance for encoding one picture, beside the projector's weights.
_ENCODING = GB // 2

Planned = tuple[str, Path, Plan]
"""The value of --model, the file and the plan."""


async def open_model(
    chosen: Settings, on_progress: OnProgress, sequences: int = 1, computed: Path | None = None
) -> tuple[Model, str]:
    """The model, and the value of --model that opens it again from any folder.

    `computed` is where it saves its state, if not with the user's sessions.
    """
    if chosen.endpoint:
        served = await server.connect(chosen.endpoint, chosen)
        return served, served.name

    store = ModelStore(folders.models_folder())
    with server.hinting_at_variables():
        named = None if chosen.model is None else await _resolve(store, chosen.model, on_progress)
        (reference, path, plan), reservation = await _take_turn(store, named, chosen, sequences, on_progress)
    try:
        if plan.on_disk:
            on_progress(Progress(f"Paging {reference}: {paging_cost(read_footprint(path), plan)}.", 0, None))
        # Ollama names a file for its digest, and a model's sampling goes by its name.
        name = path.stem if path.suffix == ".gguf" else Path(reference).name
        saved = computed or folders.computed_folder()
        return await _load(path, name, plan, chosen, reservation, saved), reference
    except BaseException:
        reservation.release()
        raise


def plan_model(
    store: ModelStore,
    named: Path | None,
    chosen: Settings,
    memory: Memory,
    others: Sequence[Share] = (),
    sequences: int = 1,
) -> Planned:
    """With none named, of the best stored model that fits."""
    request = MemoryRequest(
        chosen.context,
        chosen.gpu_layers,
        sequences,
        shared=bool(others or chosen.memory_gb),
        paging=chosen.paging,
        mtp=chosen.drafting and bool(memory.gpu or (chosen.threads or usable_cores()) >= _THREADS_FOR_MTP),
    )
    memory = reservations.beside(memory, others)

    def plan_in(memory: Memory) -> Planned:
        if named is None:
            best, plan = best_stored(store, memory, request)
            reference, path, model = best.name, best.path, read_footprint(best.path)
        else:
            reference = store.name_of(named)
            path, plan = named, plan_memory(reference, model := read_footprint(named), memory, request)
        if projector := projector_for(path):
            # Most runs have no picture, so the encoder must not take much of their window, nor page them.
            with suppress(DoesNotFit):
                needed = projector.stat().st_size + _ENCODING
                seeing = plan_memory(reference, model, memory, replace(request, projector=needed))
                if seeing.window >= min(plan.window, _ROOMY_WINDOW) and (plan.on_disk or not seeing.on_disk):
                    plan = seeing
        if chosen.guides(model.parameters) and sequences < chosen.samples:
            # Without the memory for all at once, the samples are written one after another.
            with suppress(DoesNotFit):
                window = chosen.context or min(plan.window, _SAMPLING_WINDOW)
                wider = plan_memory(
                    reference,
                    model,
                    memory,
                    replace(request, window=window, sequences=chosen.samples, projector=plan.projector),
                )
                if wider.gpu_weights >= plan.gpu_weights and not wider.on_disk:
                    plan = wider
        return reference, path, plan

    if chosen.memory_gb is None:
        return plan_in(memory)
    allowed = int(chosen.memory_gb * GB) - sum(other.planned for other in others) + memory.room
    limited = replace(memory, available=min(memory.available, allowed))
    try:
        return plan_in(limited)
    except DoesNotFit:
        name, path, _ = plan_in(memory)
        raise DoesNotFit(
            f"{name} does not fit in the {chosen.memory_gb:g} GB that the setting memory_gb allows. "
            "Raise it, lower the setting context, or choose a smaller model."
            + paging_offer(read_footprint(path), limited, request)
        ) from None


def paging_for(path: Path, plan: Plan) -> Paging | None:
    if not plan.on_disk:
        return None
    placed = path, read_footprint(path), plan.placement
    return Paging(plan.resident_weights, pageable_extents(*placed), first_experts(*placed))


def memory_for_models() -> Memory:
    return measure_memory(gpu=sum(gpu.free_bytes for gpu in usable_gpus()))


async def _resolve(store: ModelStore, name: str, on_progress: OnProgress) -> Path:
    """A conversion takes minutes, during which keys, signals and timeouts must still be heard."""
    loop, abandoned = asyncio.get_running_loop(), threading.Event()

    def report(update: Progress) -> None:
        if abandoned.is_set():
            raise KeyboardInterrupt
        loop.call_soon_threadsafe(on_progress, update)

    try:
        return await asyncio.to_thread(store.resolve, name, report)
    finally:
        abandoned.set()


async def _take_turn(
    store: ModelStore, named: Path | None, chosen: Settings, sequences: int, on_progress: OnProgress
) -> tuple[Planned, Reservation]:
    announced = False
    earlier: list[Share] = []
    while True:
        async with reservations.shares() as others:
            memory = memory_for_models()
            # A run that has just ended its claim may not have given all its memory back yet.
            if not others and not earlier:
                planned = plan_model(store, named, chosen, memory, (), sequences)
                return planned, Reservation(planned[2])
            with suppress(DoesNotFit):
                # The company that a run happens to have must not get it a weaker model.
                path = named or plan_model(store, None, chosen, reservations.without(memory, others))[1]
                # Nor a paged one.
                unpaged = chosen.model_copy(update={"paging": False})
                planned = plan_model(store, path, unpaged, memory, others, sequences)
                return planned, Reservation(planned[2])
        if not announced:
            # This refuses a model that no amount of waiting would make room for.
            plan_model(
                store, named, chosen, replace(reservations.without(memory, others), available=memory.total)
            )
            on_progress(WAITING)
        announced, earlier = True, others
        await reservations.wait_for_change(others, _MEASURE_EVERY)


async def _load(
    path: Path, name: str, plan: Plan, chosen: Settings, reservation: Reservation, computed: Path
) -> Model:
    from inference.local import LocalModel
    from inference.projector import NO_PROJECTOR, Absent
    from inference.state_cache import CacheSettings

    class ReservedModel(LocalModel):
        async def close(self) -> None:
            try:
                await super().close()
            finally:
                reservation.release()

    projector: Path | Absent | None = projector_for(path)
    if projector and not plan.projector:
        projector = Absent("Its vision projector did not fit in memory. Lower the setting context.")
    worth_caching = chosen.warm_start and plan.resident_weights >= _WORTH_CACHING
    local = await ReservedModel.load(
        path,
        name=name,
        projector=projector or NO_PROJECTOR,
        window=plan.window,
        threads=chosen.threads,
        gpu_layers=plan.gpu_layers,
        cpu_tensors=plan.placement.cpu_tensors,
        paging=paging_for(path, plan),
        sequences=plan.sequences,
        snapshot_bytes=plan.snapshots,
        draft=plan.draft if chosen.drafting else 0,
        mtp=bool(plan.mtp),
        cache=CacheSettings(computed, int(chosen.cache_gb * GB)) if chosen.cache_gb else None,
        weight_cache=folders.weights_folder() if worth_caching else None,
    )
    try:
        await reservation.loaded()
    except BaseException:
        await LocalModel.close(local)
        raise
    return local
