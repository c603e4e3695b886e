"""State with pictures in it is reused, rewound, forked and saved, and gives the logits of a fresh start."""

import asyncio
import io
from itertools import groupby

import numpy as np
import pytest
from PIL import Image

from inference.conversation import CannotSee, Request, UserTurn, pictures_in
from inference.local import LocalModel
from inference.picture import Picture
from inference.picture_tokens import without_position
from inference.prefixes import reusable
from inference.state_cache import CacheSettings
from inference.template import ChatTemplate, Message
from quant.convert import Conversion
from tests.inference.tiny_models import WIDTH, template, write_model
from tests.inference.tiny_projectors import helper_logits, noise, write_projector
from tests.tiny_hybrid import TEXT, save_tiny_hybrid

FIRST, SECOND = noise(1), noise(2)


class Bench:
    def __init__(self, path, projector, script):
        self.path, self.projector, self.script = path, projector, script
        self.model = None

    async def start(self, *turns, **options):
        if self.model:
            await self.model.close()
        self.model = await LocalModel.load(
            self.path, projector=self.projector, threads=1, window=2048, **options
        )
        conversation = self.model.start("Be brief.", (), thinking=False)
        for turn in turns:
            conversation.append(turn)
        return conversation

    async def reply(self, conversation, text="Done."):
        """Checks the first logits, and returns how many pictures had to be read."""
        tokens, pictures = conversation.tokens, pictures_in(conversation.turns)
        reply = await self.script.reply(conversation, self.model, text)
        expected = helper_logits(self.path, self.projector, tokens, pictures)
        np.testing.assert_allclose(self.script.logits[0], expected, atol=0.05)
        return sum(seen for seen, _ in groupby(tokens[reply.usage.cached_tokens :], lambda token: token < 0))


@pytest.fixture(scope="module")
def qwen_projector(tmp_path_factory):
    path = tmp_path_factory.mktemp("projector") / "mmproj.gguf"
    return write_projector(path, "qwen3vl_merger", TEXT["hidden_size"])


@pytest.fixture
async def hybrid(hybrid_gguf, qwen_projector, script):
    yield (bench := Bench(hybrid_gguf, qwen_projector, script))
    await bench.model.close()


async def test_a_hybrid_with_m_rope_goes_on_and_back_and_tells_pictures_apart(hybrid):
    conversation = await hybrid.start()
    start = conversation.mark()
    conversation.append(UserTurn("What is this?", (FIRST,)))
    # 8 by 5 tokens take 8 positions.
    assert len(without_position(conversation.tokens)) == 40 - 8
    assert await hybrid.reply(conversation) == 1
    of_first = hybrid.script.logits[0]

    after_one = conversation.mark()
    conversation.append(UserTurn("And this?", (SECOND,)))
    assert await hybrid.reply(conversation) == 1
    conversation.rewind(after_one)
    conversation.append(UserTurn("Look again."))
    assert await hybrid.reply(conversation) == 0

    conversation.rewind(start)
    conversation.append(UserTurn("What is this?", (SECOND,)))
    assert await hybrid.reply(conversation) == 1
    assert abs(hybrid.script.logits[0] - of_first).max() > 0.2


async def test_forks_read_their_picture_once_and_go_on_from_it(hybrid):
    first = await hybrid.start(UserTurn("What is this?", (FIRST,)), sequences=2)
    twin = first.fork()
    hybrid.script.wish(hybrid.model, "Done.")
    replies = await asyncio.gather(*(each.generate(Request(20), lambda _: None) for each in (first, twin)))
    assert sum(reply.usage.prompt_tokens - reply.usage.cached_tokens > 40 for reply in replies) == 1
    twin.append(UserTurn("Why?"))
    assert await hybrid.reply(twin) == 0


async def test_a_new_process_reads_no_picture_again_but_a_different_one(hybrid, tmp_path):
    cache = CacheSettings(tmp_path, 1 << 30)
    conversation = await hybrid.start(UserTurn("What is this?", (FIRST,)), cache=cache)
    await hybrid.reply(conversation)
    _, answer = conversation.turns
    for picture, read in ((noise(1), 0), (SECOND, 1)):
        turns = UserTurn("What is this?", (picture,)), answer, UserTurn("Why?")
        assert await hybrid.reply(await hybrid.start(*turns, cache=cache)) == read


@pytest.mark.slow
async def test_drafts_are_taken_back_at_the_right_position_after_a_picture(
    small_checkpoint, real_templates, qwen_projector, script, tmp_path, batches
):
    source = (real_templates / "Qwen3.5-4B.jinja").read_text("utf-8")
    checkpoint = save_tiny_hybrid(tmp_path / "checkpoint", small_checkpoint, source)
    Conversion(checkpoint, "Apodex-tiny").write(tmp_path / "mtp.gguf", lambda _: None)
    bench = Bench(tmp_path / "mtp.gguf", qwen_projector, script)
    said = "The quick brown fox jumps over the lazy dog, and then runs far away into the dark wood."
    conversation = await bench.start(UserTurn(said, (FIRST,)), mtp=True)
    await bench.reply(conversation, said.replace("runs far", "walks"))
    assert any(span.draft for spans in batches for span in spans)
    conversation.append(UserTurn("Why?"))
    assert await bench.reply(conversation) == 0
    await bench.model.close()


async def test_a_picture_that_attends_both_ways_gets_a_batch_of_its_size(small_checkpoint, script, tmp_path):
    path = write_model(
        tmp_path / "gemma.gguf", small_checkpoint, template("json_calls"), architecture="gemma3"
    )
    bench = Bench(path, write_projector(tmp_path / "mmproj.gguf", "gemma3", WIDTH), script)
    conversation = await bench.start(UserTurn("What is this?", (FIRST,)))
    assert await bench.reply(conversation) == 1
    conversation.append(UserTurn("Why?"))
    assert await bench.reply(conversation) == 0
    await bench.model.close()


async def test_a_projector_is_opened_only_for_a_picture_and_a_damaged_one_is_named(
    native_gguf, script, tmp_path
):
    (tmp_path / "mmproj.gguf").write_bytes(b"GGUF, and no more")
    bench = Bench(native_gguf, tmp_path / "mmproj.gguf", script)
    conversation = await bench.start(UserTurn("Hello."))
    await script.reply(conversation, bench.model, "Hi.")
    assert bench.model.why_blind is None
    conversation.append(UserTurn("What is this?", (FIRST,)))
    with pytest.raises(CannotSee, match=r"mmproj\.gguf cannot be loaded"):
        await conversation.generate(Request(), lambda _: None)
    assert bench.model.why_blind
    await bench.model.close()


async def test_a_model_without_a_projector_does_not_answer_as_if_it_saw(native):
    conversation = native.start("Be brief.", ())
    conversation.append(UserTurn("What is this?", (FIRST,)))
    assert native.why_blind
    with pytest.raises(CannotSee):
        await conversation.generate(Request(), lambda _: None)


def test_pictures_whose_hashes_begin_alike_share_nothing():
    assert reusable([5, 6, -7, -9, -11, 3], [5, 6, -7, -9, -13, 3]) == 2


def test_a_picture_is_a_png_of_its_pixels():
    pixels = bytes(range(2 * 3 * 3))
    picture = Picture.of(2, 3, pixels)
    assert Image.open(io.BytesIO(picture.png)).tobytes() == picture.pixels == pixels


def test_a_template_that_wants_typed_parts_gets_them():
    source = (
        "{% for m in messages %}{{ m.role }}: {% for p in m.content %}{{ p.text }}{% endfor %}{% endfor %}"
    )
    assert ChatTemplate(source, "", "").probe([Message("user", ["Hi"])]) == "user: Hi"
