"""What llama.cpp makes of a plan that keeps experts on the CPU, or on disk."""

import os
import re
import shutil
import sys
import threading

import gguf
import numpy as np
import psutil
import pytest

from inference import llama, paging
from inference.llama_context import Context, Span
from inference.paging import Paging, within_budget
from inference.prefetch import prefetcher
from quant.footprint import layer_of, read_footprint
from quant.placement import Placement, first_experts, pageable_extents
from tests.inference.fresh_state import fresh_logits

TOKENS = list(range(100, 140))


def test_experts_are_the_tensors_that_llama_cpp_takes_for_them(engine_source):
    source = (engine_source / "common" / "fit.cpp").read_text()
    theirs = re.search(r'pattern_moe_all = "(.*)"', source)[1].replace("\\\\", "\\")
    names = [name.format(bid=7) + ".weight" for name in gguf.TENSOR_NAMES.values()]
    experts = [name for name in names if re.search(theirs, name)]
    assert experts and experts == [name for name in names if layer_of(name) == (7, True)]


def test_the_engine_keeps_with_the_cpu_the_bytes_that_the_plan_does(hybrid_gguf, monkeypatch):
    log = []
    listener = llama.api.llama_log_callback(lambda _, text, __: log.append(text.decode(errors="replace")))
    usual = llama.log_callback
    monkeypatch.setattr(llama, "log_callback", listener)
    try:
        llama.Weights(hybrid_gguf, 5, lambda: True, cpu_tensors=Placement(5, (1, 3)).cpu_tensors).free()
    finally:
        llama.api.llama_log_set(usual, None)
    kept = re.findall(r"tensor (\S+) .* overridden to CPU", "".join(log))
    assert {name.split(".")[1] for name in kept} == {"1", "3"}
    sizes = {tensor.name: tensor.n_bytes for tensor in gguf.GGUFReader(hybrid_gguf).tensors}
    experts = read_footprint(hybrid_gguf).experts
    assert sum(sizes[name] for name in kept) == experts[1] + experts[3]


def test_what_a_gpu_holds_may_leave_the_memory_too(hybrid_gguf):
    model = read_footprint(hybrid_gguf)

    def pageable(gpu_layers):
        return sum(size for _, _, size in pageable_extents(hybrid_gguf, model, Placement(gpu_layers)))

    assert pageable(0) == sum(model.experts)
    assert pageable(1) == sum(model.experts) + model.output
    assert pageable(5) == pytest.approx(model.weights - model.embedding, abs=2000)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a mapped file to a budget")
def test_experts_over_the_budget_leave_the_memory_and_come_back_the_same(hybrid_gguf, tmp_path, monkeypatch):
    path = shutil.copy(hybrid_gguf, tmp_path / "a model.gguf")
    with path.open("rb") as file:
        os.fsync(file.fileno())
    model = read_footprint(path)
    extents = pageable_extents(path, model, Placement(0))
    weights = llama.Weights(path, 0, lambda: True, mapped=True)
    context = Context(weights, window=256, sequences=1, threads=1, batch=len(TOKENS), draft=0)

    def resident():
        return sum(each.rss for each in psutil.Process().memory_maps() if each.path == str(path))

    passed, drop = threading.Event(), paging._drop

    def dropping(*extent):
        drop(*extent)
        if extent == extents[0]:
            passed.set()

    monkeypatch.setattr(paging, "_drop", dropping)
    whole = resident()
    with within_budget(Paging(0, extents, {})):
        assert passed.wait(60)
        assert sum(model.experts) / 2 < whole - resident() < model.weights / 2
        logits = context.decode([Span(0, 0, TOKENS, True)])[0][0].copy()
    context.free()
    weights.free()
    np.testing.assert_allclose(logits, fresh_logits(hybrid_gguf, TOKENS), atol=1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is asked to read ahead")
def test_the_experts_that_are_read_ahead_are_all_that_a_batch_needs(hybrid_gguf, tmp_path, monkeypatch):
    """The others are wiped from the file, and the logits must not change."""
    asked, tokens, model = [], TOKENS[:2], read_footprint(hybrid_gguf)
    monkeypatch.setattr(os, "posix_fadvise", lambda _, offset, size, __: asked.append((offset, size)))
    on_node = prefetcher(Paging(0, (), first_experts(hybrid_gguf, model, Placement(0))))
    weights = llama.Weights(hybrid_gguf, 0, lambda: True, mapped=True)
    context = Context(weights, window=256, sequences=1, threads=1, batch=2, draft=0, on_node=on_node)
    logits = context.decode([Span(0, 0, tokens, True)])[0][0].copy()
    context.free()
    weights.free()
    assert (
        sum(size for _, size in asked)
        <= sum(model.experts) * len(tokens) * model.experts_used / model.expert_count
    )

    whole = hybrid_gguf.read_bytes()
    wiped = bytearray(whole)
    for _, offset, size in pageable_extents(hybrid_gguf, model, Placement(0)):
        wiped[offset : offset + size] = bytes(size)
    for offset, size in asked:
        wiped[offset : offset + size] = whole[offset : offset + size]
    (tmp_path / "wiped.gguf").write_bytes(wiped)
    np.testing.assert_allclose(logits, fresh_logits(tmp_path / "wiped.gguf", tokens), atol=1e-4)
