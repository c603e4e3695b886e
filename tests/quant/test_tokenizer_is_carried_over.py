import llama_cpp
import tokenizers

from tests.quant.checkpoints import edit
from tests.quant.engine import converted, vocabulary
from tests.quant.tokenizing import assert_same_tokens, encoder


def test_opening_token_is_added_when_the_tokenizer_adds_it(tiny, tmp_path):
    tokenizer = tokenizers.Tokenizer.from_file(str(tiny / "tokenizer.json"))
    opening = tokenizers.processors.TemplateProcessing("<filename> $A", special_tokens=[("<filename>", 6)])
    tokenizer.post_processor = tokenizers.processors.Sequence([tokenizers.processors.ByteLevel(), opening])
    tokenizer.save(str(tiny / "tokenizer.json"))
    assert_same_tokens(converted(tiny, tmp_path), encoder(tiny))


def test_added_tokens_get_their_types(tiny, tmp_path):
    tokenizer = tokenizers.Tokenizer.from_file(str(tiny / "tokenizer.json"))
    tokenizer.add_tokens(["<tool_call>", "<|unmarked|>"])
    tokenizer.save(str(tiny / "tokenizer.json"))
    expected = {
        1: llama_cpp.LLAMA_TOKEN_ATTR_CONTROL,
        100: llama_cpp.LLAMA_TOKEN_ATTR_NORMAL,
        49152: llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED,
        49153: llama_cpp.LLAMA_TOKEN_ATTR_CONTROL,
        49154: llama_cpp.LLAMA_TOKEN_ATTR_UNUSED,
    }
    with vocabulary(converted(tiny, tmp_path)) as model:
        vocab = llama_cpp.llama_model_get_vocab(model.model)
        assert {token: llama_cpp.llama_vocab_get_attr(vocab, token) for token in expected} == expected


def test_template_ends_and_sampling(tiny, tmp_path):
    (tiny / "chat_template.jinja").write_text("{{ messages }} é", "utf-8")
    sampling = {"temperature": 0.6, "top_p": 0.95, "top_k": 20, "min_p": 0, "repetition_penalty": 1.05}
    edit(tiny / "generation_config.json", eos_token_id=[8, 2, 9], **sampling)
    with vocabulary(converted(tiny, tmp_path)) as model:
        vocab = llama_cpp.llama_model_get_vocab(model.model)
        assert [llama_cpp.llama_vocab_is_eog(vocab, token) for token in (2, 8, 9, 10)] == [1, 1, 1, 0]
        assert model.token_eos() == 2
        assert model.metadata["tokenizer.chat_template"] == "{{ messages }} é"
        keys = ("temp", "top_p", "top_k", "min_p", "penalty_repeat")
        assert [float(model.metadata[f"general.sampling.{key}"]) for key in keys] == [*sampling.values()]
