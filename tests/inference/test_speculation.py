"""Drafting changes how many batches a reply takes, and nothing else."""

import asyncio
import json

import numpy as np
import pytest

from inference.conversation import Request, ToolResult, UserTurn
from inference.costs import Costs
from inference.local import LocalModel
from tests.inference.fresh_state import fresh_logits
from tests.inference.scripted_choices import asked, call, xml_call

pytestmark = pytest.mark.slow

CODE = "".join(f'def step_{n}(x):\n    print("at", x * {n * 7})\n    return x + {n}\n\n' for n in range(8))
CHANGED = CODE.replace("x + 3", "x - 30")


@pytest.fixture(autouse=True)
def cheap_batches(monkeypatch):
    """Fixed costs, so that the choice of drafts does not depend on this machine's timing."""
    monkeypatch.setattr(Costs, "_cost", lambda costs, size: 1 + size / 10)


@pytest.fixture(params=["dense", "hybrid"])
def case(request, native_gguf, hybrid_gguf):
    if request.param == "dense":
        return native_gguf, call(json.dumps(CHANGED)[1:-1])
    return hybrid_gguf, xml_call("bash", command=CHANGED)


async def test_copied_text_takes_few_batches_and_sees_the_same_logits(case, script, batches):
    path, text = case
    runs = []
    for draft in (0, None):
        model = await LocalModel.load(path, threads=1, window=2048, draft=draft)
        batches.clear()
        reply = await script.reply(asked(model, CODE), model, text)
        runs.append((reply, np.array(script.logits), len(batches)))
        await model.close()
    (plain, plain_logits, plain_batches), (drafted, logits, drafted_batches) = runs
    assert drafted.calls[0].arguments == {"command": CHANGED}
    assert drafted.tokens == plain.tokens
    assert drafted_batches < plain_batches / 2
    # Rounding can change which experts a random model picks, so a few rows may differ more.
    assert np.quantile(np.abs(logits - plain_logits).max(axis=1), 0.9) < 0.05


async def test_state_is_sound_after_a_wrong_draft_ends_a_reply(case, script, batches):
    path, _ = case
    model = await LocalModel.load(path, threads=1, window=2048, sequences=2)
    conversation = asked(model, CODE)
    reply = await script.reply(conversation, model, CODE[:100])
    assert batches[-1][0].draft
    for branch in (conversation.fork(), conversation):
        branch.append(UserTurn("Go on."))
        tokens = branch.tokens
        usage = (await script.reply(branch, model, "Done.")).usage
        assert usage.cached_tokens >= reply.usage.prompt_tokens + reply.usage.completion_tokens
        np.testing.assert_allclose(script.logits[0], fresh_logits(path, tokens), atol=0.05)
    await model.close()


async def test_real_weights_sample_the_same_reply_from_the_same_seed(small_gguf, batches):
    texts = []
    for draft in (0, None):
        model = await LocalModel.load(small_gguf, threads=1, window=2048, draft=draft)
        conversation = model.start("You copy code.", ())
        conversation.append(UserTurn(f"```python\n{CODE}```\nRepeat this code exactly."))
        texts.append(
            (await conversation.generate(Request(60, seed=1, extra_temperature=-0.4), lambda _: None)).text
        )
        await model.close()
    assert texts[0] == texts[1]
    assert any(span.draft for batch in batches for span in batch)


async def test_forks_share_their_prefix_and_decode_in_one_batch(native, script, batches):
    trunk = asked(native, "A shared question, and a long one at that. " * 5)
    await script.reply(trunk, native, "Yes.")
    script.wish(native, " ".join(str(number * 7919) for number in range(30)))
    forks = [trunk.fork() for _ in range(3)]
    for number, fork in enumerate(forks):
        fork.append(ToolResult("1", "bash", str(number)))
    replies = await asyncio.gather(*(fork.generate(Request(), lambda _: None) for fork in forks))
    assert all(reply.usage.prompt_tokens - reply.usage.cached_tokens < 30 for reply in replies)
    assert sum(len(batch) == 3 for batch in batches) >= 50


async def test_a_second_try_is_drafted_from_the_abandoned_first(native_gguf, script, batches):
    model = await LocalModel.load(native_gguf, threads=1, window=2048)
    conversation = asked(model, "Say something new.")
    mark, counts = conversation.mark(), []
    for _ in range(2):
        batches.clear()
        await script.reply(conversation, model, " ".join(str(number * 7919) for number in range(30)))
        counts.append(len(batches))
        conversation.rewind(mark)
    await model.close()
    assert counts[1] < counts[0] / 4
