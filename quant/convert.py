"""Turns a folder of safetensors into a GGUF file in one pass, and its vision tower into another."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from gguf import GGML_QUANT_VERSION, GGUFType, GGUFWriter
from pydantic import BaseModel

from quant.catalogue import Precision
from quant.documents import Count, Scale, read_document, read_optional_document
from quant.errors import unsupported
from quant.families import idefics3, llama, qwen, qwen35, qwen35_moe, smollm3
from quant.progress import OnProgress, Progress
from quant.quantise import quantised, tower_encoded
from quant.tensor import Tensor
from quant.tokenizer import add_tokenizer
from quant.towers import idefics3 as idefics3_tower
from quant.towers import qwen35 as qwen35_tower
from quant.weights import Weights
from quant.writing import write_gguf

Family = Callable[[Path, Weights, GGUFWriter], dict[str, Tensor]]
"""Writes a model's settings, and returns its tensors under llama.cpp's names."""

# From config.json's `model_type` to llama.cpp's architecture.
FAMILIES: dict[str, tuple[str, Family]] = {
    "llama": ("llama", llama.convert),
    "qwen2": ("qwen2", qwen.convert_qwen2),
    "qwen3": ("qwen3", qwen.convert_qwen3),
    "qwen3_5": ("qwen35", qwen35.convert),
    "qwen3_5_text": ("qwen35", qwen35.convert),
    "qwen3_5_moe": ("qwen35moe", qwen35_moe.convert),
    "qwen3_5_moe_text": ("qwen35moe", qwen35_moe.convert),
    "smollm3": ("smollm3", smollm3.convert),
    "idefics3": ("llama", idefics3.convert),
    "smolvlm": ("llama", idefics3.convert),
}
TOWERS: dict[str, Family] = {
    "qwen3_5": qwen35_tower.convert,
    "qwen3_5_moe": qwen35_tower.convert,
    "idefics3": idefics3_tower.convert,
    "smolvlm": idefics3_tower.convert,
}


class Identity(BaseModel):
    model_type: str


class Sampling(BaseModel):
    temperature: Scale | Literal[0] | None = None
    top_k: Count | Literal[0, -1] | None = None
    top_p: Scale | Literal[0] | None = None
    min_p: Scale | Literal[0] | None = None
    repetition_penalty: Scale | Literal[0] | None = None


class Output:
    """Creating one checks the checkpoint and settles the file's size, without reading the weights."""

    def __init__(self, label: str, writer: GGUFWriter, tensors: dict[str, Tensor]) -> None:
        self._label, self._writer, self._tensors = label, writer, tensors

    @property
    def size_bytes(self) -> int:
        return sum(tensor.size_bytes for tensor in self._tensors.values())

    def write(self, target: Path, on_progress: OnProgress) -> None:
        label, total = f"Converting {self._label}", self.size_bytes
        on_progress(Progress(label, 0, total))
        write_gguf(self._writer, self._tensors, target, lambda n: on_progress(Progress(label, n, total)))


class Conversion(Output):
    """The language model. Matrices of floats are quantised to `precision`, or with none keep their own."""

    def __init__(
        self,
        folder: Path,
        name: str,
        precision: Precision | None = None,
        on_progress: OnProgress = lambda _: None,
    ) -> None:
        architecture, family = family_of(folder)
        writer = _writer(architecture, name)
        weights = Weights(folder, f"Checking {name}", on_progress)
        tensors = family(folder, weights, writer)
        weights.require_all_taken()
        add_tokenizer(folder, tensors["token_embd.weight"].shape[0], writer)
        _add_sampling(read_optional_document(folder / "generation_config.json", Sampling), writer)
        # What a GPTQ publisher left in 16 bits is what suffers most from 4. Q8_0 has no fast kernel on x86.
        super().__init__(
            name, writer, quantised(tensors, "Q6_K" if precision and weights.are_gptq else precision)
        )


class TowerConversion(Output):
    """The vision tower, as the projector of the model called `name`."""

    def __init__(self, folder: Path, name: str, on_progress: OnProgress = lambda _: None) -> None:
        model_type = read_document(folder / "config.json", Identity).model_type
        if model_type not in TOWERS:
            raise unsupported(f"a vision tower in the architecture {model_type}")
        writer = _writer("clip", name)
        writer.add_type(GGUFType.MMPROJ)
        weights = Weights(folder, f"Checking {name}", on_progress, tower=True)
        tensors = TOWERS[model_type](folder, weights, writer)
        weights.require_all_taken()
        super().__init__(f"{name}'s projector", writer, tower_encoded(tensors))


def family_of(folder: Path) -> tuple[str, Family]:
    model_type = read_document(folder / "config.json", Identity).model_type
    if model_type not in FAMILIES:
        raise unsupported(f"the architecture {model_type} (supported: {', '.join(FAMILIES)})")
    return FAMILIES[model_type]


def _writer(architecture: str, name: str) -> GGUFWriter:
    writer = GGUFWriter(None, architecture)
    writer.add_name(name)
    writer.add_quantization_version(GGML_QUANT_VERSION)
    return writer


def _add_sampling(sampling: Sampling, writer: GGUFWriter) -> None:
    if sampling.temperature is not None:
        writer.add_sampling_temp(sampling.temperature)
    if sampling.top_k is not None:
        writer.add_sampling_top_k(sampling.top_k)
    if sampling.top_p is not None:
        writer.add_sampling_top_p(sampling.top_p)
    if sampling.min_p is not None:
        writer.add_sampling_min_p(sampling.min_p)
    if sampling.repetition_penalty is not None:
        writer.add_sampling_penalty_repeat(sampling.repetition_penalty)
