"""A GPTQ matrix as a GGUF tensor.

A weight is `scale * (code - zero)`, with one scale and zero for each group of inputs. Where every 32
neighbouring inputs share a group, the codes and scales move into llama.cpp's blocks as they are.
"""

from dataclasses import dataclass

import gguf
import numpy as np
from numpy.typing import NDArray

from quant.errors import ModelError
from quant.shards import Stored
from quant.storage import GPTQ_BITS, Storage, refusal
from quant.tensor import Encoding, Floats, Rows, Tensor, require_finite

BLOCK = 32
Words = NDArray[np.uint32]

# By the bits of a code, and whether every zero is in the middle of its range.
BLOCK_ENCODINGS = {(4, True): Encoding.Q4_0, (4, False): Encoding.Q4_1, (8, True): Encoding.Q8_0}
ONE_IN_EVERY_FIELD = {4: 0x11111111, 8: 0x01010101}
LOW_NIBBLES, HIGH_NIBBLES = 0x0F0F0F0F, 0xF0F0F0F0


@dataclass(frozen=True, slots=True)
class GptqMatrix:
    """Inputs run down each stored array and outputs across it, so a GGUF row is a column here."""

    outputs: int
    inputs: int
    qweight: Stored
    qzeros: Stored
    scales: Stored
    g_idx: Stored | None
    storage: Storage

    def tensor(self) -> Tensor:
        """The arrays decide the encoding, not the settings, which may differ from layer to layer."""
        self._check_layout()
        groups, shape = self._groups(), (self.outputs, self.inputs)
        centred = bool((self._zero_words() == self._middle).all())
        aligned = self.inputs % BLOCK == 0 and (groups[::BLOCK] == groups.reshape(-1, BLOCK).T).all()
        if not aligned or not (encoding := BLOCK_ENCODINGS.get((self._bits, centred))):
            return Tensor.computed(shape, self._values)
        return Tensor(shape, encoding, lambda start, stop: self._blocks(encoding, start, stop))

    @property
    def _method(self) -> str:
        return str(self.storage.quant_method).upper()

    @property
    def _bits(self) -> int:
        return 32 * self.qweight.shape[0] // self.inputs

    @property
    def _middle(self) -> int:
        return ONE_IN_EVERY_FIELD[self._bits] << (self._bits - 1)

    def _check_layout(self) -> None:
        for array in (self.qweight, self.qzeros, self.g_idx):
            if array and array.dtype != "I32":
                raise refusal(f"{self._method} packed as {array.dtype} ({array.name})")
        self._check_codes()
        self.scales.require(self.scales.shape[0], self.outputs)
        self.scales.tensor()
        self.qzeros.require(self.scales.shape[0], -(-self.outputs * self._bits // 32))
        if self.g_idx:
            self.g_idx.require(self.inputs)
        if self.inputs % 8 or self.outputs % 8:
            raise refusal(f"{self._method} with padding ({self.qweight.name})")

    def _check_codes(self) -> None:
        if self.qweight.shape[1:] == (self.outputs,) and self._bits in {2, 3, 5, 6, 7}:
            raise refusal(f"{self._bits}-bit GPTQ ({self.qweight.name})")
        bits = self._bits if self._bits in GPTQ_BITS else int(self.storage.bits)
        self.qweight.require(-(-self.inputs * bits // 32), self.outputs)

    def _code_words(self, start: int, stop: int) -> Words:
        return self.qweight.columns(start, stop).view(np.uint32)

    def _groups(self) -> NDArray[np.integer]:
        """The group of each input. Act-order scatters them."""
        count = self.scales.shape[0]
        groups: NDArray[np.integer]
        if self.g_idx:
            groups = self.g_idx.rows(0, 1).view(np.int32)[0]
        elif self.storage.desc_act and count > 1:
            raise self._damaged("act-order but no g_idx")
        else:
            size = self.storage.group_size or -1
            if size < 1 or -(-self.inputs // size) != count:
                size = max(1, self.inputs // count)
            groups = np.arange(self.inputs) // size
        if groups.min() < 0 or groups.max() >= count:
            raise self._damaged("inputs that belong to no group")
        return groups

    def _zero_words(self) -> Words:
        """The first format stores each zero less one. Qwen stores the zero itself, and does not say so."""
        words = self.qzeros.rows(0, self.qzeros.row_count).view(np.uint32)
        ones = ONE_IN_EVERY_FIELD[self._bits]
        if self.storage.sym and ((words == self._middle).all() or (words == self._middle - ones).all()):
            return np.full_like(words, self._middle)
        if self.storage.all_symmetric:
            raise self._damaged("zero points that are not symmetric, though its settings say so")
        # gptqmodel subtracts from whole words, so that a zero of 0 borrows from its neighbour.
        return words if self.storage.format == "gptq_v2" else words + np.uint32(ones)

    def _zeros(self, start: int, stop: int) -> Floats:
        return self._unpacked(self._zero_words())[:, start:stop].astype(np.float32)

    def _unpacked(self, words: Words) -> NDArray[np.uint8]:
        fields = np.ascontiguousarray(words).view(np.uint8)
        if self._bits == 8:
            return fields
        return np.stack([fields & 15, fields >> 4], axis=-1).reshape(len(fields), -1)

    def _scales(self, start: int, stop: int) -> Floats:
        scales = gguf.dequantize(self.scales.columns(start, stop), self.scales.tensor().encoding)
        require_finite(scales)
        return scales

    def _values(self, start: int, stop: int) -> Floats:
        groups = self._groups()
        codes = self._unpacked(self._code_words(start, stop).T)
        return (codes - self._zeros(start, stop).T[:, groups]) * self._scales(start, stop).T[:, groups]

    def _blocks(self, encoding: Encoding, start: int, stop: int) -> Rows:
        scales, groups = self._scales(start, stop), self._groups()[::BLOCK]
        heads = [scales, -scales * self._zeros(start, stop)] if encoding == Encoding.Q4_1 else [scales]
        head = np.stack(heads, axis=-1).astype(np.float16)
        words = self._code_words(start, stop).reshape(len(groups), -1, stop - start)
        # Flipping the top bit of a byte subtracts 128 from it.
        codes = _paired(words) if self._bits == 4 else words ^ np.uint32(self._middle)
        blocks = np.empty(
            (stop - start, len(groups)),
            [("head", head.dtype, (len(heads),)), ("codes", codes.dtype, (codes.shape[1],))],
        )
        blocks["head"] = head[groups].swapaxes(0, 1)
        for position in range(codes.shape[1]):
            blocks["codes"][..., position] = codes[:, position].T
        return blocks.view(np.uint8)

    def _damaged(self, fault: str) -> ModelError:
        return ModelError(
            f"{self.qweight.name} in {self.qweight.path.parent} has {fault}. "
            "Fetch the model again, or give --model a GGUF file of it."
        )


def _paired(words: Words) -> NDArray[np.uint64]:
    """A byte of GPTQ holds two neighbours; byte i of a llama.cpp block holds codes i and i + 16."""
    first, second = words[:, :2], words[:, 2:]
    even = (first & LOW_NIBBLES) | (second << 4 & HIGH_NIBBLES)
    odd = (first >> 4 & LOW_NIBBLES) | (second & HIGH_NIBBLES)
    return (np.left_shift(odd.view(np.uint8), 8, dtype=np.uint16) | even.view(np.uint8)).view(np.uint64)
