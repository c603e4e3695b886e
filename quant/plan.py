"""Fits a model into memory: its window, its state snapshots and its part on the GPU."""

from dataclasses import dataclass, replace

from quant.errors import ModelError
from quant.footprint import Footprint
from quant.memory import Memory
from quant.placement import (
    Placement,
    by_layers,
    experts_on_gpu,
    share_on_gpu,
    token_on_gpu,
    weights_on_gpu,
    with_experts,
    without_experts,
)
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
# The buffers of an MTP layer, and for each sequence its keys and values and the hidden states that it reads.
_MTP_WORKING_BYTES, _MTP_SEQUENCE_BYTES = 32 * 2**20, 24 * 2**20
_SNAPSHOT_HEADER_BYTES = 2**16
# For the driver, the display, and layers that are larger than the average.
_GPU_MARGIN = GB
# With less of the experts in memory, they would be dropped while a batch is still reading them.
_LEAST_RESIDENT_SHARE = 1 / 8
PAGING_BYTES_A_SECOND = GB
"""What the estimate of a paged model's speed takes the disk to read."""


class DoesNotFit(ModelError):
    """The message has the figures."""


@dataclass(frozen=True)
class MemoryRequest:
    """What the settings ask for."""

    window: int | None = None
    gpu_layers: int = -1
    """Whole layers. -1 is as much as fits, placed by tensor."""
    sequences: int = 1
    shared: bool = False
    """Whether the memory is divided among several runs."""
    paging: bool = False
    """Whether experts that do not fit may be read from disk as they are needed."""
    mtp: bool = False
    """Whether an MTP layer is wanted, if the model has one and it fits."""
    projector: int = 0
    """The bytes that a vision encoder takes, in the machine's memory."""


@dataclass(frozen=True)
class Plan:
    window: int
    placement: Placement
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
    """Those that grow with the window or the experts. They hold copies, and so save no memory."""
    on_disk: int = 0
    """Of the weights: how much of the experts is out of memory at any time."""
    gpu_weights: int = 0
    mtp: int = 0
    """The MTP layer's weights and state, if it is to be loaded."""
    projector: int = 0

    @property
    def gpu_layers(self) -> int:
        return self.placement.gpu_layers

    @property
    def resident_weights(self) -> int:
        return self.weights - self.gpu_weights - self.on_disk

    @property
    def moved_to_gpu(self) -> int:
        return self.on_gpu - self.gpu_buffers

    @property
    def in_memory(self) -> int:
        needed = self.weights + self.state + self.snapshots + self.draft_state + self.mtp + self.working
        return needed + self.projector - self.moved_to_gpu - self.on_disk


def plan_memory(name: str, model: Footprint, memory: Memory, request: MemoryRequest) -> Plan:
    """Under pressure drafting goes first, then the snapshots shrink, then the window. Paging comes last."""
    windows = _windows(model, request)
    # Drafts get their room on the GPU before experts do, unless the memory needs that relief.
    for_drafts = _most_drafts(model, request) * _draft_bytes(model, request)
    for window, held_back in ((windows[0], for_drafts), *((window, 0) for window in windows)):
        plan = _leanest(model, memory, request, window, held_back)
        spare = memory.available - memory.room - plan.in_memory
        if spare >= 0 and plan.on_gpu <= _usable_gpu(model, memory):
            # Also without a recurrent state in the header: the engine knows more kinds that cannot rewind.
            allowed = min(_MOST_SNAPSHOT_BYTES, plan.snapshots + spare)
            plan = _with_drafts(replace(plan, snapshots=max(plan.snapshots, allowed)), model, memory, request)
            plan = _with_mtp(plan, model, memory) if request.mtp else plan
            return plan if request.window or window < windows[0] else _widened(plan, model, memory, request)
    if request.paging and (paged := plan_paging(model, memory, request)):
        return paged
    raise _refusal(name, model, plan, memory, request)


def plan_paging(model: Footprint, memory: Memory, request: MemoryRequest) -> Plan | None:
    """For a model that does not fit. It gets no drafts, whose memory is better spent on experts."""
    # Graphics that share the machine's memory would hold all of their layers in it.
    request = request if memory.gpu else replace(request, gpu_layers=0)
    for window in _windows(model, request):
        plan = _leanest(model, memory, request, window)
        lacking = plan.in_memory + memory.room - memory.available
        pageable = (sum(model.experts) - experts_on_gpu(model, plan.placement)) * (1 - _LEAST_RESIDENT_SHARE)
        if 0 < lacking <= pageable and plan.on_gpu <= _usable_gpu(model, memory):
            # To compute a conversation again costs more than ever here, so the snapshots come first.
            more = max(min(_MOST_SNAPSHOT_BYTES - plan.snapshots, int(pageable) - lacking), 0)
            return replace(plan, snapshots=plan.snapshots + more, on_disk=lacking + more, draft=0)
    return None


def paging_speed(model: Footprint, plan: Plan) -> float:
    """Tokens a second, if every expert is as likely as any other and only the disk takes time."""
    return PAGING_BYTES_A_SECOND / (plan.on_disk * model.experts_used / model.expert_count)


def paging_cost(model: Footprint, plan: Plan) -> str:
    return (
        f"{gb(plan.on_disk)} of its experts stay on disk, which allows at most "
        f"{paging_speed(model, plan):.1f} tokens a second if it reads {gb(PAGING_BYTES_A_SECOND)} a second"
    )


def paging_offer(model: Footprint, memory: Memory, request: MemoryRequest) -> str:
    """A sentence to add to a refusal, with a space before it, or nothing if paging would not help."""
    plan = plan_paging(model, memory, request)
    return f" With the setting paging = true it runs, slowly: {paging_cost(model, plan)}." if plan else ""


def _windows(model: Footprint, request: MemoryRequest) -> tuple[int, ...]:
    """Those to try, the largest first."""
    largest = request.window or BASE_WINDOW
    largest = min(largest, model.trained_window or largest)
    smallest = largest if request.window else min(largest, SMALLEST_DEFAULT_WINDOW)
    return (*range(largest, smallest, -_WINDOW_STEP), smallest)


def _widened(plan: Plan, model: Footprint, memory: Memory, request: MemoryRequest) -> Plan:
    """The window grows towards the model's own in a share of the memory that the plan leaves spare."""
    spare = memory.available - memory.room - plan.in_memory
    spare_on_gpu = _usable_gpu(model, memory) - plan.on_gpu
    if request.shared:
        # The next run comes first.
        spare, spare_on_gpu = spare - plan.in_memory, spare_on_gpu - plan.on_gpu
    per_token = request.sequences * model.per_token
    moved, buffers = token_on_gpu(model, plan.placement, request.sequences) if plan.on_gpu else (0, 0)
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
    each = _draft_bytes(model, request)
    draft = min(spare // each, _most_drafts(model, request))
    if moved := share_on_gpu(each, model, plan.placement) if plan.on_gpu else 0:
        draft = min(draft, (_usable_gpu(model, memory) - plan.on_gpu) // moved)
    draft = max(draft, 0)
    return replace(plan, draft=draft, draft_state=draft * each, on_gpu=plan.on_gpu + draft * moved)


def _with_mtp(plan: Plan, model: Footprint, memory: Memory) -> Plan:
    """The MTP layer gets only what drafting from the context leaves. It is the first layer to go to a GPU."""
    if not model.mtp_weights or not plan.draft:
        return plan
    state = _MTP_WORKING_BYTES + plan.sequences * _MTP_SEQUENCE_BYTES
    moved, buffers = (model.mtp_weights, state) if plan.on_gpu and plan.gpu_layers > 1 else (0, 0)
    larger = replace(
        plan,
        mtp=model.mtp_weights + state,
        on_gpu=plan.on_gpu + moved + buffers,
        gpu_buffers=plan.gpu_buffers + buffers,
    )
    fits = larger.in_memory <= memory.available - memory.room and larger.on_gpu <= _usable_gpu(model, memory)
    return larger if fits else plan


def _draft_bytes(model: Footprint, request: MemoryRequest) -> int:
    return request.sequences * model.recurrent_state


def _most_drafts(model: Footprint, request: MemoryRequest) -> int:
    return min(_MOST_DRAFT_BYTES // max(_draft_bytes(model, request), 1), _LONGEST_DRAFT)


def _leanest(
    model: Footprint, memory: Memory, request: MemoryRequest, window: int, held_back: int = 0
) -> Plan:
    """`held_back` is room on the GPU that experts may not take, unless all of them fit."""
    fixed = model.fixed_state(window, request.sequences)
    state = request.sequences * window * model.per_token + fixed
    snapshots = _FEWEST_SNAPSHOTS * (model.snapshot(window) + _SNAPSHOT_HEADER_BYTES)
    on_cpu = Plan(
        window,
        Placement(request.gpu_layers),
        model.weights,
        state,
        snapshots,
        model.working,
        0,
        sequences=request.sequences,
        projector=request.projector,
    )
    if not memory.gpu:
        return on_cpu

    def placed(placement: Placement) -> Plan:
        weights = weights_on_gpu(model, placement)
        moved, buffers = (window * each for each in token_on_gpu(model, placement, request.sequences))
        if placement.gpu_layers and experts_on_gpu(model, placement) < sum(model.experts):
            # The GPU reads a prompt for the CPU's experts too, with a copy of one of a layer's three tensors.
            buffers += max(model.experts) // 3
        on_gpu = weights + share_on_gpu(fixed, model, placement) + moved + buffers
        return replace(on_cpu, placement=placement, on_gpu=on_gpu, gpu_buffers=buffers, gpu_weights=weights)

    def largest(placements: list[Placement], room: int) -> Plan | None:
        return next((plan for plan in map(placed, reversed(placements)) if plan.on_gpu <= room), None)

    whole, room = by_layers(model), _usable_gpu(model, memory)
    if request.gpu_layers >= 0:
        return placed(whole[min(request.gpu_layers, len(whole) - 1)])
    return (
        largest(whole[-1:], room)
        or largest(with_experts(model), room - held_back)
        or largest(without_experts(model), room)
        or placed(whole[0])
    )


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
    images = f", {gb(plan.projector)} to see images" if plan.projector else ""
    way = ", or ".join(ways)
    return DoesNotFit(
        f"{name} needs {gb(plan.in_memory)} of memory ({gb(plan.weights)} of weights, "
        f"{gb(plan.state + plan.snapshots)} for a window of {plan.window} tokens, {gb(plan.working)} to work "
        f"in{images}{on_gpu}), but {gb(memory.available)} of {gb(memory.total)} is available, and "
        f"{gb(memory.room)} of that is left for an editor and a compiler. {way[0].upper()}{way[1:]}."
        + paging_offer(model, memory, request)
    )
