"""Chooses one of a server's models, and asks the server for its true window."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from inference.conversation import ModelUnusable
from inference.endpoint_client import Client
from inference.endpoint_servers import BY_OWNER, LLAMA_SERVER, LM_STUDIO, OLLAMA, SGLANG, UNKNOWN, ServedModel
from inference.endpoint_wire import (
    LlamaProperties,
    OfferedModel,
    OllamaDetails,
    OllamaLoaded,
    SglangInfo,
    StudioModels,
)

# vLLM and SGLang batch whatever comes, and do not say how much. This is far below their own limits.
_BATCHING_SLOTS = 8
# Unless told a number, llama-server makes this many slots, which then share the memory of one window.
_SHARED_SLOTS = 4
# Ollama's own defaults. Its OpenAI route replaces them, and the Modelfile's, with 1.0.
_OLLAMA_SAMPLING = {"temperature": 0.8, "top_p": 0.9}

_OLLAMA_LOADED = "../api/ps"
_STUDIO_MODELS = "../api/v1/models"


async def discover(client: Client, wanted: str | None) -> ServedModel:
    candidates = _candidates(client, await client.models(), wanted)
    first = candidates[0]
    server = BY_OWNER.get(first.owned_by or "", UNKNOWN)
    if server is UNKNOWN and not first.window:
        if loaded := await client.probe(_OLLAMA_LOADED, OllamaLoaded):
            return await _of_ollama(client, candidates, loaded, is_named=wanted is not None)
        if studio := await client.probe(_STUDIO_MODELS, StudioModels):
            return await _of_lm_studio(client, candidates, studio)
    refuses = server is not UNKNOWN or bool(first.window)
    served = ServedModel(
        first.id, server, first.root or "", first.window, may_truncate=not refuses, sees=first.sees
    )
    if server is LLAMA_SERVER:
        return await _of_llama_server(client, served)
    if server is SGLANG and (info := await client.probe("../model_info", SglangInfo)):
        served = replace(served, sees=info.has_image_understanding)
    return served if server is UNKNOWN else replace(served, slots=_BATCHING_SLOTS)


def _candidates(client: Client, offered: Sequence[OfferedModel], wanted: str | None) -> list[OfferedModel]:
    """Best first, and at least one."""
    if wanted is None:
        # A listing does not say what a model is for, but embedding models usually say so in their names.
        found = sorted(offered, key=lambda each: "embed" in each.id.lower())
    else:
        found = [each for each in offered if wanted in (each.id, *each.aliases)] or [
            each for each in offered if each.id.lower() in (wanted.lower(), f"{wanted.lower()}:latest")
        ]
    if not found:
        names = client.quoted(", ".join(each.id for each in offered)) or "none"
        named = "" if wanted is None else f" {wanted!r}"
        raise ModelUnusable(f"{client.address} has no model{named}. Choose from its models: {names}.")
    return found


async def _of_llama_server(client: Client, served: ServedModel) -> ServedModel:
    if not (found := await client.probe("../props", LlamaProperties, query={"model": served.id})):
        return served
    return replace(
        served,
        origin=found.model_path.rpartition("/")[2],
        window=served.window or found.window,
        sees=found.sees,
        slots=1 if found.total_slots == _SHARED_SLOTS else found.total_slots,
        temperature=served.temperature if found.temperature is None else found.temperature,
    )


async def _of_ollama(
    client: Client, candidates: Sequence[OfferedModel], loaded: OllamaLoaded, *, is_named: bool
) -> ServedModel:
    running = {each.name for each in loaded.models}
    for candidate in sorted(candidates, key=lambda each: each.id not in running):
        details = await client.probe("../api/show", OllamaDetails, body={"model": candidate.id})
        details = details or OllamaDetails()
        # A cloud model sends the conversation on to another host, so only its name may choose it.
        if details.can("completion") and (is_named or (details.can("tools") and not details.remote_host)):
            break
    else:
        raise _none_suits(client, candidates, "chat" if is_named else "call tools on that machine")
    window = None
    if not details.remote_host:
        # Only a loaded model has a window, and another client may have loaded it with one of its own.
        await client.load("../api/generate", {"model": candidate.id, "stream": False})
        now = await client.probe(_OLLAMA_LOADED, OllamaLoaded) or OllamaLoaded(models=[])
        window = next((each.context_length for each in now.models if each.name == candidate.id), None)
    stated = {}
    for key, value in re.findall(r"^(temperature|top_p) +(\S+)$", details.parameters, re.MULTILINE):
        with suppress(ValueError):
            stated[key] = float(value)
    return ServedModel(
        candidate.id,
        OLLAMA,
        window=window,
        thinks=details.can("thinking"),
        sees=None if details.capabilities is None else details.can("vision"),
        sampling=stated,
        fallback_sampling=_OLLAMA_SAMPLING,
    )


async def _of_lm_studio(
    client: Client, candidates: Sequence[OfferedModel], studio: StudioModels
) -> ServedModel:
    embedding = {each.key for each in studio.models if each.type == "embedding"}
    names = [each.id for each in candidates if each.id not in embedding]
    if not names:
        raise _none_suits(client, candidates, "chat")
    name = min(names, key=lambda each: each not in studio.windows)
    if name not in studio.windows:
        # It loads a model at the first request, and only then has a window for it.
        greeting = [{"role": "user", "content": "Hi"}]
        await client.load("chat/completions", {"model": name, "messages": greeting, "max_tokens": 1})
        studio = await client.probe(_STUDIO_MODELS, StudioModels) or studio
    return ServedModel(name, LM_STUDIO, window=studio.windows.get(name), sees=studio.sees(name))


def _none_suits(client: Client, candidates: Sequence[OfferedModel], purpose: str) -> ModelUnusable:
    names = client.quoted(", ".join(each.id for each in candidates))
    return ModelUnusable(f"At {client.address}, {names} cannot {purpose}. Name another with --model.")
