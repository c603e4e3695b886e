"""Tiny random vision encoders, and the logits that llama.cpp's own helper gives after pictures."""

import ctypes
import os
from itertools import groupby

import gguf
import numpy as np
from llama_cpp import mtmd_cpp as mtmd

from inference.llama import Weights, api
from inference.llama_context import Context, Span
from inference.picture import Picture

_WIDTH, _PATCH, _GRID = 32, 16, 16


def noise(seed, width=256, height=160):
    return Picture.of(width, height, np.random.default_rng(seed).bytes(3 * width * height))


def write_projector(path, kind, model_width):
    """A `qwen3vl_merger` has M-RoPE, and a `gemma3` has 64 tokens that all attend to each other."""
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(kind)
    writer.add_vision_projection_dim(model_width)
    writer.add_vision_image_size(_PATCH * _GRID)
    writer.add_vision_patch_size(_PATCH)
    writer.add_vision_embedding_length(_WIDTH)
    writer.add_vision_feed_forward_length(_WIDTH)
    writer.add_vision_block_count(1)
    writer.add_vision_head_count(2)
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    writer.add_vision_use_gelu(True)
    patches, square = (_WIDTH, 3, _PATCH, _PATCH), (_WIDTH, _WIDTH)
    layers = {"v.patch_embd": patches, "v.post_ln": (_WIDTH,)}
    layers |= {f"v.blk.0.{name}": (_WIDTH,) for name in ("ln1", "ln2")}
    layers |= {f"v.blk.0.{name}": square for name in ("attn_out", "ffn_up", "ffn_down")}
    shapes = {"v.position_embd.weight": (_GRID**2, _WIDTH)}
    if kind == "gemma3":
        writer.add_vision_projector_scale_factor(2)
        layers |= {f"v.blk.0.attn_{name}": square for name in "qkv"}
        shapes |= {"mm.input_projection.weight": (_WIDTH, model_width), "mm.soft_emb_norm.weight": (_WIDTH,)}
    else:
        writer.add_vision_spatial_merge_size(2)
        layers |= {"v.blk.0.attn_qkv": (3 * _WIDTH, _WIDTH)}
        layers |= {"mm.0": (4 * _WIDTH, 4 * _WIDTH), "mm.2": (model_width, 4 * _WIDTH)}
        shapes |= {"v.patch_embd.weight.1": patches}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        is_scale = len(shape) == 1 and name.endswith("weight")
        writer.add_tensor(
            name, (np.ones(shape) if is_scale else random.normal(0, 0.1, shape)).astype(np.float32)
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def helper_logits(path, projector, tokens, pictures):
    """Each run of negative tokens is the next picture. The helper says at which position the text goes on."""
    weights = Weights(path, 0, lambda: True)
    context = Context(weights, window=2048, sequences=1, threads=1, batch=len(tokens), draft=0)
    params = mtmd.mtmd_context_params_default()
    params.n_threads, params.warmup = 1, False
    encoder = mtmd.mtmd_init_from_file(os.fsencode(projector), weights.handle, params)
    position, pictures = api.llama_pos(0), iter(pictures)
    for is_picture, run in groupby(tokens, lambda token: token < 0):
        if not is_picture:
            text = list(run)
            logits = context.decode([Span(0, position.value, text, True)])[0][0].copy()
            position.value += len(text)
            continue
        picture, chunks = next(pictures), mtmd.mtmd_input_chunks_init()
        pixels = (ctypes.c_uint8 * len(picture.pixels)).from_buffer_copy(picture.pixels)
        bitmap = mtmd.mtmd_bitmap_init(*picture.size, pixels)
        part = ctypes.pointer(mtmd.mtmd_input_part(None, bitmap))
        assert not mtmd.mtmd_tokenize_from_parts(encoder, chunks, ctypes.pointer(part), 1, False)
        chunk = mtmd.mtmd_input_chunks_get(chunks, 1)
        assert not mtmd.mtmd_helper_eval_chunk_single(
            encoder, context._context, chunk, position.value, 0, len(tokens), False, ctypes.byref(position)
        )
        mtmd.mtmd_input_chunks_free(chunks)
        mtmd.mtmd_bitmap_free(bitmap)
    mtmd.mtmd_free(encoder)
    context.free()
    weights.free()
    return logits
