"""Fits a model into memory: its window, its state snapshots and its layers on the GPU."""

from bisect import bisect_left
from dataclasses import dataclass, replace

from quant.errors import ModelError
from quant.footprint import Footprint
from quant.memory import Memory
from quant.units import GB, gb

BASE_WINDOW = 32768
"""It comes before drafting and the snapshots. A larger window comes after them."""
SMALLEST_DEFAULT_WINDOW = 8192
_WINDOW_STEP = 1024
# The rest is for the desktop, for later runs, and for the state that is held twice while a window grows.
_WINDOW_SHARE_OF_SPARE = 1 / 3
# The engine grows a window by saving its state to memory, when at most one part in this many is full.
_LAST_GROWTH = 4
_MOST_SNAPSHOT_BYTES = 512 * 2**20
_FEWEST_SNAPSHOTS = 2
_MOST_DRAFT_BYTES = 512 * 2**20
_LONGEST_DRAFT = 7
_SNAPSHOT_HEADER_BYTES = 2**16
# For the driver, the display, and layers that are larger than the average.
_GPU_MARGIN = GB


class DoesNotFit(ModelError):
    """The message has the figures."""


@dataclass(frozen=True)
class MemoryRequest:
    """What the settings ask for."""

    window: int | None = None
    gpu_layers: int = -1
    """-1 is as many as fit."""
    sequences: int = 1
    shared: bool = False
    """Whether the memory is divided among several runs."""


@dataclass(frozen=True)
class Plan:
    window: int
    gpu_layers: int
    weights: int
    state: int
    """The keys and values of every window, and the recurrent state of every sequence."""
    snapshots: int
    """The most that they may take. A model that can rewind keeps none."""
    working: int
    on_gpu: int
    """Of the weights, the state and its copies for drafting, with the buffers."""
    draft: int | None = None
    """How many tokens a recurrent model may compute ahead."""
    draft_state: int = 0
    """A copy of the recurrent state for each of them."""
    sequences: int = 1
    gpu_buffers: int = 0
    """Those that grow with the window. They hold copies, and so save no memory."""

    @property
    def moved_to_gpu(self) -> int:
        return self.on_gpu - self.gpu_buffers

    @property
    def in_memory(self) -> int:
        return (
            self.weights + self.state + self.snapshots + self.draft_state + self.working - self.moved_to_gpu
        )


def plan_memory(name: str, model: Footprint, memory: Memory, request: MemoryRequest) -> Plan:
    """Under pressure drafting goes first, then the snapshots shrink, and then the window."""
    largest = request.window or BASE_WINDOW
    largest = min(largest, model.trained_window or largest)
    smallest = largest if request.window else min(largest, SMALLEST_DEFAULT_WINDOW)
    for window in (*range(largest, smallest, -_WINDOW_STEP), smallest):
        plan = _leanest(model, memory, request, window)
        spare = memory.available - memory.room - plan.in_memory
        if spare >= 0 and plan.on_gpu <= _usable_gpu(model, memory):
            # Also without a recurrent state in the header: the engine knows more kinds that cannot rewind.
            allowed = min(_MOST_SNAPSHOT_BYTES, plan.snapshots + spare)
            plan = _with_drafts(replace(plan, snapshots=max(plan.snapshots, allowed)), model, memory, request)
            return plan if request.window or window < largest else _widened(plan, model, memory, request)
    raise _refusal(name, model, plan, memory, request)


def _widened(plan: Plan, model: Footprint, memory: Memory, request: MemoryRequest) -> Plan:
    """The window grows towards the model's own in a share of the memory that the plan leaves spare."""
    spare = memory.available - memory.room - plan.in_memory
    spare_on_gpu = _usable_gpu(model, memory) - plan.on_gpu
    if request.shared:
        # The next run comes first.
        spare, spare_on_gpu = spare - plan.in_memory, spare_on_gpu - plan.on_gpu
    per_token = request.sequences * model.per_token
    moved, buffers = _token_on_gpu(model, plan.gpu_layers if plan.on_gpu else 0, request.sequences)
    more = max(model.trained_window - plan.window, 0)
    for free, cost in ((spare, per_token - moved), (spare_on_gpu, moved + buffers)):
        if cost:
            more = min(more, int(max(free, 0) * _WINDOW_SHARE_OF_SPARE / cost / _WINDOW_STEP) * _WINDOW_STEP)
    if passing := moved // _LAST_GROWTH:
        most = max(spare - plan.window * passing, 0) // (per_token - moved + passing)
        more = min(more, most // _WINDOW_STEP * _WINDOW_STEP)
    return replace(
        plan,
        window=plan.window + more,
        state=plan.state + more * per_token,
        on_gpu=plan.on_gpu + more * (moved + buffers),
        gpu_buffers=plan.gpu_buffers + more * buffers,
    )


def _with_drafts(plan: Plan, model: Footprint, memory: Memory, request: MemoryRequest) -> Plan:
    """Drafting gets only the memory that the base window and the snapshots leave."""
    if not model.recurrent_state:
        return plan
    spare = memory.available - memory.room - plan.in_memory
    each = request.sequences * model.recurrent_state
    draft = min(min(spare, _MOST_DRAFT_BYTES) // each, _LONGEST_DRAFT)
    if moved := _offloaded(each, model, plan.gpu_layers) if plan.on_gpu else 0:
        draft = min(draft, (_usable_gpu(model, memory) - plan.on_gpu) // moved)
    draft = max(draft, 0)
    return replace(plan, draft=draft, draft_state=draft * each, on_gpu=plan.on_gpu + draft * moved)


def _leanest(model: Footprint, memory: Memory, request: MemoryRequest, window: int) -> Plan:
    state = request.sequences * (window * model.per_token + model.recurrent_state)
    layers, on_gpu, buffers = request.gpu_layers, 0, 0
    if memory.gpu:
        # llama.cpp counts the output as one more layer.
        most = model.layers + model.idle_layers + 1
        in_layers = model.weights - model.embedding - model.output + request.sequences * model.recurrent_state
        needs = [0] + [
            model.output
            + _offloaded(in_layers, model, count)
            + window * sum(_token_on_gpu(model, count, request.sequences))
            for count in range(1, most + 1)
        ]
        fitting = max(count for count, need in enumerate(needs) if need <= _usable_gpu(model, memory))
        layers = fitting if layers < 0 else min(layers, most)
        on_gpu, buffers = needs[layers], window * _token_on_gpu(model, layers, request.sequences)[1]
    snapshots = _FEWEST_SNAPSHOTS * (model.recurrent_state + _SNAPSHOT_HEADER_BYTES)
    return Plan(
        window,
        layers,
        model.weights,
        state,
        snapshots,
        model.working,
        on_gpu,
        sequences=request.sequences,
        gpu_buffers=buffers,
    )


def _offloaded(size: int, model: Footprint, gpu_layers: int) -> int:
    """The GPU's part of what the layers share evenly. llama.cpp fills it from the output backwards."""
    return size * max(gpu_layers - 1 - model.idle_layers, 0) // max(model.layers, 1)


def _token_on_gpu(model: Footprint, gpu_layers: int, sequences: int) -> tuple[int, int]:
    """What a token of the window takes there: its keys and values, and its part of the buffers."""
    if not gpu_layers:
        return 0, 0
    attending = model.attending or range(max(model.layers, 1))
    left_behind = bisect_left(attending, model.layers - max(gpu_layers - 1 - model.idle_layers, 0))
    moved = model.kv_per_token * (len(attending) - left_behind) // len(attending)
    mask = model.per_token - model.kv_per_token
    # The GPU reads a prompt for the CPU's layers too, with a copy of one's keys and values at a time.
    borrowed = model.kv_per_token // len(attending) if left_behind else 0
    return sequences * moved, sequences * (mask + borrowed)


def _usable_gpu(model: Footprint, memory: Memory) -> int:
    return max(0, memory.gpu - model.working - _GPU_MARGIN)


def _refusal(name: str, model: Footprint, plan: Plan, memory: Memory, request: MemoryRequest) -> DoesNotFit:
    if plan.on_gpu > _usable_gpu(model, memory):
        return DoesNotFit(
            f"{plan.gpu_layers} layers of {name} need {gb(plan.on_gpu)} on the GPU, which has room for "
            f"{gb(_usable_gpu(model, memory))}. Lower the setting gpu_layers, or remove it."
        )
    budget = memory.available - memory.room
    ways = ["choose a smaller model from `apodex models list`"]
    if plan.in_memory <= memory.total - memory.room:
        ways.insert(0, f"free {gb(max(plan.in_memory - budget, GB // 10))} by closing other programs")
    if _leanest(model, memory, request, _WINDOW_STEP).in_memory <= budget:
        ways.insert(0, f"set context below {plan.window}")
    if (
        request.sequences > 1
        and _leanest(model, memory, replace(request, sequences=1), plan.window).in_memory <= budget
    ):
        ways.insert(0, f"run fewer than {request.sequences} workers or trials at once")
    on_gpu = f", less {gb(plan.moved_to_gpu)} on the GPU" if plan.on_gpu else ""
    way = ", or ".join(ways)
    return DoesNotFit(
        f"{name} needs {gb(plan.in_memory)} of memory ({gb(plan.weights)} of weights, "
        f"{gb(plan.state + plan.snapshots)} for a window of {plan.window} tokens, {gb(plan.working)} to work "
        f"in{on_gpu}), but {gb(memory.available)} of {gb(memory.total)} is available, and {gb(memory.room)} "
        f"of that is left for an editor and a compiler. {way[0].upper()}{way[1:]}."
    )
