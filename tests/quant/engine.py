"""What llama.cpp makes of a GGUF file."""

from contextlib import closing

import llama_cpp
import numpy as np

from quant.convert import Conversion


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
