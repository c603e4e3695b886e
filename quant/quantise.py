"""Chooses each tensor's encoding, and encodes it with llama.cpp's own routines."""

import ctypes

import gguf
import numpy as np
from llama_cpp._ggml import libggml

from quant.catalogue import Precision
from quant.tensor import Encoding, Rows, Tensor, require_finite

FLOATS = (Encoding.F32, Encoding.F16, Encoding.BF16)

# Small, and either llama.cpp's kernels take only floats, or an error there changes a choice or accumulates.
UNQUANTISED = ("ffn_gate_inp.weight", "ssm_conv1d.weight", "ssm_alpha.weight", "ssm_beta.weight")

# ggml_quantize_chunk(type, source, target, start, rows, row length, importance)
_quantise_rows = ctypes.CFUNCTYPE(
    ctypes.c_size_t, ctypes.c_int, *[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 3, ctypes.c_void_p
)(("ggml_quantize_chunk", libggml))


def quantised(tensors: dict[str, Tensor], precision: Precision | None) -> dict[str, Tensor]:
    """With no precision, matrices keep their own. One that is packed already is never encoded again."""
    head = "output.weight" if "output.weight" in tensors else "token_embd.weight"
    result = {}
    for name, tensor in tensors.items():
        if len(tensor.shape) == 1 or name.endswith(UNQUANTISED):
            result[name] = encoded(tensor, Encoding.F32)
        elif precision is None or tensor.encoding not in FLOATS:
            result[name] = tensor
        elif precision == "Q6_K" or (name == head and precision == "Q4_0"):
            # Errors in the last matrix reach the logits undamped.
            result[name] = encoded(tensor, Encoding.Q6_K, Encoding.Q8_0, Encoding.F16)
        else:
            result[name] = encoded(tensor, getattr(Encoding, precision), Encoding.F16)
    return result


def tower_encoded(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Matrices get 16 bits, as publishers give them: a tower is small beside its model."""
    return {
        name: encoded(
            tensor, Encoding.F16 if len(tensor.shape) == 2 and "_embd." not in name else Encoding.F32
        )
        for name, tensor in tensors.items()
    }


def encoded(tensor: Tensor, *choices: Encoding) -> Tensor:
    """In the first encoding whose blocks fill a row."""
    width = tensor.shape[-1]
    encoding = next(each for each in choices if width % gguf.GGML_QUANT_SIZES[each][0] == 0)

    def read(start: int, stop: int) -> Rows:
        values = np.ascontiguousarray(tensor.floats(start, stop))
        require_finite(values)
        rows = np.empty(gguf.quant_shape_to_byte_shape(values.shape, encoding), np.uint8)
        _quantise_rows(encoding, values.ctypes.data, rows.ctypes.data, 0, len(values), width, None)
        return rows

    return Tensor(tensor.shape, encoding, read)
