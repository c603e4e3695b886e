"""A checkpoint's weights under their published names, however its files encode them."""

import re
from functools import partial
from pathlib import Path

from quant import fp8
from quant.errors import ModelError, unsupported
from quant.gptq import GptqMatrix
from quant.progress import OnProgress, Progress
from quant.shards import Stored, read_shards
from quant.storage import read_storage, refusal
from quant.tensor import Tensor

TOWER_PARTS = ("model.visual.", "model.vision_model.", "model.connector.")
# The MTP layer only speeds a model up, so a family need not take it.
OPTIONAL_PART = "mtp."
# A table that follows from the settings, and scales for runtimes that compute in FP8.
UNUSED_ENDINGS = (".rotary_emb.inv_freq", ".input_scale", ".activation_scale", ".k_scale", ".v_scale")


def usual_name(name: str) -> str:
    """Releases of transformers nest a model's parts in different ways."""
    name = re.sub(r"^model\.(language|text)_model\.", "model.", name)
    return re.sub(r"^visual\.", "model.visual.", name).replace("model.mtp.", "mtp.", 1)


def in_tower(name: str) -> bool:
    return usual_name(name).startswith(TOWER_PARTS)


class Weights:
    """Hands each tensor out once, so that one which the model's family overlooks is noticed."""

    def __init__(self, folder: Path, label: str, on_progress: OnProgress, *, tower: bool = False) -> None:
        """It holds either the vision tower's or the language model's."""
        self._folder = folder
        self._storage = read_storage(folder)
        self._report = partial(on_progress, Progress(label, 0, None))
        self._report()
        self._left = {
            usual_name(name): array
            for name, array in read_shards(folder, lambda name: in_tower(name) == tower).items()
            if not name.endswith(UNUSED_ENDINGS)
        }

    @property
    def are_gptq(self) -> bool:
        return self._storage.quant_method == "gptq"

    def __contains__(self, name: str) -> bool:
        return name in self._left or f"{name.removesuffix('.weight')}.qweight" in self._left

    def take(self, name: str, *shape: int) -> Tensor:
        if name in self and name not in self._left and len(shape) == 2:
            return self._take_gptq(name.removesuffix(".weight"), *shape)
        array = self._pop(name)
        array.require(*shape)
        if array.dtype == fp8.DTYPE and len(shape) > 1:
            # Despite its name, the inverse scale multiplies too.
            for scale in (f"{name}_scale_inv", f"{name}_scale"):
                if scale in self._left:
                    return fp8.fp8_tensor(array, self._pop(scale), self._storage)
        return array.tensor()

    def require_all_taken(self) -> None:
        for name, array in sorted(self._left.items()):
            if name.startswith(OPTIONAL_PART):
                continue
            # AutoGPTQ gives every layer a bias, of zeros where the model has none.
            if not name.endswith(".bias") or array.tensor().floats(0, 1).any():
                raise unsupported(f"the unknown tensor {array.name}")

    def _take_gptq(self, layer: str, outputs: int, inputs: int) -> Tensor:
        if not self.are_gptq:
            raise refusal(f"a method that config.json does not name ({layer}.qweight)")
        self._report()
        qweight, qzeros, scales = (self._pop(f"{layer}.{part}") for part in ("qweight", "qzeros", "scales"))
        g_idx = self._left.pop(f"{layer}.g_idx", None)
        return GptqMatrix(outputs, inputs, qweight, qzeros, scales, g_idx, self._storage).tensor()

    def _pop(self, name: str) -> Stored:
        if name not in self._left:
            raise ModelError(f"{self._folder} lacks the tensor {name}. Fetch the whole model again.")
        return self._left.pop(name)
