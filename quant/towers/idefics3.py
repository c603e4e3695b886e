"""SmolVLM's tower: SigLIP, whose patches are folded together and projected by one matrix."""

from pathlib import Path

from gguf import GGUFWriter, VisionProjectorType
from pydantic import BaseModel

from quant.documents import Count, read_document
from quant.errors import unsupported
from quant.tensor import Tensor
from quant.towers.encoder import CHANNELS, EncoderConfig, add_encoder, biased, read_preprocessor
from quant.weights import Weights


class SiglipConfig(EncoderConfig):
    intermediate_size: Count = 3072
    num_hidden_layers: Count = 12
    patch_size: Count = 32
    image_size: Count = 224


class Config(BaseModel):
    vision_config: SiglipConfig
    scale_factor: Count = 2


def convert(folder: Path, weights: Weights, writer: GGUFWriter) -> dict[str, Tensor]:
    config = read_document(folder / "config.json", Config)
    tower = config.vision_config
    hidden, inner, patch = tower.hidden_size, tower.intermediate_size, tower.patch_size
    if inner == hidden:
        # mtmd would take it for an old file, and swap the two matrices.
        raise unsupported("a square feed-forward in its vision tower")
    width = add_encoder(folder, tower, tower.image_size, writer)
    writer.add_clip_projector_type(VisionProjectorType.IDEFICS3)
    writer.add_vision_projector_scale_factor(config.scale_factor)
    writer.add_vision_preproc_image_size(read_preprocessor(folder).size.longest_edge or tower.image_size)

    root = "model.vision_model"
    tensors = {
        **biased(
            weights, "v.patch_embd", f"{root}.embeddings.patch_embedding", hidden, CHANNELS, patch, patch
        ),
        "v.position_embd.weight": weights.take(
            f"{root}.embeddings.position_embedding.weight", (tower.image_size // patch) ** 2, hidden
        ),
        **biased(weights, "v.post_ln", f"{root}.post_layernorm", hidden),
        "mm.model.fc.weight": weights.take(
            "model.connector.modality_projection.proj.weight", width, hidden * config.scale_factor**2
        ),
    }
    for layer in range(tower.num_hidden_layers):
        for name, published, shape in (
            ("ln1", "layer_norm1", (hidden,)),
            ("ln2", "layer_norm2", (hidden,)),
            *(
                (f"attn_{part}", f"self_attn.{part}_proj", (hidden, hidden))
                for part in ("q", "k", "v", "out")
            ),
            ("ffn_up", "mlp.fc1", (inner, hidden)),
            ("ffn_down", "mlp.fc2", (hidden, inner)),
        ):
            tensors |= biased(
                weights, f"v.blk.{layer}.{name}", f"{root}.encoder.layers.{layer}.{published}", *shape
            )
    return tensors
