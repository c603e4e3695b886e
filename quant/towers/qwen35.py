"""Qwen3.5's tower, which is Qwen3-VL's without its deep stack. It takes images of any size."""

import math
from dataclasses import replace
from pathlib import Path

from gguf import GGUFWriter, VisionProjectorType
from pydantic import BaseModel

from quant.documents import Count, read_document
from quant.errors import unsupported
from quant.rope import Rope
from quant.tensor import Tensor, stack
from quant.towers.encoder import CHANNELS, EncoderConfig, add_encoder, biased
from quant.weights import Weights

# mtmd has these built in.
FRAMES, MERGE, ROPE_THETA = 2, 2, 10_000


class TowerConfig(EncoderConfig):
    patch_size: Count = 16
    num_position_embeddings: Count = 2304
    rope_parameters: Rope | None = None


class Config(BaseModel):
    vision_config: TowerConfig


def convert(folder: Path, weights: Weights, writer: GGUFWriter) -> dict[str, Tensor]:
    tower = read_document(folder / "config.json", Config).vision_config
    hidden, inner, patch = tower.hidden_size, tower.intermediate_size, tower.patch_size
    if tower.rope_parameters and tower.rope_parameters.rope_theta != ROPE_THETA:
        raise unsupported(f"a rope_theta other than {ROPE_THETA} in its vision tower")
    side, merged = math.isqrt(tower.num_position_embeddings), hidden * MERGE**2
    width = add_encoder(folder, tower, side * patch, writer)
    writer.add_clip_projector_type(VisionProjectorType.QWEN3VL)
    writer.add_vision_spatial_merge_size(MERGE)

    root = "model.visual"
    tensors = {
        **biased(weights, "v.patch_embd", f"{root}.patch_embed.proj", hidden, CHANNELS, FRAMES, patch, patch),
        "v.position_embd.weight": weights.take(f"{root}.pos_embed.weight", side**2, hidden),
        **biased(weights, "v.post_ln", f"{root}.merger.norm", hidden),
        **biased(weights, "mm.0", f"{root}.merger.linear_fc1", merged, merged),
        **biased(weights, "mm.2", f"{root}.merger.linear_fc2", width, merged),
    }
    kernels = tensors["v.patch_embd.weight"]
    tensors |= {"v.patch_embd.weight": _frame(kernels, 0), "v.patch_embd.weight.1": _frame(kernels, 1)}
    for layer in range(tower.num_hidden_layers):
        for name, published, shape in (
            ("ln1", "norm1", (hidden,)),
            ("ln2", "norm2", (hidden,)),
            ("attn_qkv", "attn.qkv", (3 * hidden, hidden)),
            ("attn_out", "attn.proj", (hidden, hidden)),
            ("ffn_up", "mlp.linear_fc1", (inner, hidden)),
            ("ffn_down", "mlp.linear_fc2", (hidden, inner)),
        ):
            tensors |= biased(weights, f"v.blk.{layer}.{name}", f"{root}.blocks.{layer}.{published}", *shape)
    return tensors


def _frame(kernels: Tensor, frame: int) -> Tensor:
    """mtmd has no convolution over time, and adds one for each frame."""
    hidden, _, _, patch, _ = kernels.shape
    squares = [
        kernels.part(first, patch) for first in range(frame * patch, kernels.row_count, FRAMES * patch)
    ]
    return replace(stack(squares), shape=(hidden, CHANNELS, patch, patch))
