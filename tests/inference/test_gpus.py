"""What can be tried without a card. benchmarks/gpu_agreement.py and memory_plan.py try the rest."""

import pytest

from inference import llama, machine
from inference.backends import ggml
from inference.conversation import ModelUnusable
from inference.machine import Build, Gpu, usable_gpus


def test_a_cards_memory_is_measured_by_another_process(monkeypatch):
    asked, card = [], Gpu("card", 10**9)
    monkeypatch.setattr(ggml, "ggml_backend_dev_type", lambda device: machine._DEDICATED_GPU)
    monkeypatch.setattr(ggml, "ggml_backend_dev_memory", lambda *device: asked.append(device))
    monkeypatch.setattr(machine, "_APPLE_SILICON", False)
    monkeypatch.setattr(machine, "probe_build", lambda: Build("1", frozenset(), (card,)))
    assert (usable_gpus(), asked) == ((card,), [])


def test_shared_memory_needs_no_other_process(monkeypatch):
    monkeypatch.setattr(ggml, "ggml_backend_dev_type", lambda device: machine._INTEGRATED_GPU)
    monkeypatch.delattr(machine, "probe_build")
    assert {gpu.free_bytes for gpu in usable_gpus()} == {0}


@pytest.mark.parametrize(
    ("buffer", "remedy"),
    [("CUDA0", "gpu_layers"), ("Vulkan1", "gpu_layers"), ("CUDA_Host", "again"), ("CPU_REPACK", "again")],
)
def test_memory_that_runs_out_is_not_blamed_on_the_file(native_gguf, monkeypatch, buffer, remedy):
    def load(*_):
        llama.errors.append("alloc_buffer: allocating 20000.00 MiB failed: out of memory")
        llama.errors.append(f"llama_model_load: error loading model: unable to allocate {buffer} buffer")

    monkeypatch.setattr(llama.api, "llama_model_load_from_file", load)
    with pytest.raises(ModelUnusable, match=f"memory ran out.*{remedy}"):
        llama.Weights(native_gguf, -1, lambda: True)
