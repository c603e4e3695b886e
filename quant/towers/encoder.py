"""What every tower shares: a vision transformer's settings, and how it wants pixels."""

from pathlib import Path

from gguf import GGUFWriter
from pydantic import AliasChoices, BaseModel, Field

from quant.documents import Count, ModelConfig, Scale, read_document, read_optional_document
from quant.errors import unsupported
from quant.tensor import Tensor
from quant.weights import Weights

CHANNELS = 3


class EncoderConfig(BaseModel):
    hidden_size: Count = 1152
    intermediate_size: Count
    num_hidden_layers: Count = Field(validation_alias=AliasChoices("num_hidden_layers", "depth"))
    num_attention_heads: Count = Field(16, validation_alias=AliasChoices("num_attention_heads", "num_heads"))
    patch_size: Count
    hidden_act: str = "gelu_pytorch_tanh"
    layer_norm_eps: Scale = 1e-6


class TextWidth(ModelConfig):
    hidden_size: Count


class Size(BaseModel):
    longest_edge: Count | None = None


class Preprocessor(BaseModel):
    """The defaults are those that both families publish. Quantised copies often leave the file out."""

    image_mean: tuple[float, float, float] = (0.5, 0.5, 0.5)
    image_std: tuple[Scale, Scale, Scale] = (0.5, 0.5, 0.5)
    size: Size = Size()


class Processor(BaseModel):
    image_processor: Preprocessor | None = None


def read_preprocessor(folder: Path) -> Preprocessor:
    """transformers 5 keeps it inside the processor's file."""
    nested = read_optional_document(folder / "processor_config.json", Processor).image_processor
    return nested or read_optional_document(folder / "preprocessor_config.json", Preprocessor)


def add_encoder(folder: Path, config: EncoderConfig, image_size: int, writer: GGUFWriter) -> int:
    """Writes the settings, and returns the width of the language model."""
    if config.hidden_act != "gelu_pytorch_tanh":
        raise unsupported(f"the activation {config.hidden_act} in its vision tower")
    if config.hidden_size % config.num_attention_heads:
        raise unsupported("heads that do not add up to its vision tower's width")
    width = read_document(folder / "config.json", TextWidth).hidden_size
    preprocessor = read_preprocessor(folder)
    writer.add_clip_has_vision_encoder(True)
    writer.add_vision_projection_dim(width)
    writer.add_vision_image_size(image_size)
    writer.add_vision_patch_size(config.patch_size)
    writer.add_vision_embedding_length(config.hidden_size)
    writer.add_vision_feed_forward_length(config.intermediate_size)
    writer.add_vision_block_count(config.num_hidden_layers)
    writer.add_vision_head_count(config.num_attention_heads)
    writer.add_vision_attention_layernorm_eps(config.layer_norm_eps)
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean(preprocessor.image_mean)
    writer.add_vision_image_std(preprocessor.image_std)
    return width


def biased(weights: Weights, name: str, published: str, *shape: int) -> dict[str, Tensor]:
    """A norm, a linear layer or a convolution."""
    return {
        f"{name}.weight": weights.take(f"{published}.weight", *shape),
        f"{name}.bias": weights.take(f"{published}.bias", shape[0]),
    }
