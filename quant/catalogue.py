"""The models that can be pulled by name."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Literal

from quant.errors import ModelError
from quant.footprint import Footprint
from quant.names import label, parts_of

Precision = Literal["Q4_0", "Q6_K", "Q8_0"]

# The files of a checkpoint that conversion reads.
CHECKPOINT_SUFFIXES = (".safetensors", ".json", ".jinja")

_OWNER_REPOSITORY_FILE = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::((?:\w[^/:]*/)*[^/:]+\.gguf))?", re.ASCII)


@dataclass(frozen=True)
class Source:
    """A model on Hugging Face."""

    name: str
    repository: str
    file: str | None = None
    """A GGUF file. Without one, the repository is a safetensors checkpoint."""
    revision: str | None = None
    precision: Precision = "Q8_0"
    """What a checkpoint's 16-bit weights become."""
    build_share: float = 0.0
    """The disk that converting takes beside the download, as a share of it."""
    may_see: bool = True
    """False if it is known to have no projector."""

    def __str__(self) -> str:
        return f"{self.repository}:{self.file}" if self.file else self.repository


@dataclass(frozen=True, kw_only=True)
class CatalogueEntry(Source):
    summary: str
    download_bytes: int
    footprint: Footprint
    """An estimate to choose by. Once the model is stored, its own header decides."""
    automatic: bool = True
    """Whether a pull without a name may take it."""

    @property
    def disk_bytes(self) -> int:
        return int(self.download_bytes * (1 + self.build_share))


_APODEX = Footprint(0, kv_per_token=20_480, recurrent_state=65_863_680, layers=40, trained_window=262_144)
_QWEN = Footprint(0, kv_per_token=32_768, recurrent_state=52_690_944, layers=32, trained_window=262_144)


def _apodex_footprint(weights: int, dense: int) -> Footprint:
    """`dense` is all but the routed experts."""
    experts = ((weights - dense) // _APODEX.layers,) * _APODEX.layers
    return replace(_APODEX, weights=weights, experts=experts, expert_count=256, experts_used=8)


def _apodex(name: str, quantisation: str, size: int, summary: str) -> CatalogueEntry:
    return CatalogueEntry(
        name,
        "bartowski/apodex_Apodex-1.1-mini-GGUF",
        f"apodex_Apodex-1.1-mini-{quantisation}.gguf",
        summary=summary,
        download_bytes=size,
        footprint=_apodex_footprint(size, dense=size // 10),
    )


def _qwen(parameters: str, revision: str, size: int, summary: str) -> CatalogueEntry:
    return CatalogueEntry(
        f"qwen3.5-{parameters.lower()}",
        f"unsloth/Qwen3.5-{parameters}-GGUF",
        f"Qwen3.5-{parameters}-Q4_K_M.gguf",
        revision,
        summary=summary,
        download_bytes=size,
        footprint=replace(_QWEN, weights=size),
    )


TEST_MODEL = "smollm2-135m"

# The most capable first.
CATALOGUE = (
    _apodex("apodex-1.1-mini", "Q4_K_M", 21_860_000_000, "Apodex, a community Q4_K_M"),
    CatalogueEntry(
        "apodex-1.1-mini-gptq-int4",
        "apodex/Apodex-1.1-mini-GPTQ-Int4",
        build_share=0.9,
        summary="Apodex, the official GPTQ, repacked here",
        download_bytes=24_700_000_000,
        footprint=_apodex_footprint(20_700_000_000, dense=2_600_000_000),
        automatic=False,
    ),
    _apodex("apodex-1.1-mini-iq4-xs", "IQ4_XS", 19_280_000_000, "Apodex, smaller"),
    replace(
        _apodex("apodex-1.1-mini-q4-0", "Q4_0", 20_420_000_000, "Apodex, faster on a CPU but less exact"),
        automatic=False,
    ),
    _apodex("apodex-1.1-mini-iq3-m", "IQ3_M", 17_370_000_000, "Apodex, smallest"),
    _qwen(
        "9B",
        "3885219b6810b007914f3a7950a8d1b469d598a5",
        5_680_522_464,
        "Apodex's family, for 16 GB of memory",
    ),
    _qwen(
        "4B", "e87f176479d0855a907a41277aca2f8ee7a09523", 2_740_937_888, "Apodex's family, for 8 GB of memory"
    ),
    CatalogueEntry(
        "smollm3-3b",
        "HuggingFaceTB/SmolLM3-3B",
        precision="Q4_0",
        build_share=0.35,
        may_see=False,
        summary="For small jobs, converted here",
        download_bytes=6_170_000_000,
        footprint=Footprint(2_020_000_000, 73_728, 0, layers=36, trained_window=65_536, working=400_000_000),
    ),
    CatalogueEntry(
        TEST_MODEL,
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        build_share=0.55,
        may_see=False,
        summary="For tests, too small for real work",
        download_bytes=272_000_000,
        footprint=Footprint(175_000_000, 23_040, 0, layers=30, trained_window=8192, working=220_000_000),
        automatic=False,
    ),
)


def find_source(wanted: str) -> Source:
    """By a name of the catalogue, by `owner/repo:file.gguf`, or by `owner/repo` for safetensors."""
    for entry in CATALOGUE:
        if wanted in (entry.name, str(entry)):
            return entry
    if found := _OWNER_REPOSITORY_FILE.fullmatch(wanted):
        if not found[2]:
            return Source(label(wanted.partition("/")[2]), wanted, build_share=0.55)
        first = parts_of(PurePosixPath(found[2]))[0]
        return Source(label(first.name), found[1], str(first))
    names = ", ".join(entry.name for entry in CATALOGUE)
    raise ModelError(
        f"The catalogue has no model {wanted!r}. Give owner/repo:file.gguf, owner/repo, or one of: {names}."
    )


def name_for_file(file: str) -> str:
    """A file of the catalogue keeps its entry's name, and so its rank, however it arrives."""
    return next((entry.name for entry in CATALOGUE if entry.file == file), label(file))
