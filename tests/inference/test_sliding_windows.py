"""A sliding window's cache is as small as planned, and going back in it gives the logits of a fresh start."""

import re

import gguf
import numpy as np
import pytest

from inference import llama
from inference.conversation import UserTurn
from inference.llama import Weights, api
from inference.llama_context import Context
from inference.local import LocalModel
from inference.state_cache import CacheSettings
from quant.footprint import read_footprint
from quant.header import Header, read_header
from quant.memory import Memory
from quant.plan import MemoryRequest, plan_memory
from tests.inference.fresh_state import fresh_logits
from tests.inference.tiny_models import template, write_model
from tests.quant.ggufs import finish

WIDTH = 64
SLIDES = [True, False, True, False, True, False]


@pytest.fixture(scope="module")
def gemma3(small_checkpoint, tmp_path_factory):
    path = tmp_path_factory.mktemp("sliding") / "gemma3.gguf"
    return write_model(path, small_checkpoint, template("json_calls"), architecture="gemma3")


@pytest.fixture(scope="module")
def gemma4(gemma3):
    """Its sliding layers have more and shorter heads, and its last two layers read the others' cache."""
    writer = gguf.GGUFWriter(path := gemma3.with_name("gemma4.gguf"), "gemma4")
    for key, field in gguf.GGUFReader(gemma3).fields.items():
        if key.startswith("tokenizer."):
            writer.add_key_value(key, field.contents(), *field.types[:2])
    settings = {
        **dict.fromkeys(("embedding_length", "feed_forward_length"), WIDTH),
        **dict.fromkeys(("attention.key_length", "attention.value_length", "rope.dimension_count"), 64),
        **dict.fromkeys(
            ("attention.key_length_swa", "attention.value_length_swa", "rope.dimension_count_swa"), 32
        ),
        "context_length": 4096,
        "block_count": len(SLIDES),
        "embedding_length_per_layer_input": 0,
        "attention.head_count": 4,
        "attention.sliding_window": 32,
        "attention.shared_kv_layers": 2,
    }
    for key, value in settings.items():
        writer.add_uint32(f"gemma4.{key}", value)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_head_count_kv([4 if slides else 1 for slides in SLIDES])
    writer.add_sliding_window_pattern(SLIDES)
    tokens = read_header(gemma3).settings["tokenizer.ggml.tokens"]
    shapes = {"token_embd": (tokens, WIDTH), "output_norm": (WIDTH,), "rope_freqs": (32,)}
    for index, slides in enumerate(SLIDES):
        head, cached = (32, 128) if slides else (64, 64)
        layer = {
            **{f"{part}_norm": (WIDTH,) for part in ("attn", "post_attention", "ffn", "post_ffw")},
            **{f"ffn_{part}": (WIDTH, WIDTH) for part in ("gate", "up", "down")},
            **{f"attn_{part}": (cached, WIDTH) for part in "kv"},
            **{f"attn_{part}_norm": (head,) for part in "qk"},
            "attn_q": (4 * head, WIDTH),
            "attn_output": (WIDTH, 4 * head),
        }
        shapes |= {f"blk.{index}.{name}": shape for name, shape in layer.items()}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        # Gemma 4 does not scale its scores, and sharp attention would magnify every rounding.
        values = (
            np.full(shape, 0.2 if "q_norm" in name else 1)
            if len(shape) == 1
            else random.normal(0, 0.2, shape)
        )
        writer.add_tensor(f"{name}.weight", values.astype(np.float32))
    finish(writer)
    return path


@pytest.fixture(params=["gemma3", pytest.param("gemma4", marks=pytest.mark.slow)])
def path(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("sequences", [1, 2])
def test_the_plan_is_what_the_engine_allocates(path, sequences):
    weights, lines = Weights(path, 0, lambda: True), []
    listener = api.llama_log_callback(lambda level, text, _: lines.append(text.decode()))
    api.llama_log_set(listener, None)
    try:
        Context(weights, window=2048, sequences=sequences, threads=1, batch=512, draft=0).free()
    finally:
        api.llama_log_set(llama.log_callback, None)
        weights.free()
    allocated = sum(map(float, re.findall(r"KV buffer size = *([\d.]+) MiB", "".join(lines))))
    model = read_footprint(path)
    planned = sequences * 2048 * model.kv_per_token + model.fixed_state(2048, sequences)
    assert model.sliding_per_token and planned / 2**20 == pytest.approx(allocated, abs=0.011)


def test_gemma_4_is_planned_from_its_real_header(engine_source, monkeypatch):
    path = engine_source / "models" / "ggml-vocab-gemma-4.gguf"
    monkeypatch.setattr(
        Header, "tensor_bytes", lambda _: {f"blk.{n}.attn_output.weight": 1 for n in range(30)}
    )
    plan = plan_memory("", read_footprint(path), Memory(2**36, 2**36), MemoryRequest(32768))
    whole, sliding, mask = 5 * 2 * 1024 * 2, 25 * 8 * 512 * 2, 1024
    assert plan.state == 32768 * (whole + mask) + 1536 * sliding
    assert plan.snapshots >= 2 * 1024 * sliding


@pytest.mark.parametrize("sequences", [1, 3])
async def test_rewinding_forking_and_resuming_give_fresh_logits(path, tmp_path, script, sequences):
    options = {"threads": 1, "window": 2048, "sequences": sequences, "cache": CacheSettings(tmp_path, 2**28)}
    model = await LocalModel.load(path, **options)

    async def computed_after(conversation, text):
        conversation.append(UserTurn(text))
        tokens = conversation.tokens
        usage = (await script.reply(conversation, model, "Fine.")).usage
        np.testing.assert_allclose(script.logits[0], fresh_logits(path, tokens), atol=0.05)
        return usage.prompt_tokens - usage.cached_tokens

    def numbers(start):
        """More tokens than the sliding layers have cells for."""
        return " ".join(map(str, range(start, start + 200)))

    conversation = model.start("Be brief.", ())
    await computed_after(conversation, numbers(100))
    mark, fork = conversation.mark(), conversation.fork()
    await computed_after(fork, numbers(300))
    await computed_after(conversation, numbers(500))
    conversation.rewind(mark)
    assert await computed_after(conversation, "Other.") < 30
    await model.close()

    model = await LocalModel.load(path, **options)
    resumed = model.start("Be brief.", ())
    for turn in conversation.turns:
        resumed.append(turn)
    assert await computed_after(resumed, "More.") < 30
    await model.close()
