"""llama.cpp's C API as plain Python values. Outside inference/, only the quantiser touches ctypes."""

import ctypes
import mmap
import os
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, Literal

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from inference.backends import LIBRARIES, ggml, start_backends
from inference.conversation import InferenceError, ModelUnusable
from inference.weight_cache import WeightCache
from inference.weight_files import WeightFiles

# The bindings annotate their ctypes functions too loosely for a type checker to follow.
api: Any = llama_cpp

_HUGE_REGION = 64 << 20
VERSION = llama_cpp.__version__
Logits = NDArray[np.float32]
TokenKind = Literal["text", "user_defined", "control", "end", "unused"]


# The bindings number ggml's log levels wrongly.
_LOG_LEVEL_ERROR = 4
errors: deque[str] = deque(maxlen=16)


def _keep_error(level: int, text: bytes, _: object) -> None:
    if level == _LOG_LEVEL_ERROR:
        errors.append(" ".join(text.decode(errors="replace").split()))


log_callback = api.llama_log_callback(_keep_error)


def first_error() -> str:
    """The cause comes first; later lines only say that its callers failed too."""
    return errors[0].split(": ", 1)[-1] if errors else "llama.cpp gave no reason"


def _load_failure(path: Path) -> ModelUnusable:
    reason = first_error().removeprefix("error loading model: ")
    if "unknown model architecture" in reason:
        name = reason.rsplit(": ", 1)[-1]
        return ModelUnusable(f"{path} has the unsupported architecture {name}. Choose another model.")
    if full := re.search(r"unable to allocate (\S+) buffer", " ".join(errors)):
        if full[1].startswith(("CPU", "AMX")) or full[1].endswith("_Host"):
            return ModelUnusable(f"The memory ran out as {path} loaded. Close other programs, and try again.")
        return ModelUnusable(
            f"The GPU's memory ran out as {path} loaded. "
            "Close other programs that use the card, or lower the setting gpu_layers."
        )
    if any(sign in line for line in errors for sign in ("file bounds", "failed to read", "exceeds")):
        return ModelUnusable(f"{path} is truncated or damaged. Download or convert it again.")
    return ModelUnusable(f"{path} cannot be loaded: {reason}. Convert it again, or choose another model.")


def _require_gguf(path: Path) -> None:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise ModelUnusable(f"Cannot read the model {path}: {error.strerror}. Check the path.") from error
    if magic != b"GGUF":
        raise ModelUnusable(f"{path} is not a GGUF file. Choose a model in that format.")


def _ask_for_huge_pages() -> None:
    """Every token reads all the weights, so with small pages much of the time goes on finding them."""
    if sys.platform == "linux":
        madvise = ctypes.CDLL(None).madvise
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            span, access, _, _, _, *name = line.split()
            start, end = (int(address, 16) for address in span.split(b"-"))
            if access == b"rw-p" and not name and end - start >= _HUGE_REGION:
                madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_HUGEPAGE)


def _engine_build() -> object:
    """The instructions decide how weights are repacked. A portable build reports those that it chose."""
    libraries = sorted((path.name, path.stat().st_size) for path in LIBRARIES.glob("*ggml-cpu*"))
    return VERSION, api.llama_print_system_info(), libraries


def _load(path: Path, params: Any, saved: WeightCache | None, keep_going: Callable[[], bool]) -> Any:
    errors.clear()
    with saved.loading() if saved else nullcontext():
        model = api.llama_model_load_from_file(os.fsencode(path), params)
    if saved and model:
        saved.complete(keep_going)
    elif saved and saved.mapped:
        # The loader of a rare architecture looks for tensors by the names that the cache hides from it.
        saved.close()
        return _load(path, params, None, keep_going)
    if not model:
        raise _load_failure(path)
    return model


class _TensorOverride(ctypes.Structure):
    """llama_model_tensor_buft_override, which the bindings lack."""

    _fields_ = (("pattern", ctypes.c_char_p), ("buffer_type", ctypes.c_void_p))


class Weights:
    """A loaded GGUF file. Any thread may use it; after `free`, every use is an InferenceError."""

    def __init__(
        self,
        path: Path,
        gpu_layers: int,
        keep_going: Callable[[], bool],
        *,
        cpu_tensors: str | None = None,
        mapped: bool = False,
        cache_folder: Path | None = None,
        mtp: bool = False,
    ) -> None:
        """Tensors whose names match `cpu_tensors` stay with the CPU, wherever their layers go.

        `cache_folder` keeps for the next process the tokens, and weights that are all the CPU's.
        """
        _require_gguf(path)
        api.llama_log_set(log_callback, None)
        start_backends()
        # Text is tokenised in parts, and SentencePiece would put a space before each of them.
        overrides = (api.llama_model_kv_override * 2)()
        overrides[0].tag = api.LLAMA_KV_OVERRIDE_TYPE_BOOL
        overrides[0].key = b"tokenizer.ggml.add_space_prefix"
        overrides[0].value.val_bool = False
        params = api.llama_model_default_params()
        params.kv_overrides = overrides
        params.n_gpu_layers = gpu_layers
        params.load_mtp = mtp
        no_devices = (ctypes.c_void_p * 1)()
        if gpu_layers == 0:
            # llama.cpp would still take memory on the card, and would not repack the weights for the CPU.
            params.devices = ctypes.addressof(no_devices)
        # The model keeps this pointer. An empty entry ends the list.
        self._placed = (_TensorOverride * 2)()
        if cpu_tensors:
            ggml.ggml_backend_cpu_buffer_type.restype = ctypes.c_void_p
            self._placed[0] = _TensorOverride(cpu_tensors.encode(), ggml.ggml_backend_cpu_buffer_type())
            params.tensor_buft_overrides = ctypes.addressof(self._placed)
        # Weights that are repacked for the CPU are a second copy of a mapped file, and cannot be paged.
        params.load_mode = api.LLAMA_LOAD_MODE_MMAP if mapped else api.LLAMA_LOAD_MODE_NONE
        params.use_extra_bufts = not mapped
        # The first call comes when the weights' memory is allocated and not yet written.
        prepare = cache(_ask_for_huge_pages)
        params.progress_callback = api.llama_progress_callback(lambda *_: prepare() or keep_going())
        self.offloaded = gpu_layers != 0 and bool(api.llama_supports_gpu_offload())
        self._files = WeightFiles(cache_folder, path) if cache_folder and sys.platform == "linux" else None
        self._cache = None
        if self._files and not (mapped or self.offloaded):
            self._cache = WeightCache(self._files, _engine_build())
        self._model = _load(path, params, self._cache, keep_going)
        self._lock = threading.Lock()
        self._vocab = api.llama_model_get_vocab(self._model)
        architecture = self.metadata("general.architecture")
        heads = self.metadata(f"{architecture}.attention.head_count") or ""
        self.heads: int = int(heads) if heads.isdecimal() else api.llama_model_n_head(self._model)
        self.trained_window: int = api.llama_model_n_ctx_train(self._model)
        self.recurrent: bool = api.llama_model_is_recurrent(self._model) or api.llama_model_is_hybrid(
            self._model
        )
        self.has_mtp: bool = mtp and api.llama_model_n_layer_nextn(self._model) > 0
        self.sliding_window: int = api.llama_model_n_swa(self._model)
        self.parameters: int = api.llama_model_n_params(self._model)
        self.token_count: int = api.llama_vocab_n_tokens(self._vocab)
        self.bos: int = api.llama_vocab_bos(self._vocab)
        self.eos: int = api.llama_vocab_eos(self._vocab)
        self.adds_bos: bool = api.llama_vocab_get_add_bos(self._vocab)

    @property
    def handle(self) -> Any:
        """For the thread that will call `free`, which need not keep the others out meanwhile."""
        return self._model

    @contextmanager
    def alive(self) -> Iterator[Any]:
        with self._lock:
            if not self._model:
                raise InferenceError("The model is closed. Load it again.")
            yield self._model

    def metadata(self, key: str) -> str | None:
        with self.alive() as model:
            size = api.llama_model_meta_val_str(model, key.encode(), None, 0)
            if size < 0:
                return None
            buffer = ctypes.create_string_buffer(size + 1)
            api.llama_model_meta_val_str(model, key.encode(), buffer, len(buffer))
            return buffer.value.decode(errors="replace")

    def tokens(self) -> tuple[list[bytes], list[tuple[int, TokenKind]]]:
        """Every token's bytes, in the order of their ids, and the kinds of those that are not text."""
        pieces, kinds = (
            self._files.kept("tokens", VERSION, self._list_tokens) if self._files else self._list_tokens()
        )
        return [piece.encode("latin-1") for piece in pieces], kinds

    def _list_tokens(self) -> tuple[list[str], list[tuple[int, TokenKind]]]:
        """In a form that JSON can hold."""
        buffer = ctypes.create_string_buffer(1 << 16)
        with self.alive():
            tokens = [self._describe(token, buffer) for token in range(self.token_count)]
        kinds = [(token, kind) for token, (_, kind) in enumerate(tokens) if kind != "text"]
        return [piece.decode("latin-1") for piece, _ in tokens], list(kinds)

    def _describe(self, token: int, buffer: Any) -> tuple[bytes, TokenKind]:
        piece = buffer[: api.llama_token_to_piece(self._vocab, token, buffer, len(buffer), 0, True)]
        attributes = api.llama_vocab_get_attr(self._vocab, token)
        if api.llama_vocab_is_eog(self._vocab, token):
            return piece, "end"
        if attributes & (api.LLAMA_TOKEN_ATTR_CONTROL | api.LLAMA_TOKEN_ATTR_UNKNOWN):
            return piece, "control"
        if attributes & api.LLAMA_TOKEN_ATTR_USER_DEFINED:
            return piece, "user_defined"
        return piece, "text" if piece else "unused"

    def tokenize(self, text: bytes) -> list[int]:
        """Control tokens are not matched, but llama.cpp always matches user-defined ones."""
        ids = (api.llama_token * (len(text) + 1))()
        with self.alive():
            count = api.llama_tokenize(self._vocab, text, len(text), ids, len(ids), False, False)
        return list(ids[:count])

    def free(self) -> None:
        with self.alive() as model:
            api.llama_model_free(model)
            self._model = None
            if self._cache:
                self._cache.close()
