"""Loading, closing and exiting, and real weights from end to end."""

import asyncio
import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import inference
from inference.conversation import InferenceError, ModelUnusable, Request, RequiredCall, Schema, UserTurn
from inference.local import LocalModel
from tests.inference.scripted_choices import asked
from tests.inference.tiny_models import template, write_model


async def refusal(path, capfd, **options):
    with pytest.raises(ModelUnusable) as refused:
        await LocalModel.load(path, **options)
    assert capfd.readouterr() == ("", "")
    assert "\n" not in str(refused.value)
    return str(refused.value)


async def test_a_wrong_path_or_file_is_one_clear_line(tmp_path, capfd):
    assert "No such file" in await refusal(tmp_path / "absent.gguf", capfd)
    assert "Is a directory" in await refusal(tmp_path, capfd)
    assert "not a GGUF file" in await refusal(Path(__file__), capfd)


@pytest.mark.parametrize("size", [4, 20, 5000, -5000])
async def test_a_truncated_file_is_one_clear_line(native_gguf, tmp_path, capfd, size):
    (tmp_path / "cut.gguf").write_bytes(native_gguf.read_bytes()[:size])
    assert "truncated" in await refusal(tmp_path / "cut.gguf", capfd)


@pytest.mark.parametrize(
    ("architecture", "chat_template", "reason"),
    [
        ("novel", "{{ messages }}", "unsupported architecture 'novel'"),
        ("llama", None, "no chat template"),
        ("llama", "{% for %}", "chat template failed"),
        ("llama", "Says nothing.", "drops a message"),
        ("llama", "{{ messages.__class__.__mro__ }}", "unsafe"),
    ],
)
async def test_an_unsuitable_model_is_one_clear_line(
    small_checkpoint, tmp_path, capfd, architecture, chat_template, reason
):
    path = write_model(tmp_path / "m.gguf", small_checkpoint, chat_template, architecture=architecture)
    assert reason in await refusal(path, capfd)


async def test_a_bad_setting_is_one_clear_line(native_gguf, capfd):
    assert "window = 0" in await refusal(native_gguf, capfd, window=0)
    assert "cannot be set up" in await refusal(native_gguf, capfd, window=512, sequences=1000)


async def test_a_cancelled_load_ends_its_thread(native_gguf):
    before = set(threading.enumerate())
    task = asyncio.create_task(LocalModel.load(native_gguf))
    await asyncio.sleep(0)
    (thread,) = set(threading.enumerate()) - before
    task.cancel()
    await asyncio.wait([task])
    await asyncio.to_thread(thread.join, 60)
    assert task.cancelled()
    assert not thread.is_alive()


async def test_closing_fails_a_running_reply_and_later_use(small_checkpoint, tmp_path):
    path = write_model(tmp_path / "m.gguf", small_checkpoint, template("json_calls"))
    model = await LocalModel.load(path, threads=1)
    task = asyncio.create_task(asked(model, "word " * 3000).generate(Request(), lambda _: None))
    await asyncio.sleep(0)
    await model.close()
    with pytest.raises(InferenceError, match="closed"):
        await task
    with pytest.raises(InferenceError, match="closed"):
        model.count("text")


EXITS_WHILE_READING = """
import asyncio, pathlib, sys
from inference.conversation import Request, UserTurn
from inference.local import LocalModel

async def main():
    conversation = (await LocalModel.load(pathlib.Path(sys.argv[1]))).start("", ())
    conversation.append(UserTurn("word " * 7000))
    await conversation.generate(Request(), lambda reading: reading.done and sys.exit(7))

asyncio.run(main())
"""


def test_the_process_exits_cleanly_in_the_middle_of_a_batch(small_gguf):
    root = Path(inference.__file__).parent.parent
    command = [sys.executable, "-c", EXITS_WHILE_READING, small_gguf]
    result = subprocess.run(command, cwd=root, capture_output=True, timeout=120)
    assert (result.returncode, result.stdout, result.stderr) == (7, b"", b"")


async def test_real_weights_answer_call_and_fill_a_schema(small_gguf):
    model = await LocalModel.load(small_gguf)
    assert model.window == 8192

    async def generate(conversation, form=None):
        return await conversation.generate(Request(200, form, extra_temperature=-2), lambda _: None)

    chat = model.start("You are a helpful assistant.", ())
    chat.append(UserTurn("What is the capital of France?"))
    mark = chat.mark()
    assert "Paris" in (await generate(chat)).text
    chat.rewind(mark)
    city = {"enum": ["Rome", "Paris", "Oslo"]}
    schema = {
        "type": "object",
        "properties": {"city": city},
        "required": ["city"],
        "additionalProperties": False,
    }
    assert json.loads((await generate(chat, Schema(schema))).text) == {"city": "Paris"}

    (made,) = (await generate(asked(model, "Read the file notes.txt."), RequiredCall(0))).calls
    assert made.name in ("bash", "read_file")
    assert "notes.txt" in json.dumps(made.arguments)
    await model.close()
