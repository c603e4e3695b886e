"""A model's vision encoder, through llama.cpp's mtmd. It is loaded for the first picture."""

import ctypes
import os
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from inference.conversation import CannotSee, InferenceError
from inference.llama import Weights, api, errors, first_error, log_callback
from inference.picture import Picture
from inference.picture_tokens import stand_ins
from inference.weight_files import real_path


@cache
def _mtmd() -> Any:
    """Importing the bindings loads the library."""
    from llama_cpp import mtmd_cpp

    mtmd: Any = mtmd_cpp
    mtmd.mtmd_helper_log_set(log_callback, None)
    return mtmd


@dataclass(frozen=True)
class Absent:
    reason: str


NO_PROJECTOR = Absent("It has no vision projector.")


@dataclass(frozen=True)
class Tile:
    """What is encoded at once: a whole picture, or one of the squares that some models cut it into."""

    tokens: tuple[int, ...]
    digest: str
    """Its picture's."""
    chunk: int
    bidirectional: bool
    """Whether each of its tokens attends to all the others, which must then be in one batch."""


class Projector:
    """Any thread may ask for `tokens`. The rest is for the engine thread."""

    def __init__(self, path: Path | Absent, weights: Weights, threads: int) -> None:
        self.fault = path.reason if isinstance(path, Absent) else None
        """Why the model cannot see, once that is known."""
        self._path, self._weights, self._threads = path, weights, threads
        self._lock = threading.Lock()
        self._context: Any = None
        self._identity = ""
        self._tokens: dict[str, list[int]] = {}
        self._tiles: list[Tile] = []
        # By identity, since each conversation may hold its own copy of a picture.
        self._in_use = WeakValueDictionary[int, Picture]()
        # A picture's chunks hold it as floats, so only those of the one being encoded are kept.
        self._latest: tuple[str, Any] = "", None

    def tokens(self, picture: Picture) -> list[int]:
        """With the markers that the model has around a picture. There are none after a `fault`."""
        with self._lock:
            self._in_use[id(picture)] = picture
            if not self.fault and picture.digest not in self._tokens:
                try:
                    self._tokens[picture.digest] = self._tokenise(picture)
                except CannotSee as failure:
                    self.fault = str(failure)
            return [] if self.fault else self._tokens[picture.digest]

    def tile_at(self, tokens: list[int]) -> Tile:
        """The one that these begin with."""
        return next(
            tile
            for tile in self._tiles
            if tile.tokens[0] == tokens[0] and tile.tokens == tuple(tokens[: len(tile.tokens)])
        )

    def decode(self, tile: Tile, context: Any, sequence: int, position: int, batch: int) -> None:
        """Encodes the tile, and has the language model's `context` read it."""
        mtmd = _mtmd()
        if self._latest[0] != tile.digest:
            with self._lock:
                picture = next((each for each in self._in_use.values() if each.digest == tile.digest), None)
            if not picture:
                raise InferenceError("The conversation was dropped before its picture was read.")
            self._keep(tile.digest, self._chunks(picture))
        chunk = mtmd.mtmd_input_chunks_get(self._latest[1], tile.chunk)
        errors.clear()
        if mtmd.mtmd_encode_chunk(self._context, chunk) or mtmd.mtmd_helper_decode_image_chunk(
            self._context,
            context,
            chunk,
            mtmd.mtmd_get_output_embd(self._context),
            position,
            sequence,
            batch,
            ctypes.byref(api.llama_pos()),
            mtmd.mtmd_helper_post_decode_callback(),
            None,
        ):
            raise InferenceError(
                f"The model failed on a picture: {first_error()}. Free some memory and try again."
            )

    def free(self) -> None:
        with self._lock:
            self._keep("", None)
            if self._context:
                _mtmd().mtmd_free(self._context)
            self._context, self.fault = None, "It is closed."

    def _keep(self, digest: str, chunks: Any) -> None:
        if self._latest[1]:
            _mtmd().mtmd_input_chunks_free(self._latest[1])
        self._latest = digest, chunks

    def _load(self, path: Path) -> None:
        mtmd = _mtmd()
        params = mtmd.mtmd_context_params_default()
        # The memory plan leaves it no room on a GPU.
        params.use_gpu = params.print_timings = params.warmup = False
        params.n_threads = self._threads
        errors.clear()
        with self._weights.alive() as model:
            self._context = mtmd.mtmd_init_from_file(os.fsencode(path), model, params)
        if not self._context:
            raise CannotSee(f"Its projector {path} cannot be loaded: {first_error()}.")
        if not mtmd.mtmd_support_vision(self._context):
            raise CannotSee(f"Its projector {path} is not one for pictures.")
        status = path.stat()
        self._identity = ascii((real_path(path), status.st_size, status.st_mtime_ns))

    def _tokenise(self, picture: Picture) -> list[int]:
        if isinstance(self._path, Path) and not self._context:
            self._load(self._path)
        mtmd, chunks, tokens = _mtmd(), self._chunks(picture), list[int]()
        for index in range(mtmd.mtmd_input_chunks_size(chunks)):
            chunk = mtmd.mtmd_input_chunks_get(chunks, index)
            count = mtmd.mtmd_input_chunk_get_n_tokens(chunk)
            if mtmd.mtmd_input_chunk_get_type(chunk) == mtmd.MTMD_INPUT_CHUNK_TYPE_TEXT:
                tokens += mtmd.mtmd_input_chunk_get_tokens_text(chunk, ctypes.byref(ctypes.c_size_t()))[
                    :count
                ]
                continue
            identity = f"{self._identity} {picture.digest} {index}"
            own = stand_ins(identity, count, mtmd.mtmd_input_chunk_get_n_pos(chunk))
            self._tiles.append(
                Tile(own, picture.digest, index, mtmd.mtmd_decode_use_non_causal(self._context, chunk))
            )
            tokens += own
        mtmd.mtmd_input_chunks_free(chunks)
        return tokens

    def _chunks(self, picture: Picture) -> Any:
        """The caller frees them. No text goes through mtmd, so none can become a marker."""
        mtmd, pixels = _mtmd(), picture.pixels
        bitmap = mtmd.mtmd_bitmap_init(*picture.size, (ctypes.c_uint8 * len(pixels)).from_buffer_copy(pixels))
        chunks, part = mtmd.mtmd_input_chunks_init(), ctypes.pointer(mtmd.mtmd_input_part(None, bitmap))
        errors.clear()
        failed = mtmd.mtmd_tokenize_from_parts(self._context, chunks, ctypes.pointer(part), 1, False)
        mtmd.mtmd_bitmap_free(bitmap)
        if failed:
            mtmd.mtmd_input_chunks_free(chunks)
            raise CannotSee(f"Its projector failed on a picture: {first_error()}.")
        return chunks
