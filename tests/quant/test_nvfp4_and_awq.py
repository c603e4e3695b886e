"""NVFP4 and AWQ checkpoints, against a twin of plain floats that compressed-tensors has dequantised."""

import json

import pytest
import torch

from quant.errors import ModelError
from tests.quant.checkpoints import SHORT_TOKENS, SHORT_VOCABULARY, edit
from tests.quant.engine import contents, encodings_with_the_same_values, logits, relative_error, stored
from tests.quant.four_bits import MODELOPT, as_awq, as_compressed_nvfp4, as_modelopt, nvfp4_values
from tests.quant.oracle import expected_logits, save_tiny
from tests.quant.packing import ROUTED_EXPERTS, load, save, shard
from tests.tiny_hybrid import save_tiny_hybrid

pytestmark = pytest.mark.slow

# The two scales of a weight may be multiplied or divided in either order.
LAST_BITS = 4e-7
UP = "model.layers.1.mlp.up_proj"


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """So that pieces start and end inside words and experts, as in a large model."""
    monkeypatch.setattr("quant.writing.PIECE_VALUES", 25_000)


@pytest.fixture(scope="module")
def decoder(tmp_path_factory, short_tokenizer):
    def make(model_type="llama", **settings):
        sizes = {"vocab_size": SHORT_VOCABULARY, "hidden_size": 128, "intermediate_size": 256} | settings
        return save_tiny(
            tmp_path_factory.mktemp("tiny"), short_tokenizer, model_type, num_hidden_layers=2, **sizes
        )

    return make


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory, short_tokenizer):
    sizes = {"vocab_size": SHORT_VOCABULARY, "num_experts_per_tok": 8}
    return save_tiny_hybrid(tmp_path_factory.mktemp("moe"), short_tokenizer, None, **sizes)


def logit_error(model, twin):
    return relative_error(logits(model, SHORT_TOKENS), expected_logits(twin, SHORT_TOKENS))


def test_hybrid_as_apodex_publishes_it_with_nvfp4_experts_and_the_rest_in_fp8(hybrid, tmp_path):
    settings = {"quant_method": "modelopt_mixed", "quant_algo": "MIXED_PRECISION"}
    pattern = r"language_model.*(_proj|in_proj_qkv|in_proj_z)\.weight"
    packed, twin = as_modelopt(hybrid, tmp_path, pattern, settings, ROUTED_EXPERTS)
    shard(packed, 3)
    encodings_with_the_same_values(packed, twin, LAST_BITS)
    model = stored(packed)
    encodings = {name: encoding for name, (encoding, _) in contents(model).items()}
    assert {encodings[f"blk.2.ffn_{part}_exps.weight"] for part in ("gate", "up", "down")} == {"NVFP4"}
    assert {encodings[f"{name}.weight"] for name in ("output", "blk.0.attn_qkv", "blk.1.ffn_up_shexp")} == {
        "Q6_K"
    }
    assert model.with_name(f"mmproj-{model.name}").exists()
    assert logit_error(model, twin) < 0.1


@pytest.mark.parametrize("pack", [as_modelopt, as_compressed_nvfp4])
def test_hybrid_with_every_matrix_in_nvfp4(pack, hybrid, tmp_path):
    packed, twin = pack(hybrid, tmp_path, r"(layers.*(_proj|in_proj_\w+|gate)|lm_head|mtp\.fc)\.weight")
    encodings = encodings_with_the_same_values(packed, twin, LAST_BITS)
    kept = ("output", "blk.0.attn_qkv", "blk.0.ssm_out", "blk.3.attn_q")
    assert {encodings[f"{name}.weight"] for name in kept} == {"NVFP4"}
    assert {encodings[f"blk.{name}.weight"] for name in ("0.ssm_alpha", "0.ffn_gate_inp", "4.attn_q")} == {
        "F32"
    }
    assert logit_error(stored(packed), twin) < 0.1


@pytest.mark.parametrize("model_type", ["llama", "smollm3", "qwen2", "qwen3", "qwen3_5"])
def test_the_engine_applies_every_scale_in_each_family(model_type, decoder, short_tokenizer, tmp_path):
    if model_type == "qwen3_5":
        source = save_tiny_hybrid(
            tmp_path / "dense", short_tokenizer, None, model_type, vocab_size=SHORT_VOCABULARY
        )
    else:
        source = decoder(model_type)
    packed, twin = as_compressed_nvfp4(source, tmp_path, r"(_proj|lm_head|embed_tokens)\.weight")
    assert encodings_with_the_same_values(packed, twin, LAST_BITS)["blk.1.ffn_down.weight"] == "NVFP4"
    assert logit_error(stored(packed), twin) < 0.1


def test_nvfp4_that_no_block_can_hold_is_dequantised(decoder, hybrid, tmp_path):
    narrow = as_modelopt(decoder(intermediate_size=208), tmp_path / "narrow")
    assert encodings_with_the_same_values(*narrow, LAST_BITS)["blk.1.ffn_down.weight"] == "F32"
    some = as_modelopt(hybrid, tmp_path / "some", r"experts\.[0-5]\.down")
    assert encodings_with_the_same_values(*some, LAST_BITS)["blk.0.ffn_down_exps.weight"] == "F32"


def test_every_code_under_every_scale(decoder, tmp_path):
    packed, twin = as_compressed_nvfp4(decoder(), tmp_path)
    tensors = load(packed)
    scales = torch.arange(256, dtype=torch.uint8).repeat_interleave(8).reshape(256, 8)
    arrays = {
        "weight_packed": (torch.arange(256 * 64) * 37 % 251).to(torch.uint8).reshape(256, 64),
        "weight_scale": scales.masked_fill(scales & 127 == 127, 0).view(torch.float8_e4m3fn),
        "weight_global_scale": torch.tensor([3000.0]),
    }
    save(packed, tensors | {f"{UP}.{part}": array for part, array in arrays.items()})
    save(twin, load(twin) | {f"{UP}.weight": nvfp4_values(arrays)})
    encodings_with_the_same_values(packed, twin, LAST_BITS)


@pytest.mark.parametrize("stated", [None, {"quant_method": "modelopt"}])
def test_modelopt_settings_in_a_file_of_their_own(stated, decoder, tmp_path):
    packed, _ = as_modelopt(decoder(), tmp_path)
    edit(packed / "config.json", quantization_config=stated)
    (packed / "hf_quant_config.json").write_text(
        json.dumps({"quantization": {"quant_algo": MODELOPT["quant_algo"]}})
    )
    assert contents(stored(packed))["blk.0.attn_q.weight"][0] == "NVFP4"


@pytest.mark.parametrize(
    ("settings", "encoding"),
    [
        pytest.param({}, "Q4_1", id="groups of 32"),
        pytest.param({"group_size": 128}, "Q4_1", id="groups of 128"),
        pytest.param({"symmetric": True}, "Q4_0", id="symmetric"),
        pytest.param({"group_size": 16}, "F32", id="groups smaller than a block"),
    ],
)
def test_awq_variants(settings, encoding, decoder, tmp_path):
    packed, twin = as_awq(decoder(), tmp_path, **settings)
    assert encodings_with_the_same_values(packed, twin)["blk.1.attn_q.weight"] == encoding
    assert logit_error(stored(packed), twin) < 0.1


def test_hybrid_in_awq(hybrid, tmp_path):
    packed, twin = as_awq(hybrid, tmp_path, group_size=128)
    encodings = encodings_with_the_same_values(packed, twin)
    assert {encodings[f"blk.0.{name}.weight"] for name in ("ffn_up_exps", "ssm_out")} == {"Q4_1"}
    assert logit_error(stored(packed), twin) < 0.1


@pytest.mark.parametrize(
    ("pack", "part", "spoil", "named"),
    [
        (as_modelopt, "weight_scale", lambda scales: scales[:, ::2], "has the shape"),
        (as_modelopt, "weight_scale", lambda scales: scales.view(torch.uint8), "other than NVFP4"),
        (
            as_modelopt,
            "weight_scale",
            lambda scales: (scales.float() * torch.nan).to(scales.dtype),
            "invalid data",
        ),
        (as_modelopt, "weight_scale_2", lambda scale: scale * torch.inf, "weight_scale_2 .* is inf"),
        (as_modelopt, "pre_quant_scale", lambda _: torch.ones(128), "unknown tensor"),
        (as_compressed_nvfp4, "weight_global_scale", lambda scale: scale * 0, "is 0.0"),
        (as_compressed_nvfp4, "weight_global_scale", None, "lacks the tensor"),
        (as_compressed_nvfp4, "weight_packed", lambda codes: codes.view(torch.int32), "other than NVFP4"),
        (as_awq, "qweight", lambda words: words.T, "has the shape"),
        (as_awq, "qweight", lambda words: words.short(), "AWQ packed as I16"),
    ],
)
def test_bad_arrays_leave_no_model(pack, part, spoil, named, decoder, tmp_path):
    packed, _ = pack(decoder(), tmp_path)
    tensors = load(packed)
    array = tensors.pop(f"{UP}.{part}", None)
    save(packed, tensors | ({f"{UP}.{part}": spoil(array)} if spoil else {}))
    with pytest.raises(ModelError, match=named):
        stored(packed)
    assert not list((tmp_path / "store").rglob("*.gguf"))
