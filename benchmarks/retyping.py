"""Copies a model with its matrices in other types, for timing only.

Usage: python benchmarks/retyping.py MODEL.gguf COPY.gguf TYPE [TIMES]
TYPE is Q4_K_M or one type, such as Q4_0. The copy has the model's layers TIMES over.
Quantising Apodex's shapes takes many minutes, so a matrix is filled with blocks drawn from its first rows.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import gguf
import numpy as np

from quant.footprint import layer_of, read_footprint
from quant.header import read_header
from quant.quantise import encoded
from quant.tensor import Encoding, Tensor
from quant.writing import write_gguf

SAMPLE_ROWS = 128


def rewritten(source: Path, target: Path, change: Callable[[str, Tensor], Tensor], times: int = 1) -> Path:
    reader, layers = gguf.GGUFReader(source), read_footprint(source).layers
    writer = gguf.GGUFWriter(None, reader.fields["general.architecture"].contents())
    for name, field in reader.fields.items():
        if not name.startswith("GGUF.") and name != "general.architecture":
            value = layers * times if name.endswith(".block_count") else field.contents()
            writer.add_key_value(name, value, *field.types[:2])
    tensors = {}
    for turn in range(times):
        for each in reader.tensors:
            layer, _ = layer_of(each.name)
            name = (
                each.name if layer is None else each.name.replace(str(layer), str(layer + turn * layers), 1)
            )
            tensors[name] = change(name, _tensor(each))
    write_gguf(writer, tensors, target, lambda _: None)
    return target


def _tensor(stored: gguf.ReaderTensor) -> Tensor:
    rows = stored.data.reshape(-1, stored.data.shape[-1]).view(np.uint8)
    return Tensor(
        tuple(map(int, stored.shape[::-1])), stored.tensor_type, lambda start, stop: rows[start:stop]
    )


def lookalike(tensor: Tensor, encoding: Encoding) -> Tensor:
    if encoding == tensor.encoding:
        return tensor
    count = min(SAMPLE_ROWS, tensor.row_count)
    sample = encoded(tensor.part(0, count), encoding).read(0, count)
    blocks = sample.reshape(-1, gguf.GGML_QUANT_SIZES[encoding][1])

    def read(start, stop):
        drawn = np.random.default_rng(start).integers(len(blocks), size=(stop - start, len(blocks) // count))
        return blocks.take(drawn, axis=0).reshape(stop - start, -1)

    return Tensor(tensor.shape, encoding, read)


def q4_k_m(name: str, layers: int) -> Encoding:
    """As in llama.cpp's llama-quant.cpp: some matrices get six bits in the outer layers and every third."""
    layer, _ = layer_of(name)
    if layer is None:
        return Encoding.Q6_K if name == "output.weight" else Encoding.Q4_K
    favoured = layer < layers // 8 or layer >= 7 * layers // 8 or (layer - layers // 8) % 3 == 2
    sensitive = any(part in name for part in (".attn_v.", ".attn_qkv.", ".ffn_down"))
    return Encoding.Q6_K if favoured and sensitive else Encoding.Q4_K


def retyped(source: Path, target: Path, kind: str, times: int = 1) -> Path:
    """As with llama-quantize, the output matrix is Q6_K."""
    layers, names = read_footprint(source).layers, [tensor.name for tensor in read_header(source).tensors]
    head = "output.weight" if "output.weight" in names else "token_embd.weight"

    def change(name, tensor):
        if len(tensor.shape) == 1 or name.endswith(("ffn_gate_inp.weight", "ssm_conv1d.weight")):
            return tensor
        if name == head:
            return lookalike(tensor, Encoding.Q6_K)
        return lookalike(tensor, q4_k_m(name, layers * times) if kind == "Q4_K_M" else Encoding[kind])

    return rewritten(source, target, change, times)


if __name__ == "__main__":
    retyped(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], *map(int, sys.argv[4:]))
