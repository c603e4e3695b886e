"""The arrays in a folder of safetensors files.

The header is parsed here because the safetensors library cannot hand bfloat16 or FP8 to numpy, and maps
whole files into memory.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from quant.documents import parse_document, read_document
from quant.errors import ModelError, unsupported
from quant.tensor import Encoding, Rows, Tensor

ENCODINGS = {"BF16": Encoding.BF16, "F16": Encoding.F16, "F32": Encoding.F32}
ITEM_BYTES = {"BF16": 2, "F16": 2, "F32": 4, "I32": 4, "F8_E4M3": 1}
MAX_HEADER_BYTES = 100_000_000


class Index(BaseModel):
    weight_map: dict[str, str]


class Slot(BaseModel):
    dtype: str
    shape: tuple[PositiveInt, ...]
    data_offsets: tuple[NonNegativeInt, NonNegativeInt]


class Header(BaseModel):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Slot]
    metadata: Any = Field(default=None, alias="__metadata__")


@dataclass(frozen=True, slots=True)
class Stored:
    name: str
    dtype: str
    shape: tuple[int, ...]
    path: Path
    offset: int

    @property
    def row_count(self) -> int:
        return math.prod(self.shape[:-1])

    def rows(self, start: int, stop: int) -> Rows:
        data = np.empty((stop - start, self.shape[-1] * ITEM_BYTES[self.dtype]), np.uint8)
        with self.path.open("rb") as file:
            file.seek(self.offset + start * data.shape[1])
            if file.readinto(data.data) != data.size:
                raise _damaged(self.path)
        return data

    def columns(self, start: int, stop: int) -> Rows:
        if stop - start == self.shape[-1]:
            return self.rows(0, self.row_count)
        item = ITEM_BYTES[self.dtype]
        data = np.empty((self.row_count, (stop - start) * item), np.uint8)
        with self.path.open("rb") as file:
            for number, row in enumerate(data):
                file.seek(self.offset + (number * self.shape[-1] + start) * item)
                if file.readinto(row.data) != row.size:
                    raise _damaged(self.path)
        return data

    def require(self, *shape: int) -> None:
        if self.shape != shape:
            raise ModelError(
                f"{self.name} in {self.path.parent} has the shape {self.shape}, but config.json implies "
                f"{shape}. Fetch the model again."
            )

    def tensor(self) -> Tensor:
        if self.dtype not in ENCODINGS:
            raise unsupported(f"{self.dtype} weights ({self.name})")
        return Tensor(self.shape, ENCODINGS[self.dtype], self.rows)


def read_shards(folder: Path, wanted: Callable[[str], bool]) -> dict[str, Stored]:
    arrays: dict[str, Stored] = {}
    for name in shard_names(folder, wanted):
        arrays |= _read_shard(folder / name)
    return {name: array for name, array in arrays.items() if wanted(name)}


def shard_names(folder: Path, wanted: Callable[[str], bool] = lambda _: True) -> list[str]:
    """The files that may hold a wanted array."""
    index = folder / "model.safetensors.index.json"
    if not index.exists():
        # AutoGPTQ names its one file after the settings.
        found = [path.name for path in folder.glob("gptq_model-*.safetensors")]
        return found if len(found) == 1 else ["model.safetensors"]
    names = sorted({file for name, file in read_document(index, Index).weight_map.items() if wanted(name)})
    for name in names:
        if Path(name).name != name:
            raise ModelError(f"{index} names a file outside its folder, {name}. Fetch the model again.")
    return names


def _read_shard(path: Path) -> dict[str, Stored]:
    if not path.is_file():
        raise ModelError(f"{path} is missing. Fetch the model's safetensors files.")
    size = path.stat().st_size
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > min(MAX_HEADER_BYTES, size - 8):
            raise _damaged(path)
        header = parse_document(file.read(length), Header, path)
    arrays = {}
    for name, slot in header.__pydantic_extra__.items():
        start, end = (8 + length + offset for offset in slot.data_offsets)
        item = ITEM_BYTES.get(slot.dtype)
        if end > size or (item and end - start != item * math.prod(slot.shape)):
            raise _damaged(path)
        arrays[name] = Stored(name, slot.dtype, slot.shape or (1,), path, start)
    return arrays


def _damaged(path: Path) -> ModelError:
    return ModelError(f"{path} is cut short or is not a safetensors file. Fetch it again.")
