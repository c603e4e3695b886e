"""Apodex's architecture cannot rewind: going on recomputes nothing, and going back restores a snapshot."""

import asyncio
import threading
from collections import Counter

import numpy as np
import pytest

from inference.conversation import Calling, Mark, Request, Thought, ToolResult, UserTurn
from inference.llama_context import Context
from inference.local import LocalModel
from inference.snapshots import Snapshots, Worth
from inference.vocabulary import Markup
from tests.inference.fresh_state import computed, fresh_logits
from tests.inference.scripted_choices import asked, vocabulary_of, xml_call

LOOK = f"Hm.\n</think>\n\n{xml_call('bash', command='ls')}"
DONE = "Fine.\n</think>\n\nDone."
HEADER = "assistant\n<think>\n"


class Bench:
    def __init__(self, path, script, batches):
        self.path, self.script, self.batches = path, script, batches
        self.model = None

    async def start(self, **options):
        self.model = await LocalModel.load(self.path, threads=1, window=2048, **options)
        return asked(self.model, thinking=None)

    async def reply(self, conversation, text):
        """Checks the logits against a fresh computation, and returns the text that had to be read."""
        tokens = conversation.tokens
        reply = await self.script.reply(conversation, self.model, text)
        before = len(self.batches)
        np.testing.assert_allclose(self.script.logits[0], fresh_logits(self.path, tokens), atol=0.05)
        del self.batches[before:]
        assert (reply.stop, reply.broken_call) == ("end", None)
        return vocabulary_of(self.model).spell(tokens[reply.usage.cached_tokens :])

    def most_times_computed(self):
        spans = [span for batch in self.batches for span in batch]
        return max(Counter(span.position + i for span in spans for i in range(len(span.tokens))).values())


@pytest.fixture
async def bench(hybrid_gguf, script, batches):
    bench = Bench(hybrid_gguf, script, batches)
    yield bench
    await bench.model.close()


async def interrupt(bench, conversation, text, kind):
    bench.script.wish(bench.model, text)
    task = asyncio.create_task(
        conversation.generate(Request(), lambda delta: isinstance(delta, kind) and task.cancel())
    )
    await asyncio.wait([task])
    assert conversation.turns[-1].stop == "interrupted"


async def test_a_whole_session_gives_fresh_logits_and_computes_each_token_once(bench):
    conversation = await bench.start(draft=0)
    await bench.reply(conversation, LOOK)
    assert conversation.turns[-1].calls[0].arguments == {"command": "ls"}
    conversation.append(ToolResult("1", "bash", "a.py"))
    await bench.reply(conversation, LOOK)
    conversation.append(ToolResult("2", "bash", "b.py"))
    conversation.append(UserTurn("Be quick."))
    await bench.reply(conversation, DONE)
    first_task = Mark(len(conversation.turns))

    conversation.append(UserTurn("Next."))
    mark = conversation.mark()
    await interrupt(bench, conversation, "hm " * 900, Thought)
    conversation.append(UserTurn("Just look."))
    await interrupt(bench, conversation, f"</think>{xml_call('bash', command='a ' * 900)}", Calling)
    conversation.append(UserTurn("Stop."))
    await bench.reply(conversation, DONE)
    usage = conversation.turns[-1].usage
    assert computed(bench.batches) == usage.prompt_tokens + usage.completion_tokens
    assert bench.most_times_computed() == 1

    for _ in range(2):
        conversation.rewind(mark)
        assert await bench.reply(conversation, LOOK) == HEADER
    conversation.rewind(first_task)
    conversation.append(UserTurn("Other."))
    assert await bench.reply(conversation, DONE) == f"user\nOther.<|im_end|>\n<|im_start|>{HEADER}"
    another = asked(bench.model, "Anew.", thinking=None)
    assert await bench.reply(another, DONE) == f"\nAnew.<|im_end|>\n<|im_start|>{HEADER}"


@pytest.mark.parametrize("at_the_end", [False, True])
async def test_an_interrupt_while_reading_loses_nothing(bench, monkeypatch, at_the_end):
    conversation = await bench.start()
    entered, proceed, decode = threading.Event(), threading.Event(), Context.decode

    def held(context, spans):
        if spans[0].wants_logits if at_the_end else spans[0].position > 100:
            entered.set()
            proceed.wait()
        return decode(context, spans)

    monkeypatch.setattr(Context, "decode", held)
    task = asyncio.create_task(conversation.generate(Request(), lambda _: None))
    await asyncio.to_thread(entered.wait)
    task.cancel()
    await asyncio.wait([task])
    proceed.set()
    conversation.append(UserTurn("Rather this."))
    await bench.reply(conversation, DONE)
    usage = conversation.turns[-1].usage
    abandoned = vocabulary_of(bench.model).encode(Markup(HEADER)) if at_the_end else []
    assert computed(bench.batches) == usage.prompt_tokens + usage.completion_tokens + len(abandoned)


@pytest.mark.parametrize("sequences", [1, 3])
async def test_forks_start_from_where_their_parent_was(bench, sequences):
    parent = await bench.start(sequences=sequences)
    await bench.reply(parent, LOOK)
    parent.append(ToolResult("1", "bash", "a.py"))
    forks = [parent.fork(), parent.fork()]
    await bench.reply(parent, DONE)
    for fork, part in zip(forks, "AB", strict=True):
        fork.append(UserTurn(part))
        assert await bench.reply(fork, DONE) == f"user\n{part}<|im_end|>\n<|im_start|>{HEADER}"
    parent.append(UserTurn("More."))
    assert ("Done." in await bench.reply(parent, DONE)) == (sequences == 1)


async def test_siblings_read_what_they_share_once(bench, monkeypatch):
    await bench.start(sequences=3)
    siblings = [asked(bench.model, "word " * 50 + role, thinking=None) for role in "ABC"]
    bench.script.wish(bench.model, DONE)
    # A GPU would be past what they share before the second had asked.
    all_asked, decode = threading.Event(), Context.decode
    monkeypatch.setattr(Context, "decode", lambda *batch: all_asked.wait() and decode(*batch))
    replying = asyncio.gather(*(each.generate(Request(), lambda _: None) for each in siblings))
    asyncio.get_running_loop().call_soon(all_asked.set)
    replies = await replying
    assert all(reply.usage.prompt_tokens - reply.usage.cached_tokens < 12 for reply in replies[1:])
    for sibling in siblings:
        sibling.append(UserTurn("More."))
        assert "Done." not in await bench.reply(sibling, DONE)


async def test_a_replayed_session_can_be_reverted(bench):
    conversation = await bench.start()
    for task in ("Second.", "Third."):
        await bench.reply(conversation, DONE)
        conversation.append(UserTurn(task))
    await bench.model.close()
    replayed = await bench.start()
    for turn in conversation.turns[1:]:
        replayed.append(turn)
    await bench.reply(replayed, DONE)
    replayed.rewind(Mark(2))
    replayed.append(UserTurn("Other."))
    assert await bench.reply(replayed, DONE) == f"user\nOther.<|im_end|>\n<|im_start|>{HEADER}"


@pytest.mark.parametrize(
    ("room", "reread_from"), [(0, "<|im_start|>system"), (2, "\nGo."), (9, "user\nOther.")]
)
async def test_with_little_memory_going_back_starts_from_an_earlier_snapshot(bench, room, reread_from):
    # Three linear layers, each with a state and a convolution's last inputs, and a header.
    snapshot = 3 * 4 * (4 * 128 * 128 + 3 * 1024) + 1000
    conversation = await bench.start(snapshot_bytes=room * snapshot)
    for task in ("Second.", "Third.", "Fourth."):
        conversation.mark()
        await bench.reply(conversation, DONE)
        conversation.append(UserTurn(task))
    conversation.rewind(Mark(2))
    conversation.append(UserTurn("Other."))
    assert (await bench.reply(conversation, DONE)).startswith(reread_from)


def test_the_least_useful_and_then_the_oldest_snapshot_makes_way():
    snapshots = Snapshots(budget=30)

    def take(length, worth):
        snapshots.take([0] * length, worth, 10, lambda: bytearray(10))
        nearest = (snapshots.nearest([0] * limit) for limit in range(9))
        return {len(snapshot.tokens) for snapshot in nearest if snapshot}

    take(1, Worth.OPENING)
    take(2, Worth.TASK)
    assert take(3, Worth.NOTE) == {1, 2, 3}
    assert take(4, Worth.TASK) == {1, 2, 4}
    assert take(5, Worth.NOTE) == {1, 2, 4}
    assert take(6, Worth.TASK) == {1, 4, 6}
    snapshots.keep_within([[0] * 5 + [1]])
    assert take(7, Worth.PASSED) == {1, 4, 7}
