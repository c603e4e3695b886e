"""A tiny random checkpoint that needs no torch, and ways to spoil it."""

import json
import shutil

import numpy as np
import safetensors.numpy
from ml_dtypes import bfloat16

SHORT_VOCABULARY = 512
SHORT_TOKENS = np.random.default_rng(0).integers(17, 480, 48).tolist()

TINY = {
    "vocab_size": 49184,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 2,
}
SMOLLM3 = {
    "model_type": "smollm3",
    "hidden_act": "silu",
    "no_rope_layer_interval": 4,
    "rms_norm_eps": 1e-6,
    "rope_parameters": {"rope_theta": 2_000_000.0, "rope_type": "default"},
    "tie_word_embeddings": True,
}


def save_smollm3(folder, tokenizer_folder, **settings):
    config = TINY | SMOLLM3 | settings
    hidden, inner, layers = config["hidden_size"], config["intermediate_size"], config["num_hidden_layers"]
    config["no_rope_layers"] = [int((number + 1) % 4 != 0) for number in range(layers)]
    keys = hidden * config["num_key_value_heads"] // config["num_attention_heads"]
    layer = {
        "input_layernorm": (hidden,),
        "self_attn.q_proj": (hidden, hidden),
        "self_attn.k_proj": (keys, hidden),
        "self_attn.v_proj": (keys, hidden),
        "self_attn.o_proj": (hidden, hidden),
        "post_attention_layernorm": (hidden,),
        "mlp.gate_proj": (inner, hidden),
        "mlp.up_proj": (inner, hidden),
        "mlp.down_proj": (hidden, inner),
    }
    shapes = {"model.embed_tokens": (config["vocab_size"], hidden), "model.norm": (hidden,)}
    shapes |= {f"model.layers.{n}.{name}": shape for n in range(layers) for name, shape in layer.items()}
    if not config["tie_word_embeddings"]:
        shapes["lm_head"] = shapes["model.embed_tokens"]
    random = np.random.default_rng(0)
    arrays = {
        f"{name}.weight": random.normal("norm" in name, 0.15, shape).astype(bfloat16)
        for name, shape in shapes.items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    save_arrays(folder, arrays)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "generation_config.json").write_text(json.dumps({"bos_token_id": 1, "eos_token_id": 2}))
    copy_tokenizer(tokenizer_folder, folder)
    return folder


def load_arrays(folder):
    return safetensors.numpy.load_file(folder / "model.safetensors")


def save_arrays(folder, arrays):
    safetensors.numpy.save_file(arrays, folder / "model.safetensors", {"format": "pt"})


def copy_tokenizer(source, folder):
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(source / name, folder)


def save_short_tokenizer(folder, source):
    """The first 480 tokens of a real one: most of a tiny model's time goes on its vocabulary."""
    definition = json.loads((source / "tokenizer.json").read_text())
    bpe = definition["model"]
    bpe["vocab"] = {text: number for text, number in bpe["vocab"].items() if number < 480}
    bpe["merges"] = [
        merge for merge in bpe["merges"] if {*merge.split(), merge.replace(" ", "")} <= bpe["vocab"].keys()
    ]
    (folder / "tokenizer.json").write_text(json.dumps(definition))
    shutil.copy(source / "tokenizer_config.json", folder)
    return folder


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
