"""Pictures for a served model: how they are sent, who says whether it sees, and a refusal."""

import base64

import pytest

from inference.conversation import CannotSee, InferenceError, Request, UserTurn
from inference.endpoint import EndpointModel
from inference.picture import Picture
from tests.inference.chat_server import delta, document, finished, refusal, serve

PICTURE = Picture.of(1400, 1400, bytes(3 * 1400 * 1400))


@pytest.fixture
async def chat():
    async with serve() as server:
        yield server


@pytest.fixture
async def connect(chat):
    models = []

    async def connected():
        models.append(model := await EndpointModel.connect(chat.url, model=None, api_key=None, window=None))
        return model

    yield connected
    for model in models:
        await model.close()


async def ask(model, *pictures):
    conversation = model.start("Be brief.", ())
    conversation.append(UserTurn("What is this?", pictures))
    return await conversation.generate(Request(), lambda _: None)


async def test_a_picture_goes_as_a_data_url_and_counts_by_its_pixels(chat, connect):
    model = await connect()
    conversation = model.start("Be brief.", ())
    conversation.append(UserTurn("What is this?", (PICTURE,)))
    assert 2500 <= model.window - conversation.free_tokens < 2600
    chat.answers.append(finished(delta(content="Night.")))
    assert (await ask(model, PICTURE)).text == "Night."
    url = f"data:image/png;base64,{base64.b64encode(PICTURE.png).decode()}"
    assert chat.bodies[0]["messages"][1]["content"] == [
        {"type": "image_url", "image_url": {"url": url}},
        {"type": "text", "text": "What is this?"},
    ]


def saying(server, sees):
    """The listed model's fields, and the server's own routes."""
    loaded = [{"id": "m", "config": {"context_length": 8192}}]
    studio = {"key": "m", "type": "llm", "capabilities": {"vision": sees}, "loaded_instances": loaded}
    ollama = {"/api/ps": {"models": []}, "/api/generate": {}}
    return {
        "llama-server": ({"owned_by": "llamacpp"}, {"/props": {"modalities": {"vision": sees}}}),
        "SGLang": ({"owned_by": "sglang"}, {"/model_info": {"has_image_understanding": sees}}),
        "Ollama": ({}, ollama | {"/api/show": {"capabilities": ["completion", "tools", *["vision"] * sees]}}),
        "LM Studio": ({}, {"/api/v1/models": {"models": [studio]}}),
        "a listing": ({"architecture": {"input_modalities": ["text", *["image"] * sees]}}, {}),
    }[server]


@pytest.mark.parametrize("sees", [True, False])
@pytest.mark.parametrize("server", ["llama-server", "SGLang", "Ollama", "LM Studio", "a listing"])
async def test_a_server_that_says_whether_its_model_sees_is_believed(chat, connect, server, sees):
    listed, routes = saying(server, sees)
    chat.listing = document({"data": [{"id": "m", **listed}]})
    chat.routes = {path: lambda _, body=body: document(body) for path, body in routes.items()}
    assert ((await connect()).why_blind is None) is sees


@pytest.mark.parametrize(
    "answer",
    [
        refusal(400, "first is not a multimodal model"),
        refusal(422, "messages[1].content must be a string"),
        refusal(500, "image input is not supported - hint: you may need to provide the mmproj"),
    ],
)
async def test_a_refused_picture_is_sent_once_and_text_still_works(chat, connect, answer):
    model = await connect()
    chat.answers += [answer, finished(delta(content="Hi."))]
    for _ in range(2):
        with pytest.raises(CannotSee, match="refused a picture"):
            await ask(model, PICTURE)
    assert (bool(model.why_blind), len(chat.bodies), (await ask(model)).text) == (True, 1, "Hi.")


async def test_a_model_that_has_seen_is_not_blinded_by_another_fault(chat, connect):
    model = await connect()
    chat.answers += [finished(delta(content="Night.")), refusal(400, "no tool parser")]
    await ask(model, PICTURE)
    with pytest.raises(InferenceError, match="no tool parser"):
        await ask(model, PICTURE)
    assert model.why_blind is None


@pytest.mark.parametrize(
    "answer",
    [refusal(429, "Too many images a minute"), refusal(500, "The worker of llama-vision has restarted")],
)
async def test_a_passing_failure_is_tried_again_with_the_picture(chat, connect, answer):
    chat.listing = document({"data": [{"id": "llama-vision"}]})
    model = await connect()
    chat.answers += [answer, finished(delta(content="Night."))]
    assert ((await ask(model, PICTURE)).text, model.why_blind) == ("Night.", None)
