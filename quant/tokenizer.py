"""Carries a byte-level BPE tokenizer, its special tokens and its chat template into a GGUF file."""

import re
from pathlib import Path
from typing import Any

from gguf import GGUFWriter, TokenType
from pydantic import BaseModel, Field, NonNegativeInt

from quant.documents import ModelConfig, read_document, read_optional_document
from quant.errors import ModelError, unsupported
from quant.pretokenizer import PreTokenizer, pretokenizer_name

# Some publishers forget to mark these as special, and plain text could then spell one.
CONTROL_SPELLING = re.compile(r"<\|.*\|>|<\uff5c.*\uff5c>|<unused.*>|<pad>|<mask>")


class AddedToken(BaseModel):
    content: str
    special: bool = False


class NumberedToken(AddedToken):
    id: NonNegativeInt


class Normalizer(BaseModel):
    type: str
    normalizers: list["Normalizer"] = []

    def steps(self) -> set[str]:
        if self.type == "Sequence":
            return {step for part in self.normalizers for step in part.steps()}
        return {self.type}


class Piece(BaseModel):
    id: str


class PostProcessor(BaseModel):
    processors: list["PostProcessor"] = []
    single: list[dict[str, Piece]] = []

    def pieces(self) -> list[dict[str, Piece]]:
        return self.single + [piece for part in self.processors for piece in part.pieces()]


class Algorithm(BaseModel):
    type: str = "BPE"
    byte_fallback: bool = False
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    ignore_merges: bool = False
    vocab: dict[str, NonNegativeInt] | list[Any]
    merges: list[str | tuple[str, str]] = []


class Definition(BaseModel):
    model: Algorithm
    added_tokens: list[NumberedToken] = []
    normalizer: Normalizer | None = None
    pre_tokenizer: PreTokenizer | None = None
    post_processor: PostProcessor | None = None


class TokenizerConfig(BaseModel):
    bos_token: str | AddedToken | None = None
    eos_token: str | AddedToken | None = None
    added_tokens_decoder: dict[NonNegativeInt, AddedToken] = Field(default_factory=dict)
    chat_template: str | list[dict[str, str]] | None = None


class TokenIds(ModelConfig):
    bos_token_id: int | None = None
    eos_token_id: int | list[int] | None = None

    @property
    def ends(self) -> list[int | None]:
        return [*self.eos_token_id] if isinstance(self.eos_token_id, list) else [self.eos_token_id]


def add_tokenizer(folder: Path, vocab_size: int, writer: GGUFWriter) -> None:
    if (folder / "tokenizer.model").exists() and not (folder / "tokenizer.json").exists():
        raise unsupported("a SentencePiece tokenizer")
    definition = read_document(folder / "tokenizer.json", Definition)
    config = read_optional_document(folder / "tokenizer_config.json", TokenizerConfig)
    tokens = _tokens(definition, config)
    if max(tokens, default=0) >= vocab_size:
        raise ModelError(f"The tokenizer in {folder} has more tokens than the model. Fetch the model again.")
    table = [tokens.get(number, (f"[PAD{number}]", TokenType.UNUSED)) for number in range(vocab_size)]
    bpe = definition.model

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(
        pretokenizer_name(definition.pre_tokenizer, writer.arch, ignore_merges=bpe.ignore_merges)
    )
    writer.add_token_list([text for text, _ in table])
    writer.add_token_types([int(kind) for _, kind in table])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in bpe.merges])
    _add_boundaries(folder, definition, config, {text: n for n, (text, _) in tokens.items()}, writer)
    # Before transformers 5, a model that sees kept the template that knows images in a file of its own.
    processor = read_optional_document(folder / "chat_template.json", TokenizerConfig)
    template = (
        _read_template(folder / "chat_template.jinja") or processor.chat_template or config.chat_template
    )
    if template:
        writer.add_chat_template(template)


def _read_template(path: Path) -> str | None:
    try:
        return path.read_text("utf-8") if path.is_file() else None
    except UnicodeDecodeError as error:
        raise ModelError(f"{path} is not UTF-8 text. Fetch the model again.") from error


def _tokens(definition: Definition, config: TokenizerConfig) -> dict[int, tuple[str, TokenType]]:
    bpe = definition.model
    if bpe.type != "BPE" or not isinstance(bpe.vocab, dict):
        raise unsupported(f"a {bpe.type} tokenizer")
    if bpe.byte_fallback:
        raise unsupported("a SentencePiece tokenizer")
    if bpe.continuing_subword_prefix or bpe.end_of_word_suffix or not bpe.merges:
        raise unsupported("a tokenizer that is not byte-level BPE")
    # llama.cpp skips NFC. That changes no composed text, and lets the model copy any other byte for byte.
    if definition.normalizer and (others := definition.normalizer.steps() - {"NFC"}):
        raise unsupported(f"the tokenizer's {min(others)} normalizer")
    tokens = {number: (text, TokenType.NORMAL) for text, number in bpe.vocab.items()}
    added = {token.id: token for token in definition.added_tokens} | config.added_tokens_decoder
    for number, token in added.items():
        control = token.special or CONTROL_SPELLING.fullmatch(token.content)
        tokens[number] = (token.content, TokenType.CONTROL if control else TokenType.USER_DEFINED)
    return tokens


def _add_boundaries(
    folder: Path, definition: Definition, config: TokenizerConfig, ids: dict[str, int], writer: GGUFWriter
) -> None:
    """The tokens that open a text and end a reply. Four files each have a say in them."""
    model = read_document(folder / "config.json", TokenIds)
    generation = read_optional_document(folder / "generation_config.json", TokenIds)
    known = set(ids.values())

    def number(token: str | AddedToken | None) -> int | None:
        return ids.get(token.content if isinstance(token, AddedToken) else token or "")

    def distinct(*numbers: int | None) -> list[int]:
        return list(dict.fromkeys(n for n in numbers if n is not None and n in known))

    pieces = definition.post_processor.pieces() if definition.post_processor else []
    opener = pieces[0]["SpecialToken"].id if pieces and "SpecialToken" in pieces[0] else None
    ends = distinct(number(config.eos_token), *generation.ends, *model.ends)
    slots = (writer.add_eos_token_id, writer.add_eom_token_id, writer.add_eot_token_id)
    if not 1 <= len(ends) <= len(slots):
        raise unsupported(f"{len(ends)} tokens that end a reply, where GGUF holds 1 to {len(slots)}")
    for add, end in zip(slots, ends, strict=False):
        add(end)
    # With none stated, llama.cpp would take token 11, which is ordinary text in most vocabularies.
    writer.add_bos_token_id(distinct(number(opener), number(config.bos_token), model.bos_token_id, *ends)[0])
    writer.add_add_bos_token(opener is not None)
