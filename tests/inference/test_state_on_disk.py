import asyncio
import os
import shutil
from datetime import date

import numpy as np
import pytest

from inference import engine, llama_context
from inference.conversation import UserTurn
from inference.local import LocalModel
from inference.state_cache import CacheSettings
from tests.inference.fresh_state import fresh_logits
from tests.inference.scripted_choices import TOOLS
from tests.inference.tiny_models import template, write_model

pytestmark = pytest.mark.slow

LONG = "Here is a long question, with many words in it. " * 30


class Process:
    """Each reply is given by a newly loaded model, as after a restart."""

    def __init__(self, path, folder, script):
        self.path, self.folder, self.script = path, folder, script
        self.size, self.window = 1 << 30, 2048

    async def reply(self, *turns, today=None, linger=None):
        cache = CacheSettings(self.folder, self.size)
        model = await LocalModel.load(self.path, threads=1, window=self.window, cache=cache)
        conversation = model.start("Be brief.", TOOLS, thinking=False, today=today)
        for turn in turns:
            conversation.append(UserTurn(turn) if isinstance(turn, str) else turn)
        tokens = conversation.tokens
        reply = await self.script.reply(conversation, model, "Done.")
        while linger and not linger():
            await asyncio.sleep(0.01)
        await model.close()
        np.testing.assert_allclose(self.script.logits[0], fresh_logits(self.path, tokens), atol=0.05)
        return reply

    def files(self, kind="*"):
        return list(self.folder.glob(f"*-{kind}-*.state"))


@pytest.fixture(params=["native_gguf", "hybrid_gguf"])
def process(request, tmp_path, script):
    return Process(request.getfixturevalue(request.param), tmp_path / "cache", script)


async def test_a_restart_recomputes_nothing(process):
    first = await process.reply(LONG)
    second = await process.reply(LONG, first, "And now? " * 10)
    assert second.usage.cached_tokens == first.usage.prompt_tokens + first.usage.completion_tokens
    fresh = await process.reply("Something else.")
    assert fresh.usage.prompt_tokens - fresh.usage.cached_tokens < 25
    assert (len(process.files("opening")), len(process.files("session")) <= 2) == (1, True)
    assert {path.stat().st_mode & 0o777 for path in (process.folder, *process.files())} == {0o700, 0o600}


@pytest.mark.parametrize("damage", ["cut", "emptied", "flipped"])
async def test_a_damaged_file_is_only_a_miss(process, damage):
    first = await process.reply(LONG)
    for path in process.files():
        data = bytearray(path.read_bytes())
        data[-100] ^= 0x40
        path.write_bytes({"cut": data[: len(data) // 2], "emptied": b"", "flipped": data}[damage])
    assert (await process.reply(LONG, first, "And now?")).usage.cached_tokens == 0


async def test_another_model_in_the_same_place_is_a_miss(native_gguf, tmp_path, script):
    process = Process(shutil.copy(native_gguf, tmp_path / "model.gguf"), tmp_path / "cache", script)
    await process.reply(LONG)
    os.utime(process.path, (1, 1))
    assert (await process.reply(LONG)).usage.cached_tokens == 0


async def test_the_cache_keeps_within_its_size_and_survives_being_unwritable(native_gguf, tmp_path, script):
    process = Process(native_gguf, tmp_path / "cache", script)
    await process.reply(LONG)
    process.size = 2 * sum(path.stat().st_size for path in process.files())
    for number in range(4):
        await process.reply(f"{number} {LONG}")
    assert 0 < sum(path.stat().st_size for path in process.folder.iterdir()) <= process.size
    process.folder = native_gguf / "not a folder"
    assert (await process.reply(LONG)).text == "Done."


async def test_a_pause_saves_the_session(native_gguf, tmp_path, script, monkeypatch):
    monkeypatch.setattr(engine, "_PAUSE_SECONDS", 0.01)
    process = Process(native_gguf, tmp_path / "cache", script)
    await asyncio.wait_for(process.reply(LONG, linger=lambda: process.files("session")), 60)


async def test_a_conversation_that_makes_way_for_another_is_not_computed_again(process):
    model = await LocalModel.load(
        process.path, threads=1, window=2048, cache=CacheSettings(process.folder, 1 << 30)
    )
    ours, other = (model.start(system, (), thinking=False) for system in ("Be brief.", "Be kind."))
    replies = []
    for conversation in (ours, other, ours):
        conversation.append(UserTurn(LONG))
        tokens = conversation.tokens
        replies.append(await process.script.reply(conversation, model, "Done."))
    await model.close()
    assert (
        replies[2].usage.cached_tokens == replies[0].usage.prompt_tokens + replies[0].usage.completion_tokens
    )
    np.testing.assert_allclose(process.script.logits[0], fresh_logits(process.path, tokens), atol=0.05)


async def test_a_new_day_does_not_void_a_resumed_session(small_checkpoint, tmp_path, script):
    dated = "{{ strftime_now('%d %B %Y') }}" + template("json_calls")
    process = Process(
        write_model(tmp_path / "dated.gguf", small_checkpoint, dated), tmp_path / "cache", script
    )
    first = await process.reply(LONG, today=date(2020, 1, 1))
    assert (await process.reply(LONG, first, "More.", today=date(2020, 1, 1))).usage.cached_tokens > 300
    assert (await process.reply(LONG, first, "More.")).usage.cached_tokens == 0


async def test_a_window_that_grows_with_use_keeps_its_state(process, monkeypatch):
    monkeypatch.setattr(llama_context, "_FIRST_CAPACITY", 256)
    first = await process.reply(LONG)
    second = await process.reply(LONG, first, LONG)
    assert second.usage.cached_tokens > first.usage.prompt_tokens > 256
    assert second.usage.prompt_tokens > 512


async def test_a_long_session_is_neither_loaded_for_a_few_tokens_nor_lost_to_a_small_window(
    native_gguf, tmp_path, script
):
    process = Process(native_gguf, tmp_path / "cache", script)
    first = await process.reply(LONG * 4)
    (long_session,) = process.files("session")
    last_used = long_session.stat().st_mtime_ns
    assert (await process.reply("Here we go.")).usage.cached_tokens > 0
    assert long_session.stat().st_mtime_ns == last_used
    process.window = 1024
    await process.reply(LONG)
    process.window = 2048
    assert (await process.reply(LONG * 4, first, "More.")).usage.cached_tokens > first.usage.prompt_tokens
