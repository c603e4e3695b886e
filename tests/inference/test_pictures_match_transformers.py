"""Apodex's architecture with pictures, from the checkpoint to the logits."""

import numpy as np
import pytest
import torch
import transformers

from inference.conversation import UserTurn
from inference.local import LocalModel
from quant.convert import Conversion, TowerConversion
from tests.inference.tiny_projectors import noise
from tests.quant.engine import relative_error
from tests.tiny_hybrid import save_tiny_hybrid

pytestmark = pytest.mark.slow

PATCH, IMAGE_TOKEN = 16, 3


def patches(picture):
    """Laid out as by the processor, which needs torchvision: in squares of four, with two frames each."""
    width, height = picture.size
    values = np.frombuffer(picture.pixels, np.uint8).astype(np.float32) / 127.5 - 1
    squares = values.reshape(height // PATCH // 2, 2, PATCH, width // PATCH // 2, 2, PATCH, 1, 3).repeat(2, 6)
    return squares.transpose(0, 3, 1, 4, 7, 6, 2, 5).reshape(-1, 3 * 2 * PATCH * PATCH)


def expected_logits(checkpoint, tokens, pictures):
    model = transformers.AutoModelForImageTextToText.from_pretrained(checkpoint, dtype=torch.float32)
    model.config.image_token_id = IMAGE_TOKEN
    ids = torch.tensor([tokens])
    with torch.no_grad():
        output = model(
            input_ids=ids.where(ids >= 0, IMAGE_TOKEN),
            mm_token_type_ids=(ids < 0).int(),
            pixel_values=torch.from_numpy(np.concatenate([patches(each) for each in pictures])),
            image_grid_thw=torch.tensor(
                [[1, each.size[1] // PATCH, each.size[0] // PATCH] for each in pictures]
            ),
        )
    return output.logits[0, -1].numpy()


async def test_two_pictures_in_two_turns(small_checkpoint, real_templates, script, tmp_path):
    source = (real_templates / "Qwen3.5-4B.jinja").read_text("utf-8")
    checkpoint = save_tiny_hybrid(tmp_path / "tiny", small_checkpoint, source, mtp_num_hidden_layers=0)
    Conversion(checkpoint, "tiny").write(tmp_path / "tiny.gguf", lambda _: None)
    TowerConversion(checkpoint, "tiny").write(tmp_path / "mmproj.gguf", lambda _: None)
    model = await LocalModel.load(tmp_path / "tiny.gguf", projector=tmp_path / "mmproj.gguf", threads=1)
    conversation, pictures = (
        model.start("Be brief.", (), thinking=False),
        [noise(1, 384, 256), noise(2, 256, 320)],
    )
    for picture in pictures:
        conversation.append(UserTurn("What is this?", (picture,)))
        tokens = conversation.tokens
        await script.reply(conversation, model, "Noise.")
    await model.close()
    error = relative_error(script.logits[0], expected_logits(checkpoint, tokens, pictures))
    swapped = relative_error(
        script.logits[0], expected_logits(checkpoint, tokens, [noise(3, 384, 256), pictures[1]])
    )
    assert error < 0.03 < swapped
