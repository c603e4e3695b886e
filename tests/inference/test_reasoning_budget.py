import math
from dataclasses import replace

import pytest

from inference.conversation import THINKING_TOKENS, Request, Thought
from inference.local import LocalModel
from inference.model_cards import card_for
from inference.prompts import prompt
from tests.inference.scripted_choices import asked, call

LS = call("ls")
AFTER = {"</think>\n\n": LS}


def words_thought(reply):
    assert [each.arguments for each in reply.calls] == [{"command": "ls"}]
    return len(reply.thinking.removesuffix(prompt("hand_over")).split())


def with_card(model, thinking_tokens, window=2048):
    card = replace(model._language.card, thinking_tokens=thinking_tokens)
    return LocalModel(model.name, model._engine, replace(model._language, card=card), window)


@pytest.mark.parametrize(
    ("seconds", "card", "asked_for", "expected"),
    [(math.inf, 40, None, 40), (0, 40, None, 10), (0, 40, 50, 50), (math.inf, 40, 5, 5)],
    ids=["fast machine", "slow machine", "more was asked for", "less was asked for"],
)
async def test_thinking_ends_at_the_card_or_the_clock_unless_a_cap_is_given(
    native, script, monkeypatch, seconds, card, asked_for, expected
):
    monkeypatch.setattr("inference.writer._THINKING_SECONDS", seconds)
    monkeypatch.setattr("inference.writer.THINKING_TOKENS", 10)
    model = with_card(native, card)
    reply = await script.reply(
        asked(model, thinking=True), model, " and" * 60, AFTER, thinking_tokens=asked_for
    )
    assert words_thought(reply) == expected


@pytest.mark.parametrize(
    ("name", "architecture", "expected"),
    [("Apodex-1.1-mini", "qwen35moe", 16384), ("A-fine-tune", "qwen35", 16384), ("SmolLM3", "smollm3", 4096)],
)
def test_the_card_gives_the_most_reasoning(name, architecture, expected):
    card = card_for(name, {"general.architecture": architecture}.get)
    assert card.thinking_tokens == expected > THINKING_TOKENS


def test_a_reply_has_room_for_the_reasoning_within_the_window(xml, native):
    assert with_card(xml, 16384, 262_144).reply_tokens == 32768
    assert with_card(xml, 4096, 262_144).reply_tokens == 4096 + 8192
    assert with_card(xml, 16384, 4096).reply_tokens == 4096
    assert with_card(native, 4096, 65536).reply_tokens == 8192


async def test_answer_now_keeps_the_thought_and_ends_only_that_one(native, script):
    conversation, shown = asked(native, thinking=True), []

    def on_delta(delta):
        if isinstance(delta, Thought):
            shown.append(delta.text)
            conversation.answer_now()

    script.wish(native, " and" * 600, AFTER)
    reply = await conversation.generate(Request(1600, thinking_tokens=1000), on_delta)
    assert reply.thinking == "".join(shown) and reply.thinking.endswith(prompt("hand_over"))
    assert 0 < words_thought(reply) < 600 and reply.stop == "end"

    conversation.answer_now()
    later = await script.reply(conversation, native, f" and and</think>\n\n{LS}")
    assert later.thinking == "and and"
