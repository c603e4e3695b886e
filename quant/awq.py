"""An AWQ matrix, in the GEMM layout. Its weights mean what GPTQ's do, and are only packed another way."""

import numpy as np
from numpy.typing import NDArray

from quant.gptq import GptqMatrix, Words

PER_WORD = 8
# Where in a word each of eight neighbouring outputs is.
FIELD_OF_OUTPUT = (0, 4, 1, 5, 2, 6, 3, 7)


class AwqMatrix(GptqMatrix):
    """A word of codes holds eight outputs of one input, where GPTQ's holds eight inputs of one output."""

    @property
    def _bits(self) -> int:
        return 4

    def _check_codes(self) -> None:
        self.qweight.require(self.inputs, self.outputs // PER_WORD)

    def _code_words(self, start: int, stop: int) -> Words:
        first, skipped = divmod(start, PER_WORD)
        codes = self._in_order(self.qweight.columns(first, -(-stop // PER_WORD)).view(np.uint32))
        return np.ascontiguousarray(_packed(codes[:, skipped : skipped + stop - start].T).T)

    def _zero_words(self) -> Words:
        return _packed(self._in_order(self.qzeros.rows(0, self.qzeros.row_count).view(np.uint32)))

    def _in_order(self, words: Words) -> NDArray[np.uint8]:
        fields = self._unpacked(words).reshape(len(words), -1, PER_WORD)
        return fields.take(FIELD_OF_OUTPUT, axis=-1).reshape(len(words), -1)


def _packed(fields: NDArray[np.uint8]) -> Words:
    return np.ascontiguousarray(fields[:, ::2] | fields[:, 1::2] << 4, np.uint8).view(np.uint32)
