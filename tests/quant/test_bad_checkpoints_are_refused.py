import json
import os

import numpy as np
import pytest
from ml_dtypes import float8_e4m3fn

from quant.errors import ModelError
from quant.store import ModelStore
from tests.quant.checkpoints import SHORT_VOCABULARY, edit, load_arrays, save_arrays
from tests.tiny_hybrid import save_tiny_hybrid


def refusal(checkpoint):
    store = ModelStore(checkpoint.parent / "store")
    with pytest.raises(ModelError) as caught:
        store.resolve(str(checkpoint), lambda _: None)
    assert store.list() == []
    assert not list((checkpoint.parent / "store").rglob("*.gguf"))
    assert str(caught.value).isprintable()
    return str(caught.value)


@pytest.mark.parametrize(
    ("file", "changes", "named"),
    [
        ("config.json", {"model_type": "mamba\n\x1b[2J"}, "architecture mamba"),
        ("config.json", {"rope_parameters": {"rope_type": "yarn"}}, "yarn rope"),
        ("config.json", {"rope_scaling": {"type": "dynamic"}}, "dynamic rope"),
        ("config.json", {"rope_scaling": {"type": "llama3"}}, "llama3 rope"),
        ("config.json", {"no_rope_layers": [1, 0, 1, 0]}, "no_rope_layers"),
        ("config.json", {"use_sliding_window": True}, "sliding-window"),
        ("config.json", {"hidden_act": "gelu"}, "gelu"),
        ("config.json", {"hidden_size": "wide"}, "hidden_size"),
        ("config.json", {"intermediate_size": 128}, "has the shape (96, 64)"),
        ("config.json", {"num_hidden_layers": 3}, "unknown tensor model.layers.3."),
        ("config.json", {"num_hidden_layers": 10**9}, "lacks the tensor model.layers.4."),
        ("config.json", {"tie_word_embeddings": False}, "lacks the tensor lm_head.weight"),
        ("generation_config.json", {"eos_token_id": [3, 4, 5, 6]}, "5 tokens that end a reply"),
        ("generation_config.json", {"top_k": 2**40}, "top_k"),
        ("tokenizer.json", {"pre_tokenizer": {"type": "Metaspace"}}, "Metaspace"),
        ("tokenizer.json", {"normalizer": {"type": "Lowercase"}}, "Lowercase"),
        ("tokenizer.json", {"model": {"type": "Unigram", "vocab": [["a", 0.0]]}}, "Unigram"),
        ("tokenizer.json", {"model": {"byte_fallback": True, "vocab": {}}}, "SentencePiece"),
        ("tokenizer.json", {"added_tokens": [{"id": 60000, "content": "x"}]}, "more tokens than the model"),
    ],
)
def test_settings_are_refused_by_name(file, changes, named, tiny):
    edit(tiny / file, **changes)
    assert named in refusal(tiny)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"quant_method": "awq", "bits": 4, "version": "GEMV"}, "AWQ in the gemv format"),
        ({"quant_method": "awq", "bits": 8}, "8-bit AWQ"),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, "bitsandbytes"),
        ({"quant_method": "modelopt", "quant_algo": "W4A8_AWQ"}, "modelopt W4A8_AWQ"),
        ({"quant_method": "compressed-tensors", "format": "mxfp4-pack-quantized"}, "mxfp4-pack-quantized"),
        ({"quant_method": "gptq", "checkpoint_format": "marlin"}, "marlin"),
        ({"quant_method": "gptq", "is_marlin_format": True}, "marlin"),
        ({"quant_method": "gptq", "bits": 3}, "3-bit GPTQ"),
        ({"quant_method": "gptq", "bits": 2}, "2-bit GPTQ"),
        ({"bits": 4, "group_size": 64}, "an unnamed method"),
    ],
)
def test_other_quantisations_are_refused_from_the_settings_alone(settings, named, tiny):
    (tiny / "model.safetensors").unlink()
    edit(tiny / "config.json", quantization_config=settings)
    message = refusal(tiny)
    assert named in message
    assert "GGUF, GPTQ (4 or 8 bits), AWQ, NVFP4, FP8 or 16-bit" in message


def test_a_scheme_that_is_named_in_a_file_of_its_own(tiny):
    (tiny / "hf_quant_config.json").write_text('{"quantization": {"quant_algo": "NVFP4_AWQ"}}')
    assert "quantised by NVFP4_AWQ" in refusal(tiny)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"layer_types": ["linear_attention", "full_attention", "full_attention"]}, "regular interval"),
        ({"linear_value_head_dim": 64}, "differ in size"),
        ({"linear_num_value_heads": 3}, "unequal numbers"),
        ({"linear_num_value_heads": 2**30}, "has the shape"),
        ({"num_experts_per_tok": 9}, "more active experts"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "yarn rope"),
        ({"rope_parameters": {"partial_rotary_factor": 2}}, "512 rotated values"),
    ],
)
def test_hybrid_settings_are_refused_by_name(changes, named, short_tokenizer, tmp_path):
    checkpoint = save_tiny_hybrid(tmp_path / "moe", short_tokenizer, None, vocab_size=SHORT_VOCABULARY)
    text = json.loads((checkpoint / "config.json").read_text())["text_config"]
    edit(checkpoint / "config.json", text_config=text | changes)
    assert named in refusal(checkpoint)


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json", "config.json"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_truncated_files(file, share, tiny):
    os.truncate(tiny / file, int((tiny / file).stat().st_size * share))
    assert file in refusal(tiny)


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json"])
def test_missing_files(file, tiny):
    (tiny / file).unlink()
    assert f"{file} is missing" in refusal(tiny)


def test_template_that_is_not_text(tiny):
    (tiny / "chat_template.jinja").write_bytes(b"\xff\xfe")
    assert "chat_template.jinja" in refusal(tiny)


def test_index_cannot_reach_outside_its_folder(tiny):
    (tiny / "model.safetensors").rename(tiny.parent / "other.safetensors")
    (tiny / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../other.safetensors"}}')
    assert "outside its folder" in refusal(tiny)


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda weight: weight.astype(float8_e4m3fn), "F8_E4M3"),
        (lambda weight: np.full_like(weight, np.inf), "invalid data"),
    ],
)
def test_unusable_weights(spoil, named, tiny):
    tensors = load_arrays(tiny)
    tensors["model.layers.1.mlp.up_proj.weight"] = spoil(tensors["model.layers.1.mlp.up_proj.weight"])
    save_arrays(tiny, tensors)
    assert named in refusal(tiny)
