"""Writes one reply token by token: the model's choices, within the form that was asked for."""

import codecs
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from inference.constraint import Constraint, Grammars, json_grammar, regex_grammar
from inference.conversation import (
    THINKING_TOKENS,
    Calling,
    Delta,
    InferenceError,
    Pattern,
    Reply,
    Request,
    RequiredCall,
    Schema,
    Tokens,
    ToolSpec,
    Usage,
)
from inference.dialects.dialect import SEAL, Headers
from inference.dialects.rules import Rules
from inference.drafting import Odds
from inference.framing import Framing
from inference.llama import Logits
from inference.model_cards import Card
from inference.projector import Projector
from inference.prompts import prompt
from inference.reader import ReplyReader
from inference.sampling import Sampler
from inference.vocabulary import Markup, Vocabulary

# How far a required call waits for the end of a line, once the allowance for prose has run out.
_LINE_TOKENS = 64
# The default budget is what this machine writes in this time, between THINKING_TOKENS and the model's card.
_THINKING_SECONDS = 180


@dataclass(frozen=True)
class Language:
    """How one model reads and writes."""

    vocabulary: Vocabulary
    framing: Framing
    grammars: Grammars
    card: Card
    parameters: int
    projector: Projector
    odds: Odds = field(default_factory=Odds)


class ReplyWriter:
    def __init__(
        self, language: Language, request: Request, tools: Sequence[ToolSpec], thinking: bool, limit: int
    ) -> None:
        self._vocabulary, self._framing = language.vocabulary, language.framing
        self._dialect = language.framing.dialect
        self._grammars = language.grammars
        self._sealed = {token: marker for marker, token in self._dialect.tokens.items()}
        self._thought_end = Markup(self._dialect.thinking.end)
        self._message_end = (
            self._dialect.tokens[self._dialect.thinking.closer] if self._dialect.headers else None
        )
        self._source = language.framing.source(thinking)
        self._form = form = request.form
        self._verbatim = isinstance(form, Schema | Pattern)
        self._limit = limit
        sampling = language.card.thinking if thinking else language.card.direct
        self._sampler = Sampler(sampling, language.framing.banned, request.extra_temperature, request.seed)
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

        if isinstance(form, RequiredCall):
            tools = tools if form.tools is None else form.tools
            if not tools:
                raise InferenceError("A call is required, but there is no tool. Offer at least one.")
        self._grammar: Constraint | None = None
        if isinstance(form, Schema):
            tools, self._grammar = (), language.grammars.compile(json_grammar(form.schema))
        elif isinstance(form, Pattern):
            tools, self._grammar = (), language.grammars.compile(regex_grammar(form.regex))
        elif tools:
            self._grammar = language.grammars.compile(self._dialect.grammar(tools))
        self._constraint = self._grammar if self._verbatim and not thinking else None
        self._reader = ReplyReader(
            self._dialect, tools, self._opens_call, thinking=thinking, verbatim=self._verbatim
        )

        self._hand_over = self._vocabulary.encode("\n\n", prompt("hand_over"), self._thought_end)
        wanted = request.thinking_tokens
        self._timed = wanted is None
        self._began: float | None = None
        if wanted is None:
            wanted = min(limit // 2, language.card.thinking_tokens)
        self._thinking_limit = min(wanted, limit * 3 // 4 - len(self._hand_over))
        self._speech_start = 0
        self._call_start = 0
        self.written: list[int] = []
        self.stop: Literal["end", "length"] | None = None
        self._header_start: int | None = None
        self._header = ""
        """The last that was written."""
        if self._dialect.headers and not thinking:
            self._open_header(self._dialect.headers)

    @property
    def calling(self) -> bool:
        return self._constraint is not None

    @property
    def room(self) -> int:
        return self._limit - len(self.written)

    def advance(self, logits: Logits) -> tuple[list[int], list[Delta]]:
        """One choice of the model's, and then every token about which it has none."""
        before = len(self.written)
        if self._began is None:
            self._began = time.monotonic()
        elif self._timed and time.monotonic() - self._began >= _THINKING_SECONDS:
            self._thinking_limit = min(self._thinking_limit, THINKING_TOKENS)
        if not self._steer():
            self._choose(logits)
        while not self.stop and self._steer():
            pass
        if self.stop:
            self._reader.flush()
        deltas: list[Delta] = [*self._reader.deltas()]
        if self._reader.body is not None:
            deltas.append(Calling(len(self.written) - self._call_start))
        return self.written[before:], deltas

    def end_thinking(self) -> None:
        """The hand-over is written at the next token."""
        self._thinking_limit = 0

    def reply(self, prompt_tokens: int, cached_tokens: int, *, interrupted: bool) -> Reply:
        """The reply so far. Its tokens close what is open, so that the conversation can go on after them."""
        reader = self._reader
        stop: Literal["end", "length", "interrupted"] = self.stop or "interrupted"
        if interrupted:
            stop = "interrupted"
        closing = f"\n{self._dialect.closer}" if reader.body is not None and self._dialect.closer else ""
        if reader.thinking and not (stop == "end" and reader.calls):
            closing += self._thought_end.text
        if self._dialect.headers and (reader.thinking or self._header_start is not None):
            closing += self._dialect.headers.answer
        kept = self.written[: self._header_start]
        runs = stop == "end" or (stop == "length" and not reader.thinking)
        calls, broken = reader.outcome(cut_off=stop == "length")
        if isinstance(self._form, RequiredCall):
            calls = calls[-1:]
        return Reply(
            text=reader.speech.text,
            thinking=reader.thought.text,
            calls=tuple(calls) if runs else (),
            stop=stop,
            broken_call=broken,
            usage=Usage(prompt_tokens, cached_tokens, len(self.written)),
            tokens=Tokens(self._source, (*kept, *self._vocabulary.encode(Markup(closing)))),
        )

    def _choose(self, logits: Logits) -> None:
        reader = self._reader
        if not self._constraint:
            logits[self._framing.confined] = -np.inf
        token = self._sampler.pick(logits, self.written, self._constraint)
        headers = self._dialect.headers
        ends = token in self._framing.ends or bool(
            token == self._message_end and headers and self._header == headers.answer
        )
        if ends and reader.body is not None:
            self._end_within_call()
        elif ends and reader.thinking and not reader.calls:
            self._write(self._vocabulary.encode(self._thought_end))
        elif self._owes_call() and (ends or self._starts_fence(token)):
            self._force_call()
        elif ends or (self._made_required_call() and self._dialect.opener in self._vocabulary.spell([token])):
            self.stop = "end"
        else:
            self._write([token])

    def _end_within_call(self) -> None:
        """A call that lacks only its closer gets it. Any other is broken: to go on would spoil a value."""
        closer = self._vocabulary.encode(Markup(f"\n{self._dialect.closer}"))
        if self._constraint and self._constraint.is_completed_by(closer):
            self._write(closer)
        else:
            self.stop = "end"

    def _steer(self) -> bool:
        """Write the tokens that are due whatever the model thinks. False when there are none."""
        if self._constraint:
            forced = self._constraint.forced()
            self._write(forced)
            return bool(forced)
        if self._decoder.getstate()[0]:
            return False
        if self._reader.thinking and len(self.written) >= self._thinking_limit:
            room = self._limit - len(self.written) > 2 * len(self._hand_over)
            self._write(self._hand_over if room else self._vocabulary.encode(self._thought_end))
            return True
        if self._owes_call() and self._preamble_is_over():
            self._force_call()
            return True
        return False

    def _owes_call(self) -> bool:
        free = not self._reader.thinking and not self._constraint
        return isinstance(self._form, RequiredCall) and free and not self._reader.has_called

    def _made_required_call(self) -> bool:
        free = not self._reader.thinking and not self._constraint
        return isinstance(self._form, RequiredCall) and free and self._reader.has_called

    def _starts_fence(self, token: int) -> bool:
        text = self._reader.line + self._vocabulary.spell([token])
        return "```" in text or any(line.lstrip().startswith(("``", "~~~")) for line in text.split("\n"))

    def _preamble_is_over(self) -> bool:
        allowance = self._form.preamble_tokens if isinstance(self._form, RequiredCall) else 0
        spoken = len(self.written) - self._speech_start
        most = min(allowance + _LINE_TOKENS, (self._limit - self._speech_start) // 2)
        return spoken >= most or (spoken >= allowance and not self._reader.line.strip())

    def _force_call(self) -> None:
        spoke = self._reader.line or self._dialect.headers
        opener = Markup((self._dialect.after_speech if spoke else "") + self._dialect.opener)
        self.written += self._vocabulary.encode(opener)[: self._limit - len(self.written)]
        self._decoder.reset()
        self._opens_call("")
        self._reader.open_call()
        if len(self.written) == self._limit:
            self.stop = "length"

    def _opens_call(self, body: str) -> bool:
        if self._grammar is None or self._verbatim or self._made_required_call():
            return False
        constraint, tokens = self._grammar.copy(), self._vocabulary.encode(body)
        if tokens and not constraint.allows(*tokens):
            return False
        constraint.consume(tokens)
        self._constraint, self._call_start = constraint, len(self.written)
        return True

    def _write(self, tokens: Sequence[int]) -> None:
        reader = self._reader
        for token in tokens:
            if self.stop:
                return
            self.written.append(token)
            constraint, was_thinking = self._constraint, reader.thinking
            if self._header_start is None:
                reader.feed(self._decode(token))
            if constraint:
                constraint.consume([token])
                if constraint.complete:
                    self._leave_grammar()
            elif was_thinking and not reader.thinking:
                self._speech_start = len(self.written)
                if self._verbatim:
                    self._constraint = self._grammar
            if token == self._message_end and self._dialect.headers:
                self._open_header(self._dialect.headers)
            if not self.stop and len(self.written) >= self._limit:
                self.stop = "length"

    def _decode(self, token: int) -> str:
        text = self._decoder.decode(self._vocabulary.pieces[token])
        marker = self._sealed.get(token)
        return text.removesuffix(marker) + SEAL + marker if marker else text

    def _leave_grammar(self) -> None:
        self._constraint = None
        if self._header_start is not None:
            self._close_header()
            return
        if self._reader.body is not None:
            self._reader.close_call()
        dialect = self._dialect
        if self._verbatim or dialect.one_call or (self._made_required_call() and dialect.closes_clearly):
            self.stop = "end"

    def _open_header(self, headers: Headers) -> None:
        """The model chooses among the kinds of message that may come next. The reader sees none of it."""
        required = self._form if isinstance(self._form, RequiredCall) else None
        choices = [] if required else [headers.answer]
        if self._grammar and not self._verbatim:
            choices += self._dialect.openers
            if not self._header and not (required and not required.preamble_tokens):
                choices.append(headers.preamble)
        rules = Rules(self._dialect.tokens)
        self._constraint = self._grammars.compile(rules.grammar(map(rules.markup, choices)))
        self._header_start = len(self.written)

    def _close_header(self) -> None:
        follows_speech = bool(self._header)
        self._header, self._header_start = self._vocabulary.spell(self.written[self._header_start :]), None
        self._speech_start = len(self.written)
        if self._header in self._dialect.openers:
            self._opens_call("")
            self._reader.open_call()
        elif self._verbatim:
            self._constraint = self._grammar
        elif follows_speech:
            self._reader.feed("\n\n")
