"""Converted vision towers, run by mtmd, against transformers' from the same pixels."""

import json

import numpy as np
import pytest
import transformers

from tests.quant.checkpoints import SHORT_TOKENS, SHORT_VOCABULARY, TINY
from tests.quant.engine import converted, logits, relative_error
from tests.quant.oracle import expected_embeddings, expected_logits, save_random
from tests.quant.tower_engine import converted_tower, embeddings
from tests.tiny_hybrid import save_tiny_hybrid

pytestmark = pytest.mark.slow

# Unlike the defaults, and unlike each other, so that a channel or a file that is overlooked shows.
COLOURS = {"image_mean": [0.3, 0.5, 0.6], "image_std": [0.2, 0.4, 0.3]}


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def error(checkpoint, model, processor, pixels):
    actual = embeddings(model, converted_tower(checkpoint, checkpoint), pixels)
    expected = expected_embeddings(checkpoint, processor, pixels)
    assert actual.shape == expected.shape
    return relative_error(actual, expected)


@pytest.mark.parametrize(
    ("model_type", "size"),
    [
        pytest.param("qwen3_5_moe", (96, 160), id="experts"),
        pytest.param("qwen3_5", (192, 64), id="dense"),
        pytest.param("qwen3_5", (150, 201), id="an image that must be resized"),
    ],
)
def test_qwen35(model_type, size, short_tokenizer, tmp_path):
    checkpoint = save_tiny_hybrid(tmp_path, short_tokenizer, None, model_type, vocab_size=SHORT_VOCABULARY)
    processor = transformers.Qwen2VLImageProcessorPil(patch_size=16, **COLOURS)
    processor.save_pretrained(checkpoint)
    assert error(checkpoint, converted(checkpoint, checkpoint), processor, noise(*size)) < 0.002


@pytest.mark.parametrize("model_type", ["idefics3", "smolvlm"])
def test_smolvlm(model_type, short_tokenizer, tmp_path):
    tower = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        model_type,
        text_config=TINY | {"model_type": "llama", "vocab_size": SHORT_VOCABULARY},
        vision_config=tower | {"image_size": 64, "patch_size": 8},
        scale_factor=4,
        pad_token_id=2,
    )
    checkpoint = save_random(
        tmp_path, short_tokenizer, transformers.AutoModelForImageTextToText, config, "float32"
    )
    sizes = {"size": {"longest_edge": 128}, "max_image_size": {"longest_edge": 64}}
    processor = transformers.Idefics3ImageProcessorPil(**sizes, **COLOURS)
    (checkpoint / "processor_config.json").write_text(json.dumps({"image_processor": sizes | COLOURS}))
    model = converted(checkpoint, checkpoint)
    assert relative_error(logits(model, SHORT_TOKENS), expected_logits(checkpoint, SHORT_TOKENS)) < 0.003
    assert error(checkpoint, model, processor, noise(128, 128)) < 0.002
