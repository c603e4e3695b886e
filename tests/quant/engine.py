"""What llama.cpp makes of a GGUF file."""

from contextlib import closing

import gguf
import llama_cpp
import numpy as np

from quant.convert import Conversion
from quant.store import ModelStore


def converted(checkpoint, folder, precision=None):
    Conversion(checkpoint, "model", precision).write(folder / "model.gguf", lambda _: None)
    return folder / "model.gguf"


def vocabulary(path):
    return closing(llama_cpp.Llama(str(path), vocab_only=True, verbose=False))


def logits(path, tokens):
    options = {"n_ctx": 256, "logits_all": True, "n_threads": 1, "n_threads_batch": 1, "verbose": False}
    with closing(llama_cpp.Llama(str(path), **options)) as model:
        model.eval(tokens)
        return np.array(model.scores[: len(tokens)])


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def stored(checkpoint):
    return ModelStore(checkpoint.parent / "store").resolve(str(checkpoint), lambda _: None)


def contents(path):
    """Each tensor's encoding and values, as the gguf package reads them. A matrix's scale is applied."""
    found = {
        tensor.name: (tensor.tensor_type.name, gguf.dequantize(tensor.data, tensor.tensor_type))
        for tensor in gguf.GGUFReader(path).tensors
    }
    for name in [name for name in found if name.endswith(".scale")]:
        encoding, values = found[weight := name.replace(".scale", ".weight")]
        found[weight] = encoding, values * found.pop(name)[1].reshape(*values.shape[:-2], 1, 1)
    return found


def encodings_with_the_same_values(packed, twin, rounding=0):
    """`rounding` is relative to each value. Besides, Q4_1 keeps `zero * scale` in 16 bits."""
    actual, expected = contents(converted(packed, packed)), contents(converted(twin, twin, "F32"))
    assert actual.keys() == expected.keys()
    for name, (encoding, values) in actual.items():
        tolerance = abs(values).max() / 1000 if encoding == "Q4_1" else abs(values) * rounding
        assert (abs(values - expected[name][1]) <= tolerance).all(), name
    return {name: encoding for name, (encoding, _) in actual.items()}
