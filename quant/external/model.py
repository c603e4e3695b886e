"""A model that another program holds, and whether the engine can run it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from quant.documents import read_document
from quant.errors import ModelError
from quant.header import accompanies, chat_template, read_header, require_whole
from quant.names import parts_of

_OLLAMAS_OWN = "is in a layout that only Ollama runs. Use it through --endpoint"


@dataclass(frozen=True)
class Obstacle:
    state: str | None
    """For the list of models. None keeps it off the list, as nothing that an agent could talk to."""
    reason: str
    """What follows the model's name in a sentence."""


@dataclass(frozen=True)
class ExternalModel:
    holder: str
    name: str
    path: Path
    """A GGUF file, the first of its parts, or a folder of safetensors. Links in it are not resolved."""
    aliases: tuple[str, ...] = ()
    """Other names. Several models may share one."""
    has_adapter: bool = False
    projectors: tuple[Path, ...] = ()
    """Those that were published with it, the best first."""

    @property
    def is_checkpoint(self) -> bool:
        return os.path.isdir(self.path)

    @property
    def size_bytes(self) -> int:
        files = self.path.glob("*.safetensors") if self.is_checkpoint else parts_of(self.path)
        return sum(os.path.getsize(file) for file in files if os.path.isfile(file))

    def obstacle(self) -> Obstacle | None:
        try:
            return self._checkpoint_obstacle() if self.is_checkpoint else self._gguf_obstacle()
        except (ModelError, OSError):
            return Obstacle("unusable", f"is damaged or incomplete. Download it again with {self.holder}")

    def _unfinished(self) -> Obstacle:
        return Obstacle("unfinished", f"lacks a file. Finish its download with {self.holder}")

    def _gguf_obstacle(self) -> Obstacle | None:
        parts = parts_of(self.path)
        if not all(map(os.path.isfile, parts)):
            return self._unfinished()
        if not all(os.access(part, os.R_OK) for part in parts):
            return Obstacle("unusable", f"may not be read. Check the permissions of {self.path}")
        header = read_header(self.path)
        architecture = header.settings.get("general.architecture")
        if accompanies(header.settings):
            return Obstacle(None, "only accompanies a language model. Choose that model")
        if _embeds(header.settings):
            return Obstacle(None, "is an embedding model. Choose an instruct or chat model")
        # Ollama's own converter renames an architecture, and puts a vision encoder in the model's file.
        if architecture == "gptoss" or any(tensor.name.startswith("v.") for tensor in header.tensors):
            return Obstacle("unusable", _OLLAMAS_OWN)
        if self.has_adapter:
            return Obstacle("unusable", "needs an adapter. Use it through --endpoint")
        if not chat_template(header.settings):
            return Obstacle("unusable", "has no chat template in its file. Use it through --endpoint")
        for part in parts:
            require_whole(part)
        return None

    def _checkpoint_obstacle(self) -> Obstacle | None:
        from quant.convert import FAMILIES, Identity
        from quant.shards import shard_names

        if read_document(self.path / "config.json", Identity).model_type not in FAMILIES:
            return Obstacle(None, "has an architecture that cannot be converted. Get a GGUF file of it")
        if (self.path / "modules.json").exists():
            return Obstacle(None, "is an embedding model. Choose an instruct or chat model")
        needed = ["tokenizer.json", *shard_names(self.path)]
        return None if all(os.path.isfile(self.path / name) for name in needed) else self._unfinished()


def _embeds(settings: dict[str, Any]) -> bool:
    architecture = settings.get("general.architecture")
    pools = bool(settings.get(f"{architecture}.pooling_type"))
    return pools or settings.get(f"{architecture}.attention.causal") is False
