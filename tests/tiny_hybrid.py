"""A tiny random model of Apodex's architecture, Qwen3.5-MoE, in the layout in which Qwen publishes it.

It is written without torch. The slow tests load it into transformers, which checks every name and shape.
It has a vision tower, which `quant.convert.TowerConversion` or the store makes a projector of.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import safetensors.numpy
import tokenizers
from ml_dtypes import bfloat16

MARKERS = ("<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>", "<think>", "</think>")

TEXT = {
    # Padded beyond the tokenizer, as Qwen's is.
    "vocab_size": 49184,
    "hidden_size": 256,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 256,
    "full_attention_interval": 4,
    "linear_conv_kernel_dim": 4,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "max_position_embeddings": 32768,
    "rms_norm_eps": 1e-6,
    "eos_token_id": 0,
    "mtp_num_hidden_layers": 1,
    "tie_word_embeddings": False,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 10_000_000,
        "partial_rotary_factor": 0.25,
        "mrope_interleaved": True,
        "mrope_section": [11, 11, 10],
    },
}
FEED_FORWARD = {
    "qwen3_5": {"intermediate_size": 128},
    "qwen3_5_moe": {
        "num_experts": 8,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 128,
        "shared_expert_intermediate_size": 128,
    },
}
VISION = {"depth": 2, "hidden_size": 32, "intermediate_size": 48, "num_heads": 2}
VISION_BLOCK = {
    "norm1": (32,),
    "norm2": (32,),
    "attn.qkv": (96, 32),
    "attn.proj": (32, 32),
    "mlp.linear_fc1": (48, 32),
    "mlp.linear_fc2": (32, 48),
}
VISION_WEIGHTS = {
    "patch_embed.proj": (32, 3, 2, 16, 16),
    **{f"blocks.{n}.{name}": shape for n in range(VISION["depth"]) for name, shape in VISION_BLOCK.items()},
    "merger.norm": (32,),
    "merger.linear_fc1": (128, 128),
}


def save_tiny_hybrid(
    folder: Path, tokenizer_from: Path, chat_template: str | None, model_type="qwen3_5_moe", **settings
) -> Path:
    """`tokenizer_from` is SmolLM2's checkpoint, whose template stays when none is given."""
    text = TEXT | FEED_FORWARD[model_type] | settings | {"model_type": f"{model_type}_text"}
    text["layer_types"] = [
        "linear_attention" if (layer + 1) % text["full_attention_interval"] else "full_attention"
        for layer in range(text["num_hidden_layers"])
    ]
    vision = VISION | {"out_hidden_size": text["hidden_size"]}
    config = {"model_type": model_type, "text_config": text, "vision_config": vision}
    config["tie_word_embeddings"] = text["tie_word_embeddings"]
    generator = np.random.default_rng(0)
    tensors = {name: _random(name, shape, generator) for name, shape in _shapes(text)}

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    generation = {"eos_token_id": [2, 0], "do_sample": True, "temperature": 1.0, "top_k": 20, "top_p": 0.95}
    (folder / "generation_config.json").write_text(json.dumps(generation))
    _save_tokenizer(folder, tokenizer_from, chat_template)
    return folder


def _shapes(text):
    hidden = text["hidden_size"]
    yield "model.language_model.embed_tokens.weight", (text["vocab_size"], hidden)
    yield "model.language_model.norm.weight", (hidden,)
    if not text["tie_word_embeddings"]:
        yield "lm_head.weight", (text["vocab_size"], hidden)
    layers = {f"model.language_model.layers.{n}": kind for n, kind in enumerate(text["layer_types"])}
    mtp = {"mtp.layers.0": "full_attention"} if text["mtp_num_hidden_layers"] else {}
    for prefix, kind in (layers | mtp).items():
        shapes = {"input_layernorm.weight": (hidden,), "post_attention_layernorm.weight": (hidden,)}
        shapes |= _full_attention(text) if kind == "full_attention" else _linear_attention(text)
        shapes |= _experts(text) if "num_experts" in text else _mlp("mlp", hidden, text["intermediate_size"])
        yield from ((f"{prefix}.{name}", shape) for name, shape in shapes.items())
    if mtp:
        yield "mtp.fc.weight", (hidden, 2 * hidden)
        for name in ("pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm"):
            yield f"mtp.{name}.weight", (hidden,)
    yield "model.visual.pos_embed.weight", (2304, 32)
    for name, shape in (VISION_WEIGHTS | {"merger.linear_fc2": (hidden, 128)}).items():
        yield f"model.visual.{name}.weight", shape
        yield f"model.visual.{name}.bias", shape[:1]


def _full_attention(text):
    hidden, head = text["hidden_size"], text["head_dim"]
    queries, keys = text["num_attention_heads"] * head, text["num_key_value_heads"] * head
    return {
        "self_attn.q_proj.weight": (2 * queries, hidden),
        "self_attn.k_proj.weight": (keys, hidden),
        "self_attn.v_proj.weight": (keys, hidden),
        "self_attn.o_proj.weight": (hidden, queries),
        "self_attn.q_norm.weight": (head,),
        "self_attn.k_norm.weight": (head,),
    }


def _linear_attention(text):
    hidden, heads = text["hidden_size"], text["linear_num_value_heads"]
    values = heads * text["linear_value_head_dim"]
    mixed = 2 * text["linear_num_key_heads"] * text["linear_key_head_dim"] + values
    return {
        "linear_attn.A_log": (heads,),
        "linear_attn.dt_bias": (heads,),
        "linear_attn.conv1d.weight": (mixed, 1, text["linear_conv_kernel_dim"]),
        "linear_attn.in_proj_a.weight": (heads, hidden),
        "linear_attn.in_proj_b.weight": (heads, hidden),
        "linear_attn.in_proj_qkv.weight": (mixed, hidden),
        "linear_attn.in_proj_z.weight": (values, hidden),
        "linear_attn.norm.weight": (text["linear_value_head_dim"],),
        "linear_attn.out_proj.weight": (hidden, values),
    }


def _experts(text):
    hidden, count, inner = text["hidden_size"], text["num_experts"], text["moe_intermediate_size"]
    return _mlp("mlp.shared_expert", hidden, text["shared_expert_intermediate_size"]) | {
        "mlp.shared_expert_gate.weight": (1, hidden),
        "mlp.gate.weight": (count, hidden),
        "mlp.experts.gate_up_proj": (count, 2 * inner, hidden),
        "mlp.experts.down_proj": (count, hidden, inner),
    }


def _mlp(prefix, hidden, inner):
    shapes = {"gate": (inner, hidden), "up": (inner, hidden), "down": (hidden, inner)}
    return {f"{prefix}.{part}_proj.weight": shape for part, shape in shapes.items()}


def _random(name, shape, generator):
    """Large enough that every tensor moves the logits, with a decay slow enough to remember."""
    values = generator.standard_normal(shape, np.float32)
    if name.endswith("A_log"):
        return values - 2
    if name.endswith("linear_attn.norm.weight") or re.search(r"visual.*norm\d?\.weight", name):
        return 1 + 0.2 * values
    if name.endswith("patch_embed.proj.weight"):
        return (values * values[0].size ** -0.5).astype(bfloat16)
    if name.endswith(("dt_bias", "embed_tokens.weight", "pos_embed.weight")):
        return values.astype(bfloat16)
    return (values * (0.2 if len(shape) == 1 else shape[-1] ** -0.5)).astype(bfloat16)


def _save_tokenizer(folder, source, chat_template):
    tokenizer = tokenizers.Tokenizer.from_file(str(source / "tokenizer.json"))
    # Qwen's markers are added tokens, but not special ones.
    tokenizer.add_tokens([tokenizers.AddedToken(text, special=False, normalized=False) for text in MARKERS])
    tokenizer.save(str(folder / "tokenizer.json"))
    shutil.copyfile(source / "tokenizer_config.json", folder / "tokenizer_config.json")
    if chat_template is not None:
        (folder / "chat_template.jinja").write_text(chat_template, "utf-8")
