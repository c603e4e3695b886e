"""What every family shares: the settings of a decoder, its two ends, and its usual layers."""

from collections.abc import Callable

from gguf import GGUFWriter

from quant.documents import Count, Scale
from quant.errors import unsupported
from quant.rope import RopeConfig, add_rope
from quant.tensor import Tensor
from quant.weights import Weights

Tensors = dict[str, Tensor]


class DecoderConfig(RopeConfig):
    """Defaults are transformers', which apply to a setting that config.json leaves out."""

    vocab_size: Count
    hidden_size: Count
    num_hidden_layers: Count
    num_attention_heads: Count
    num_key_value_heads: Count | None = None
    head_dim: Count | None = None
    max_position_embeddings: Count = 32768
    rms_norm_eps: Scale = 1e-6
    hidden_act: str = "silu"
    tie_word_embeddings: bool = False
    attention_bias: bool = False

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def rotated_size(self) -> int:
        return self.head_size


def convert_decoder(
    config: DecoderConfig,
    weights: Weights,
    writer: GGUFWriter,
    block: Callable[[int, str], Tensors],
    mtp: Tensors | None = None,
) -> Tensors:
    """`block` takes a layer's number and the start of its published names. An MTP layer follows the last."""
    if config.hidden_act != "silu":
        raise unsupported(f"the activation {config.hidden_act}")
    if config.rotated_size % 2 or not 0 < config.rotated_size <= config.head_size:
        raise unsupported(f"{config.rotated_size} rotated values in heads of {config.head_size}")
    writer.add_vocab_size(config.vocab_size)
    writer.add_block_count(config.num_hidden_layers + bool(mtp))
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.kv_heads)
    writer.add_key_length(config.head_size)
    writer.add_value_length(config.head_size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)

    table = (config.vocab_size, config.hidden_size)
    tensors = {
        "token_embd.weight": weights.take("model.embed_tokens.weight", *table),
        "output_norm.weight": weights.take("model.norm.weight", config.hidden_size),
    }
    tensors |= add_rope(config.rope, config.rotated_size, writer)
    if "lm_head.weight" in weights or not config.tie_word_embeddings:
        tensors["output.weight"] = weights.take("lm_head.weight", *table)
    for layer in range(config.num_hidden_layers):
        tensors |= {f"blk.{layer}.{name}": t for name, t in block(layer, f"model.layers.{layer}").items()}
    if mtp:
        writer.add_nextn_predict_layers(1)
        # When llama.cpp skips this layer, it takes its matrices' scales for surplus and refuses the file.
        tensors |= {
            f"blk.{config.num_hidden_layers}.{name}": each.without_scales() for name, each in mtp.items()
        }
    return tensors


def norms(config: DecoderConfig, weights: Weights, prefix: str, second: str = "ffn_norm") -> Tensors:
    return {
        "attn_norm.weight": weights.take(f"{prefix}.input_layernorm.weight", config.hidden_size),
        f"{second}.weight": weights.take(f"{prefix}.post_attention_layernorm.weight", config.hidden_size),
    }


def head_norms(config: DecoderConfig, weights: Weights, prefix: str) -> Tensors:
    return {
        f"attn_{part}_norm.weight": weights.take(f"{prefix}.self_attn.{part}_norm.weight", config.head_size)
        for part in "qk"
    }


def attention(
    config: DecoderConfig, weights: Weights, prefix: str, *, biased: str = "", gated: bool = False
) -> Tensors:
    """`biased` holds the letters of the projections that have a bias. A gate doubles each query head."""
    hidden = config.hidden_size
    queries, keys = config.num_attention_heads * config.head_size, config.kv_heads * config.head_size
    tensors: Tensors = {}
    for name, letter, shape in (
        ("attn_q", "q", (queries * 2 if gated else queries, hidden)),
        ("attn_k", "k", (keys, hidden)),
        ("attn_v", "v", (keys, hidden)),
        ("attn_output", "o", (hidden, queries)),
    ):
        tensors |= _linear(weights, name, f"{prefix}.self_attn.{letter}_proj", shape, letter in biased)
    return tensors


def projection_shapes(hidden: int, inner: int) -> dict[str, tuple[int, int]]:
    return {"gate": (inner, hidden), "up": (inner, hidden), "down": (hidden, inner)}


def feed_forward(
    weights: Weights, published: str, hidden: int, inner: int, *, biased: bool = False, suffix: str = ""
) -> Tensors:
    tensors: Tensors = {}
    for part, shape in projection_shapes(hidden, inner).items():
        tensors |= _linear(weights, f"ffn_{part}{suffix}", f"{published}.{part}_proj", shape, biased)
    return tensors


def _linear(weights: Weights, name: str, published: str, shape: tuple[int, int], biased: bool) -> Tensors:
    tensors = {f"{name}.weight": weights.take(f"{published}.weight", *shape)}
    if biased:
        tensors[f"{name}.bias"] = weights.take(f"{published}.bias", shape[0])
    return tensors
