import json

import pytest
import transformers
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX as QWEN2
from transformers.models.qwen3_5.tokenization_qwen3_5 import PRETOKENIZE_REGEX as QWEN35

from quant.pretokenizer import LLAMA3_PATTERN
from tests.quant.checkpoints import edit
from tests.quant.engine import converted, vocabulary
from tests.quant.tokenizing import assert_same_tokens, encoder
from tests.tiny_hybrid import MARKERS, save_tiny_hybrid

pytestmark = pytest.mark.slow

BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}
SPLIT = {"type": "Split", "pattern": {"Regex": LLAMA3_PATTERN}, "behavior": "Isolated", "invert": False}


def test_real_tokenizer(small_gguf, small_checkpoint):
    tokenizer = transformers.TokenizersBackend.from_pretrained(small_checkpoint)
    assert_same_tokens(small_gguf, tokenizer.encode)
    with vocabulary(small_gguf) as model:
        assert model.metadata["tokenizer.chat_template"] == tokenizer.chat_template
        assert model.token_eos() == tokenizer.eos_token_id


@pytest.mark.parametrize(
    ("steps", "ignore_merges", "name"),
    [
        ([SPLIT, BYTES], True, "llama-bpe"),
        ([SPLIT, BYTES], False, "smaug-bpe"),
        ([SPLIT | {"pattern": {"Regex": QWEN2}}, BYTES], False, "qwen2"),
        ([SPLIT | {"pattern": {"Regex": QWEN35}}, BYTES], False, "qwen35"),
        ([BYTES | {"use_regex": True}], False, "gpt-2"),
    ],
)
def test_pretokenizer_follows_the_definition(steps, ignore_merges, name, tiny, tmp_path):
    bpe = json.loads((tiny / "tokenizer.json").read_text())["model"]
    # No merge leads to this word, so it is one token only when merges are ignored.
    bpe |= {"ignore_merges": ignore_merges, "vocab": bpe["vocab"] | {"zzqqzz": 49152}}
    bpe["merges"] = [merge.split(" ") for merge in bpe["merges"]]
    edit(tiny / "tokenizer.json", model=bpe, pre_tokenizer={"type": "Sequence", "pretokenizers": steps})
    path = converted(tiny, tmp_path)
    assert_same_tokens(path, encoder(tiny))
    with vocabulary(path) as model:
        assert model.metadata["tokenizer.ggml.pre"] == name


def test_qwen35_keeps_its_pattern_markers_and_ends(small_checkpoint, tmp_path):
    checkpoint = save_tiny_hybrid(tmp_path / "moe", small_checkpoint, "{{ tools }}")
    resaved = {"type": "Sequence", "pretokenizers": [SPLIT | {"pattern": {"Regex": QWEN2}}, BYTES]}
    edit(checkpoint / "tokenizer.json", pre_tokenizer=resaved, normalizer={"type": "NFC"})
    (checkpoint / "generation_config.json").unlink()
    path = converted(checkpoint, tmp_path)
    assert_same_tokens(path, transformers.AutoTokenizer.from_pretrained(checkpoint).encode)
    with vocabulary(path) as model:
        assert model.metadata["tokenizer.ggml.pre"] == "qwen35"
        assert model.metadata["tokenizer.chat_template"] == "{{ tools }}"
        assert [model.metadata[f"tokenizer.ggml.{end}_token_id"] for end in ("eos", "eom")] == ["2", "0"]
        assert model.tokenize("".join(MARKERS).encode()) == list(range(49152, 49158))
        assert model.n_vocab() == 49184
        decomposed = "cafe\u0301.txt".encode()
        assert model.detokenize(model.tokenize(decomposed)) == decomposed
