"""Packs a checkpoint as NVFP4 or AWQ. Its twin holds what compressed-tensors reads from the arrays."""

import re

import torch
from compressed_tensors.compressors import NVFP4PackedCompressor, PackedQuantizationCompressor
from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
from compressed_tensors.entrypoints.convert.converters import AutoAWQConverter, ModelOptConverter
from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme, preset_name_to_scheme
from compressed_tensors.quantization.lifecycle.forward import dequantize

from tests.quant.packing import ALL_LINEAR, repack

NVFP4 = preset_name_to_scheme("NVFP4A16", ["Linear"])
COMPRESSED = {"quant_method": "compressed-tensors", "format": "nvfp4-pack-quantized"}
MODELOPT = {"quant_method": "modelopt", "quant_algo": "NVFP4"}
LARGEST_FP4, LARGEST_FP8 = 6, 448


def _named(name, arrays):
    return {name.removesuffix("weight") + part: array for part, array in arrays.items()}


def _nvfp4(weight):
    overall = (LARGEST_FP4 * LARGEST_FP8 / weight.abs().max()).reshape(1)
    scales = (weight.reshape(len(weight), -1, 16).abs().amax(-1) / LARGEST_FP4 * overall).to(
        torch.float8_e4m3fn
    )
    plain = {"weight": weight, "weight_scale": scales.float(), "weight_global_scale": overall}
    return NVFP4PackedCompressor.compress(plain, NVFP4)


def nvfp4_values(arrays):
    """In 32 bits, where the compressor's own way back rounds to 16."""
    packed = arrays["weight_packed"]
    codes = unpack_fp4_from_uint8(packed, len(packed), 2 * packed.shape[1], torch.float32)
    scales, overall = arrays["weight_scale"].float(), arrays["weight_global_scale"]
    return dequantize(codes, scales, args=NVFP4.weights, global_scale=overall, dtype=torch.float32)


def as_compressed_nvfp4(source, folder, pattern=ALL_LINEAR):
    def pack(name, weight):
        arrays = _nvfp4(weight) | {"input_global_scale": torch.ones(1)}
        return _named(name, arrays), nvfp4_values(arrays)

    return repack(source, folder, pack, COMPRESSED, pattern)


def as_modelopt(source, folder, pattern=ALL_LINEAR, settings=MODELOPT, four_bits=""):
    """Of the matrices that match `pattern`, those that do not match `four_bits` become FP8."""
    reader = ModelOptConverter.from_modelopt_config(MODELOPT)

    def pack(name, weight):
        if re.search(four_bits, name):
            made = _nvfp4(weight)
            arrays = {"weight": made["weight_packed"], "weight_scale": made["weight_scale"]}
            arrays["weight_scale_2"] = 1 / made["weight_global_scale"][0]
            read = reader.process(_named("layer.weight", arrays))
            values = nvfp4_values({key.removeprefix("layer."): array for key, array in read.items()})
        else:
            scale = weight.abs().max() / LARGEST_FP8
            arrays = {"weight": (weight / scale).to(torch.float8_e4m3fn), "weight_scale": scale}
            values = arrays["weight"].float() * scale
        arrays["input_scale"] = torch.tensor(0.5)
        if name.endswith(("k_proj.weight", "v_proj.weight")):
            arrays[name.removesuffix("_proj.weight")[-1] + "_scale"] = torch.tensor(0.5)
        return _named(name, arrays), values

    return repack(source, folder, pack, settings, pattern)


def as_awq(source, folder, pattern=ALL_LINEAR, group_size=32, symmetric=False):
    """The words are random, so that nothing here need know how AWQ packs them."""
    random = torch.Generator().manual_seed(0)
    weights = QuantizationArgs(num_bits=4, symmetric=False, group_size=group_size, strategy="group")
    scheme = QuantizationScheme(targets=["Linear"], weights=weights)

    def words(*shape):
        return torch.randint(-(2**31), 2**31, shape, generator=random, dtype=torch.int32)

    def pack(name, weight):
        outputs, inputs = weight.shape
        zeros = words(inputs // group_size, outputs // 8)
        # Every zero is 8, or any of 6 to 9, so that the weights are centred as trained ones are.
        zeros = (zeros & 0x33333333 & (0 if symmetric else -1)) + (-0x77777778 if symmetric else 0x66666666)
        scales = ((1 + torch.rand(len(zeros), outputs, generator=random)) * weight.std() / 7).half()
        arrays = {"qweight": words(inputs, outputs // 8), "qzeros": zeros, "scales": scales}
        read = AutoAWQConverter().process(_named("layer.weight", arrays | {"scales": scales.float()}))
        read = {key.removeprefix("layer."): array for key, array in read.items()}
        return _named(name, arrays), PackedQuantizationCompressor.decompress(read, scheme)["weight"]

    settings = {
        "quant_method": "awq",
        "bits": 4,
        "group_size": group_size,
        "version": "gemm",
        "zero_point": True,
    }
    return repack(source, folder, pack, settings, pattern)
