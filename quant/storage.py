"""How a checkpoint says that its weights are stored, and which of those ways can be converted."""

from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from quant.documents import Count, ModelConfig, read_document, read_optional_document
from quant.errors import ModelError

GPTQ_FORMATS = ("gptq", "gptq_v2")
GPTQ_BITS = (4, 8)
# Each layer's arrays say which of these it has, so a mixed model is refused only at a layer of another kind.
MODELOPT_ALGORITHMS = ("NVFP4", "W4A16_NVFP4", "FP8", "MIXED_PRECISION")
COMPRESSED_FORMATS = ("float-quantized", "naive-quantized", "nvfp4-pack-quantized", "mixed-precision")


class WeightScheme(BaseModel):
    block_structure: tuple[Count, Count] | None = None


class Group(BaseModel):
    weights: WeightScheme | None = None


class Storage(BaseModel):
    """The settings of GPTQ, AWQ, FP8, ModelOpt and compressed-tensors, which share one key of config.json."""

    quant_method: str | None = None
    quant_algo: str | None = None
    format: str | None = Field(default=None, validation_alias=AliasChoices("checkpoint_format", "format"))
    version: Any = None
    """AWQ's older name for the format."""
    bits: float = 4
    group_size: int | None = None
    sym: bool = True
    desc_act: bool = False
    is_marlin_format: bool = False
    dynamic: dict[str, Any] | None = None
    """Settings for some layers, by pattern."""
    weight_block_size: tuple[Count, Count] | None = None
    config_groups: dict[str, Group] = {}
    transform_config: Any = None

    @property
    def all_symmetric(self) -> bool:
        overrides = [each for each in (self.dynamic or {}).values() if isinstance(each, dict)]
        return self.sym and all(each.get("sym", True) for each in overrides)

    @property
    def block_sizes(self) -> set[tuple[int, int]]:
        grouped = [group.weights.block_structure for group in self.config_groups.values() if group.weights]
        return {size for size in (self.weight_block_size, *grouped) if size}


class StorageConfig(ModelConfig):
    quantization_config: Storage | None = None


class ModelOptConfig(BaseModel):
    quantization: Storage | None = None


def read_storage(folder: Path) -> Storage:
    stated = read_document(folder / "config.json", StorageConfig).quantization_config
    if (folder / "quantize_config.json").exists():
        beside = read_document(folder / "quantize_config.json", Storage)
        # The oldest of these files name no method.
        fields = {"quant_method": "gptq"} | beside.model_dump(exclude_unset=True)
        stated = Storage.model_validate(fields | (stated.model_dump(exclude_unset=True) if stated else {}))
    if not stated or ((stated.quant_method or "").startswith("modelopt") and not stated.quant_algo):
        stated = (
            read_optional_document(folder / "hf_quant_config.json", ModelOptConfig).quantization or stated
        )
    if stated and (scheme := _unsupported_scheme(stated)):
        raise refusal(scheme)
    return stated or Storage()


def refusal(scheme: str) -> ModelError:
    return ModelError(
        f"Cannot convert weights quantised by {scheme}. "
        "Give --model the GGUF, GPTQ (4 or 8 bits), AWQ, NVFP4, FP8 or 16-bit release of this model instead."
    )


def _unsupported_scheme(storage: Storage) -> str | None:
    match storage.quant_method:
        case "gptq" if storage.is_marlin_format:
            return "GPTQ in the marlin format"
        case "gptq" if (storage.format or "gptq") not in GPTQ_FORMATS:
            return f"GPTQ in the {storage.format} format"
        case "gptq" if storage.bits not in GPTQ_BITS:
            return f"{storage.bits:g}-bit GPTQ"
        case "awq" if (layout := str(storage.version or storage.format or "gemm").lower()) != "gemm":
            return f"AWQ in the {layout} format"
        case "awq" if storage.bits != 4:
            return f"{storage.bits:g}-bit AWQ"
        case method if storage.transform_config:
            return f"{method} with rotations"
        case "gptq" | "awq" | "fp8":
            return None
        case "compressed-tensors" if storage.format in COMPRESSED_FORMATS:
            return None
        case _ if storage.quant_algo in MODELOPT_ALGORITHMS:
            return None
    names = (storage.quant_method, storage.quant_algo, storage.format)
    return " ".join(name for name in names if name) or "an unnamed method"
