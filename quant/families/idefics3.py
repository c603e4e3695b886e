"""Idefics3 and SmolVLM, whose language model is a Llama."""

from pathlib import Path

from gguf import GGUFWriter

from quant.documents import read_document
from quant.errors import unsupported
from quant.families.decoder import Tensors
from quant.families.llama import LlamaConfig, convert_layout
from quant.weights import Weights


class TextConfig(LlamaConfig):
    model_type: str


def convert(folder: Path, weights: Weights, writer: GGUFWriter) -> Tensors:
    config = read_document(folder / "config.json", TextConfig)
    # Where `text_config` names no type, the whole model's shows through, and transformers takes Llama.
    if config.model_type not in ("llama", "idefics3", "smolvlm"):
        raise unsupported(f"the architecture {config.model_type} inside Idefics3")
    return convert_layout(config, weights, writer)
