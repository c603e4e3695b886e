"""Compares llama.cpp's tokens with another tokenizer's, on awkward texts."""

import random

import tokenizers

from tests.quant.engine import vocabulary

PIECES = [
    *("def f(x):", "\n", "\n\n", "\r\n", "\t", " ", "    ", "1234567", "3.14", "I'VE", "he's", "snake_case"),
    *("naïve", "日本語", "🦙", "Привет", "<|im_end|>", "!==", '"""', "zzqqzz", " the", "हिन्दी"),
]


def texts():
    generator = random.Random(0)
    return ["".join(generator.choices(PIECES, k=12)) for _ in range(200)]


def assert_same_tokens(path, encode):
    with vocabulary(path) as model:
        for text in texts():
            assert model.tokenize(text.encode(), special=True) == encode(text), text


def encoder(checkpoint):
    tokenizer = tokenizers.Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
    return lambda text: tokenizer.encode(text).ids
