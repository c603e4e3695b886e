"""GPTQ and FP8 checkpoints, against a twin that holds the same values as plain floats."""

import json

import numpy as np
import pytest
import torch

from quant.convert import Conversion
from quant.errors import ModelError
from tests.quant.checkpoints import SHORT_TOKENS, SHORT_VOCABULARY, edit
from tests.quant.engine import (
    contents,
    converted,
    encodings_with_the_same_values,
    logits,
    relative_error,
    stored,
)
from tests.quant.oracle import expected_logits, save_tiny
from tests.quant.packing import ROUTED_EXPERTS, as_fp8, as_gptq, load, save, shard
from tests.tiny_hybrid import save_tiny_hybrid

pytestmark = pytest.mark.slow

QWEN_FP8 = {"quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [128, 128]}
COMPRESSED = {"quant_method": "compressed-tensors", "format": "float-quantized"}
COMPRESSED_BLOCKS = COMPRESSED | {"config_groups": {"group_0": {"weights": {"block_structure": [48, 96]}}}}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """So that pieces start and end inside heads, experts and scale blocks, as in a large model."""
    monkeypatch.setattr("quant.writing.PIECE_VALUES", 25_000)


@pytest.fixture(scope="module")
def llama(tmp_path_factory, short_tokenizer):
    sizes = {"vocab_size": SHORT_VOCABULARY, "hidden_size": 128, "intermediate_size": 224}
    return save_tiny(tmp_path_factory.mktemp("llama"), short_tokenizer, "llama", num_hidden_layers=2, **sizes)


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory, short_tokenizer):
    """Every expert is active: among random ones, rounding alone now and then changes which are chosen."""
    sizes = {"vocab_size": SHORT_VOCABULARY, "num_experts_per_tok": 8}
    return save_tiny_hybrid(tmp_path_factory.mktemp("moe"), short_tokenizer, None, **sizes)


@pytest.mark.parametrize(
    ("settings", "encoding"),
    [
        pytest.param({}, "Q4_0", id="symmetric, storing 7"),
        pytest.param({"stores_zero": True}, "Q4_0", id="symmetric, storing 8 as Qwen does"),
        pytest.param({"checkpoint_format": "gptq_v2"}, "Q4_0", id="symmetric v2"),
        pytest.param({"group_size": 128}, "Q4_0", id="a short last group"),
        pytest.param({"group_size": -1}, "Q4_0", id="one group"),
        pytest.param({"group_size": -1, "desc_act": True}, "Q4_0", id="act-order in one group"),
        pytest.param({"pattern": r"_proj|lm_head"}, "Q4_0", id="the head too"),
        pytest.param({"sym": False}, "Q4_1", id="asymmetric"),
        pytest.param({"sym": False, "checkpoint_format": "gptq_v2"}, "Q4_1", id="asymmetric v2"),
        pytest.param({"bits": 8}, "Q8_0", id="8 bits"),
        pytest.param({"bits": 8, "stores_zero": True}, "Q8_0", id="8 bits, storing 128"),
        pytest.param({"bits": 8, "sym": False}, "F32", id="8 bits, asymmetric"),
        pytest.param({"desc_act": True}, "F32", id="act-order"),
        pytest.param({"desc_act": True, "sym": False}, "F32", id="act-order, asymmetric"),
        pytest.param({"group_size": 16}, "F32", id="groups smaller than a block"),
        pytest.param({"dynamic": {"+:.*q_proj": {"bits": 8, "group_size": 64}}}, "Q8_0", id="mixed bits"),
        pytest.param({"dynamic": {"+:.*q_proj": {"sym": False}}}, "Q4_1", id="mixed symmetry"),
    ],
)
def test_gptq_variants(settings, encoding, llama, tmp_path):
    packed, twin = as_gptq(llama, tmp_path, **settings)
    assert encodings_with_the_same_values(packed, twin)["blk.1.attn_q.weight"] == encoding
    model = stored(packed)
    assert contents(model)["blk.1.attn_q.weight"][0] == encoding.replace("F32", "Q8_0")
    assert relative_error(logits(model, SHORT_TOKENS), expected_logits(twin, SHORT_TOKENS)) < 0.1


@pytest.mark.parametrize(("active", "tolerance"), [(8, 0.1), (2, 0.2)])
def test_hybrid_as_qwen_publishes_it_in_gptq(active, tolerance, short_tokenizer, tmp_path):
    sizes = {"vocab_size": SHORT_VOCABULARY, "num_experts_per_tok": active}
    source = save_tiny_hybrid(tmp_path / "source", short_tokenizer, None, **sizes)
    packed, twin = as_gptq(source, tmp_path, ROUTED_EXPERTS, stores_zero=True, group_size=128)
    shard(packed, 3)
    encodings_with_the_same_values(packed, twin)
    model = stored(packed)
    encodings = {name: encoding for name, (encoding, _) in contents(model).items()}
    assert {encodings[f"blk.2.ffn_{part}_exps.weight"] for part in ("gate", "up", "down")} == {"Q4_0"}
    large = ("token_embd", "output", "blk.0.attn_qkv", "blk.3.attn_q", "blk.1.ffn_up_shexp")
    assert {encodings[f"{name}.weight"] for name in large} == {"Q6_K"}
    # Its rows are too short for Q6_K's blocks.
    assert encodings["blk.1.ffn_down_shexp.weight"] == "Q8_0"
    assert encodings["blk.0.ffn_gate_inp.weight"] == "F32"
    assert relative_error(logits(model, SHORT_TOKENS), expected_logits(twin, SHORT_TOKENS)) < tolerance


@pytest.mark.parametrize(("settings", "encoding"), [({}, "Q4_0"), ({"sym": False}, "Q4_1")])
def test_value_heads_are_reordered_while_packed(settings, encoding, hybrid, tmp_path):
    packed, twin = as_gptq(hybrid, tmp_path, **settings)
    encodings = encodings_with_the_same_values(packed, twin)
    assert {encodings[f"blk.0.{name}.weight"] for name in ("attn_qkv", "attn_gate", "ssm_out")} == {encoding}
    assert relative_error(logits(stored(packed), SHORT_TOKENS), expected_logits(twin, SHORT_TOKENS)) < 0.05


def test_value_heads_narrower_than_a_block(short_tokenizer, tmp_path):
    sizes = {"vocab_size": SHORT_VOCABULARY, "linear_key_head_dim": 16, "linear_value_head_dim": 16}
    source = save_tiny_hybrid(tmp_path / "source", short_tokenizer, None, "qwen3_5", **sizes)
    assert encodings_with_the_same_values(*as_gptq(source, tmp_path))["blk.0.ssm_out.weight"] == "F32"


def test_experts_that_were_left_unquantised(hybrid, tmp_path):
    encodings = encodings_with_the_same_values(*as_gptq(hybrid, tmp_path, r"experts\.(\d\.up|[0-5]\.down)"))
    assert [encodings[f"blk.0.ffn_{part}_exps.weight"] for part in ("up", "down")] == ["Q4_0", "F32"]


def test_files_as_autogptq_wrote_them(llama, tmp_path):
    packed, twin = as_gptq(llama, tmp_path, group_size=64)
    edit(packed / "config.json", quantization_config=None)
    (packed / "quantize_config.json").write_text(json.dumps({"bits": 4, "group_size": 64, "sym": True}))
    tensors = {name: tensor for name, tensor in load(packed).items() if not name.endswith("g_idx")}
    save(packed, tensors | {"model.layers.0.mlp.up_proj.bias": torch.zeros(224, dtype=torch.float16)})
    (packed / "model.safetensors").rename(packed / "gptq_model-4bit-64g.safetensors")
    assert encodings_with_the_same_values(packed, twin)["blk.0.ffn_down.weight"] == "Q4_0"


def test_gptq_keeps_more_bits_for_the_rest_when_4_are_asked_for(llama, tmp_path):
    packed, _ = as_gptq(llama, tmp_path)
    assert contents(converted(packed, packed, "Q4_0"))["token_embd.weight"][0] == "Q8_0"


@pytest.mark.parametrize(
    ("settings", "suffix", "block", "options"),
    [
        pytest.param(QWEN_FP8, "_scale_inv", (128, 128), {}, id="Qwen's blocks"),
        pytest.param(
            QWEN_FP8, "_scale_inv", (128, 128), {"fused": True, "pattern": r"\.experts"}, id="fused"
        ),
        pytest.param(COMPRESSED_BLOCKS, "_scale", (48, 96), {}, id="blocks that overhang"),
        pytest.param(COMPRESSED, "_scale", (1, None), {}, id="channels"),
        pytest.param(COMPRESSED, "_scale", (None, None), {}, id="tensors"),
    ],
)
def test_fp8_variants(settings, suffix, block, options, hybrid, tmp_path):
    packed, twin = as_fp8(hybrid, tmp_path, settings, suffix, block, **options)
    encodings_with_the_same_values(packed, twin)
    assert relative_error(logits(stored(packed), SHORT_TOKENS), expected_logits(twin, SHORT_TOKENS)) < 0.05


@pytest.mark.parametrize(
    ("part", "spoil", "named"),
    [
        ("qzeros", lambda zeros: zeros - 1, "not symmetric"),
        ("qzeros", None, "lacks the tensor"),
        ("g_idx", lambda groups: groups + 1, "belong to no group"),
        ("g_idx", lambda groups: groups[1:], "has the shape"),
        ("scales", lambda scales: scales[1:], "has the shape"),
        ("qweight", lambda words: words[:12], "3-bit GPTQ"),
        ("qweight", lambda words: words.T, "has the shape"),
        ("qweight", lambda words: words.short(), "packed as I16"),
        ("bias", lambda _: torch.ones(224), "unknown tensor"),
    ],
)
def test_bad_gptq_arrays_are_refused_before_writing(part, spoil, named, llama, tmp_path):
    packed, _ = as_gptq(llama, tmp_path)
    tensors, name = load(packed), f"model.layers.1.mlp.up_proj.{part}"
    array = tensors.pop(name, None)
    save(packed, tensors | ({name: spoil(array)} if spoil else {}))
    with pytest.raises(ModelError, match=named):
        Conversion(packed, "model")


@pytest.mark.parametrize("factor", [np.nan, 1e9])
def test_scales_that_do_not_fit_leave_no_model(factor, llama, tmp_path):
    packed, _ = as_gptq(llama, tmp_path)
    tensors, name = load(packed), "model.layers.1.mlp.up_proj.scales"
    save(packed, tensors | {name: tensors[name].float() * factor})
    with pytest.raises(ModelError, match=r"blk\.1\.ffn_up\.weight hold invalid data"):
        stored(packed)
    assert not list((tmp_path / "store").rglob("*.gguf"))
