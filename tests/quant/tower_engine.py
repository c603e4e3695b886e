"""What llama.cpp's mtmd makes of a projector."""

import ctypes
from contextlib import ExitStack

import llama_cpp
import numpy as np
from llama_cpp import mtmd_cpp as mtmd

from quant.convert import TowerConversion


def converted_tower(checkpoint, folder):
    TowerConversion(checkpoint, "model").write(folder / "mmproj-model.gguf", lambda _: None)
    return folder / "mmproj-model.gguf"


def embeddings(model, projector, pixels):
    """A row for each token of the image, whose `pixels` are rows of RGB bytes."""
    with ExitStack() as stack:
        language = llama_cpp.Llama(str(model), n_ctx=32, n_threads=1, verbose=False)
        stack.callback(language.close)
        options = mtmd.mtmd_context_params_default()
        options.use_gpu, options.warmup, options.n_threads = False, False, 1
        context = mtmd.mtmd_init_from_file(bytes(projector), language.model, options)
        assert context
        stack.callback(mtmd.mtmd_free, context)
        data = (ctypes.c_uint8 * pixels.size).from_buffer_copy(pixels.tobytes())
        bitmap = mtmd.mtmd_bitmap_init(pixels.shape[1], pixels.shape[0], data)
        stack.callback(mtmd.mtmd_bitmap_free, bitmap)
        chunks = mtmd.mtmd_input_chunks_init()
        stack.callback(mtmd.mtmd_input_chunks_free, chunks)
        marker = mtmd.mtmd_default_marker()
        text = mtmd.mtmd_input_text(marker, len(marker), False, True)
        bitmaps = (mtmd.mtmd_bitmap_p_ctypes * 1)(bitmap)
        assert mtmd.mtmd_tokenize(context, chunks, ctypes.byref(text), bitmaps, 1) == 0
        rows = []
        for number in range(mtmd.mtmd_input_chunks_size(chunks)):
            chunk = mtmd.mtmd_input_chunks_get(chunks, number)
            if mtmd.mtmd_input_chunk_get_type(chunk) == mtmd.MTMD_INPUT_CHUNK_TYPE_IMAGE:
                assert mtmd.mtmd_encode_chunk(context, chunk) == 0
                shape = (mtmd.mtmd_input_chunk_get_n_tokens(chunk), language.n_embd())
                rows.append(np.ctypeslib.as_array(mtmd.mtmd_get_output_embd(context), shape).copy())
        return np.concatenate(rows)
