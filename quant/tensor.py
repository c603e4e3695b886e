"""A tensor that is read only when it is written, and then a few rows at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import gguf
import numpy as np
from numpy.typing import NDArray

Encoding = gguf.GGMLQuantizationType
Rows = NDArray[np.uint8]
Floats = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Tensor:
    shape: tuple[int, ...]
    encoding: Encoding
    read: Callable[[int, int], Rows]
    """Gives the encoded rows from a start to a stop. Every axis but the last counts as rows."""
    scales: tuple[float, ...] = ()
    """A factor for each matrix, which the encoded rows leave out. Only NVFP4 has any."""

    @classmethod
    def of(cls, values: NDArray[np.floating]) -> "Tensor":
        rows = values.reshape(-1, values.shape[-1])
        return cls.computed(values.shape, lambda start, stop: rows[start:stop])

    @classmethod
    def computed(cls, shape: tuple[int, ...], values: Callable[[int, int], NDArray[np.floating]]) -> "Tensor":
        return cls(
            shape,
            Encoding.F32,
            lambda start, stop: np.ascontiguousarray(values(start, stop), np.float32).view(np.uint8),
        )

    @property
    def row_count(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def byte_shape(self) -> tuple[int, ...]:
        return gguf.quant_shape_to_byte_shape(self.shape, self.encoding)

    @property
    def size_bytes(self) -> int:
        return math.prod(self.byte_shape)

    def floats(self, start: int, stop: int) -> Floats:
        rows = self.read(start, stop)
        if self.encoding == Encoding.BF16:
            # Several times faster than gguf's way, and most of a checkpoint passes through here.
            return np.left_shift(rows.view(np.uint16), 16, dtype=np.uint32).view(np.float32)
        values = gguf.dequantize(rows, self.encoding)
        if not self.scales:
            return values
        matrices = np.arange(start, stop) * len(self.scales) // self.row_count
        scaled: Floats = values * np.array(self.scales, np.float32)[matrices, None]
        return scaled

    def as_f32(self) -> "Tensor":
        return Tensor.computed(self.shape, self.floats)

    def without_scales(self) -> "Tensor":
        """The same values, with nothing to store beside the rows."""
        return self.as_f32() if self.scales else self

    def mapped(self, function: Callable[[Floats], NDArray[np.floating]]) -> "Tensor":
        return Tensor.computed(self.shape, lambda start, stop: function(self.floats(start, stop)))

    def part(self, first: int, count: int) -> "Tensor":
        """A run of rows, as a matrix."""
        shape = (count, self.shape[-1])
        return Tensor(shape, self.encoding, lambda start, stop: self.read(first + start, first + stop))

    def with_rows(self, order: NDArray[np.intp]) -> "Tensor":
        """Reorders the first axis of a vector or a matrix."""
        if len(self.shape) == 1:
            return self.with_columns(order)

        def read(start: int, stop: int) -> Rows:
            wanted = order[start:stop]
            first, last = int(wanted.min()), int(wanted.max())
            return self.read(first, last + 1).take(wanted - first, axis=0)

        return replace(self, read=read)

    def with_columns(self, order: NDArray[np.intp]) -> "Tensor":
        """Packed values stay packed when only whole blocks of them move."""
        width, block_bytes = gguf.GGML_QUANT_SIZES[self.encoding]
        blocks = order[::width] // width
        if not np.array_equal(order.reshape(-1, width), blocks[:, None] * width + np.arange(width)):
            return self.as_f32().with_columns(order)

        def read(start: int, stop: int) -> Rows:
            rows = self.read(start, stop)
            return rows.reshape(len(rows), -1, block_bytes).take(blocks, axis=1).reshape(rows.shape)

        return replace(self, read=read)


def stack(matrices: Sequence[Tensor]) -> Tensor:
    if len({matrix.encoding for matrix in matrices}) > 1:
        matrices = [matrix.as_f32() for matrix in matrices]
    height = matrices[0].row_count

    def read(start: int, stop: int) -> Rows:
        return np.concatenate(
            [
                matrices[top // height].read(max(start - top, 0), min(stop - top, height))
                for top in range(start - start % height, stop, height)
            ]
        )

    scales = tuple(scale for matrix in matrices for scale in matrix.scales)
    return Tensor((len(matrices), *matrices[0].shape), matrices[0].encoding, read, scales)


def require_finite(values: NDArray[np.floating]) -> None:
    if not np.isfinite(values).all():
        raise FloatingPointError
