"""The ways in which the model is asked for a change that the request describes."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.prompting import prompt
from apodex_cli.code import splicing
from apodex_cli.code.excerpts import Excerpt, joined
from apodex_cli.code.languages import language_name
from apodex_cli.code.localisation import Fault
from apodex_cli.code.source import Source
from apodex_cli.code.words import spelt, words
from apodex_cli.documents.lines import indent_of
from apodex_cli.strategies.guided.drafts import (
    Draft,
    Miss,
    code_in,
    code_line,
    edits_in,
    imported,
    quotable_lines,
    replacement,
)
from apodex_cli.strategies.guided.finding import names_new_function
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.guided.patches import Patch
from apodex_cli.tools.secrets import explained
from inference.conversation import Reply

_REASON = r"(?:[^\n`#]|`\w)[^\n]{10,300}\n\n"
_CHANGE_TOKENS = 360
_MOST_EDITS, _MOST_PLACES, _TELLING = 4, 3, 25
_DEFINITION = r"\w[\w \t*&:<>,.()=]{0,80}\([^\n;]*"
_PYTHON_DEFINITION = r"(?:async )?def \w+\(.*"


def ways_to_change(job: Job, parts: Sequence[Excerpt]) -> list[Callable[..., Draft]]:
    """The better first. A new function is better written whole, and anything else by its lines."""
    if job.is_about_prose or not language_name(parts[0].path):
        return [changed_lines]
    return (
        [changed_functions, changed_lines] if names_new_function(job) else [changed_lines, changed_functions]
    )


def changed_functions(job: Job, parts: Sequence[Excerpt], fault: Fault | None, miss: Miss | None) -> Draft:
    """Whole functions, which are merged in. Asked for a whole file, a small model drops the rest of it."""
    language = language_name(parts[0].path)
    text = prompt("functions", parts=_shown(parts), job=job, fault=fault, miss=miss)
    # Left free, it starts with imports and goes on to invent the whole module.
    openings = [re.escape(part.signature[0].strip()) for part in parts if part.signature]
    opening = "|".join([*openings, _PYTHON_DEFINITION if language == "python" else _DEFINITION])
    regex = rf"```{language}\n[ \t]*(?:{opening})\n(?:{code_line([language])})*```"
    return Draft(Question(text), regex, _CHANGE_TOKENS, partial(_with_functions, parts))


def _with_functions(parts: Sequence[Excerpt], reply: Reply) -> list[Patch | None]:
    language = language_name(parts[0].path).removesuffix("pp")
    alike = [part for part in parts if language_name(part.path).removesuffix("pp") == language]
    blocks = code_in(reply.text)[:1] if reply.stop == "end" else ()
    changes = (splicing.with_block({}, alike, block, "whole").items() for block in blocks)
    return [Patch.of({file: imported(file, text, reply.text) for file, text in each}) for each in changes]


def changed_lines(job: Job, parts: Sequence[Excerpt], fault: Fault | None, miss: Miss | None) -> Draft:
    """A few edits, each of a quoted line of these parts, or a new function beside them."""
    text = prompt("change", parts=_shown(parts), job=job, fault=fault, miss=miss)
    quotable = quotable_lines(parts, with_prose=job.is_about_prose)
    additions = [
        re.escape(f"New function in {path}:\n```{language_name(path)}\n")
        + f"(?:{code_line([language_name(path)])})+```"
        for path in dict.fromkeys(part.path for part in parts)
        if language_name(path)
    ]
    edit = "|".join([replacement(parts, quotable, with_prose=job.is_about_prose), *additions])

    def patches(reply: Reply) -> list[Patch | None]:
        if "Replace:" not in reply.text and not edits_in(reply):
            # No server can be held to the form.
            return _with_functions(parts, reply)
        texts: dict[Source, str] = {}
        for old, path, code in edits_in(reply):
            if places := quotable.get(old):
                if not (meant := _meant(places, f"{job.request} {job.hints} {_reason(reply)}")):
                    return []
                for part, line in meant:
                    if new := next(iter(splicing.at_line(part, line, code)), None):
                        texts = splicing.merged(texts, part.source, new)
            elif named := [part for part in parts if part.path == path]:
                texts = splicing.with_block(texts, named, code)
        texts = {file: imported(file, text, reply.text) for file, text in texts.items()}
        return [Patch.of(texts)]

    regex = rf"{_REASON}(?:{edit})(?:\n\n(?:{edit})){{0,{_MOST_EDITS - 1}}}"
    return Draft(Question(text, prompt("editing")), regex, _CHANGE_TOKENS, patches)


def _shown(parts: Sequence[Excerpt]) -> list[tuple[str, str, str]]:
    return [(part.path, language_name(part.path), explained(_in_its_class(part))) for part in joined(parts)]


def _in_its_class(part: Excerpt) -> str:
    owners = (
        each for each in part.source.definitions if each.kind == "type" and each.line < part.start <= each.end
    )
    return "\n".join([*(part.source.lines[each.line - 1] for each in owners), part.abridged])


def _meant(places: Sequence[tuple[Excerpt, int]], said: str) -> Sequence[tuple[Excerpt, int]]:
    """Of the places of one line: all, if it is a long one, as a call is. Else the one in what was named."""
    part, line = places[0]
    if len(part.source.lines[line - 1].strip()) > _TELLING and len(places) <= _MOST_PLACES:
        return places
    terms = set(spelt(words(said)).split())
    fits = [len(terms.intersection(spelt(words(_headings(*place))).split())) for place in places]
    best = [place for place, fit in zip(places, fits, strict=True) if fit == max(fits)]
    # The parts come in the order of their relevance, but the lines of one do not.
    return best[:1] if all(each is not best[0][0] for each, _ in best[1:]) else []


def _headings(part: Excerpt, line: int) -> str:
    """The file's name, and the lines that this one is nested in, or the section that it stands in."""
    found, depth = [part.path], len(indent_of(part.source.lines[line - 1]))
    for text in reversed(part.source.lines[: line - 1]):
        if text[:depth].strip() or text.startswith("["):
            found.append(text)
            if not (depth := len(indent_of(text))):
                break
    return "\n".join(found)


def _reason(reply: Reply) -> str:
    return reply.text.partition("```")[0].strip().partition("\n")[0].removesuffix("Replace:")
