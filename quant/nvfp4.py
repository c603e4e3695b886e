"""An NVFP4 matrix as a GGUF tensor.

A weight is a 4-bit float, times an FP8 scale for each 16 inputs, times one scale for the matrix. llama.cpp
has the same type, so all three move as they are.
"""

import math

import numpy as np

from quant import fp8
from quant.errors import ModelError
from quant.shards import Stored
from quant.storage import refusal
from quant.tensor import Encoding, Rows, Tensor, require_finite

DTYPE = "U8"
GROUP, BLOCK = 16, 64


def nvfp4_tensor(
    shape: tuple[int, int], codes: Stored, scales: Stored, overall: Stored, *, divides: bool
) -> Tensor:
    """ModelOpt multiplies by the matrix's scale, and compressed-tensors `divides`."""
    outputs, inputs = shape
    if inputs % GROUP:
        raise refusal(f"NVFP4 with padding ({codes.name})")
    codes.require(outputs, inputs // 2)
    scales.require(outputs, inputs // GROUP)
    overall.require(1)
    factor = float(overall.tensor().floats(0, 1).item())
    if not math.isfinite(factor) or (divides and not factor):
        raise ModelError(f"{overall.name} in {overall.path.parent} is {factor}. Fetch the model again.")
    padded = Tensor(
        (outputs, inputs + -inputs % BLOCK),
        Encoding.NVFP4,
        lambda start, stop: _blocks(codes.rows(start, stop), scales.rows(start, stop)),
        scales=(1 / factor if divides else factor,),
    )
    if padded.shape == shape:
        return padded
    return Tensor.computed(shape, lambda start, stop: padded.floats(start, stop)[:, :inputs])


def _blocks(codes: Rows, scales: Rows) -> Rows:
    """A stored byte holds two neighbours; byte i of llama.cpp's group holds codes i and i + 8."""
    require_finite(fp8.VALUES.take(scales))
    halves = codes.reshape(*scales.shape, 2, GROUP // 4)
    first, second = halves[:, :, 0], halves[:, :, 1]
    paired = np.stack([first & 15 | second << 4, first >> 4 | second & 240], axis=-1).reshape(
        *scales.shape, -1
    )
    # llama.cpp's scales have no sign, so the codes take it.
    paired[scales > 127] ^= 0x88
    lacking = -scales.shape[1] % (BLOCK // GROUP)
    heads = np.pad(scales & 127, ((0, 0), (0, lacking))).reshape(-1, BLOCK // GROUP)
    bodies = np.pad(paired, ((0, 0), (0, lacking), (0, 0))).reshape(-1, BLOCK // 2)
    return np.concatenate([heads, bodies], axis=1, dtype=np.uint8).reshape(len(codes), -1)
