"""The ways in which the model is asked for code, each with how its reply becomes patches.

All are plain Markdown outside the conversation: a small model writes worse code inside a call's quotes.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.prompting import prompt
from apodex_cli.code import splicing
from apodex_cli.code.excerpts import Excerpt, joined
from apodex_cli.code.languages import language_name
from apodex_cli.code.localisation import Fault
from apodex_cli.code.python import with_imports
from apodex_cli.code.retrieval import defining
from apodex_cli.code.source import Source
from apodex_cli.code.words import spelt, words
from apodex_cli.documents.lines import bare_lines, indent_of
from apodex_cli.strategies.guided.finding import abridged
from apodex_cli.strategies.guided.job import Job
from apodex_cli.strategies.guided.patches import Patch
from apodex_cli.tools.secrets import explained
from inference.conversation import Reply

_BLOCK = re.compile(r"^[ \t]*```.*\n((?s:.*?))(?:^[ \t]*```|\Z)", re.MULTILINE)
_EDIT = re.compile(
    r"(?:Replace:\s*```.*\n(.*)\n\s*```\s*With:|New function in (.*):)"
    r"\s*```.*\n((?s:.*?))^[ \t]*```",
    re.MULTILINE,
)
_REASON = r"(?:[^\n`#]|`\w)[^\n]{10,300}\n\n"
# Left free, a first sentence says only that there is a bug, and the later ones go astray.
_INTENT = r"The code should (?:[ -\-/-_a-~]|`[^`\n]{1,80}`|\.[0-9]){10,240}\.\n\n"
ANY_LINE = r"(?:(?:[^`\n]|`[^`\n])[^\n]*|`)?\n"
# No comment and no docstring, which would take most of a reply's tokens.
_PYTHON_START = r"""[^\s#`"']|""?[^"\n]|''?[^'\n]"""
_OTHER_START = r"[^\s/`]|/[^/*\n]|`[^`\n]"
_REASON_TOKENS, _LINES_TOKENS, _CHANGE_TOKENS = 70, 130, 360
_MOST_EDITS, _MOST_PLACES, _TELLING = 4, 3, 25
_LONGEST_PATH, _SHORT_FUNCTION = 12, 15
_IN_STEP, _WORTH_SKIPPING = 2, 4


@dataclass(frozen=True)
class Draft:
    question: Question
    regex: str
    tokens: int
    patches: Callable[[Reply], Sequence[Patch | None]]
    """One for each way to read the reply."""


@dataclass(frozen=True)
class Miss:
    """A patch that was tried, and how it failed."""

    patch: Patch
    fault: Fault
    broke: bool
    """Whether it broke a test that had passed."""
    passing: int = 0
    """How many tests pass with it."""


def code_in(reply: str) -> list[str]:
    return _BLOCK.findall(reply)


def ways_to_change(job: Job, parts: Sequence[Excerpt]) -> list[Callable[..., Draft]]:
    """The better first. Short or new functions are better written whole, and anything else by its lines."""
    first, index = parts[0], job.agent.workspace.code
    is_short = bool(_signature(first)) and len(_body(first)) <= _SHORT_FUNCTION
    is_new = any(not defining(index, name) for name in re.findall(r"\b(\w{1,80})\(", job.request)[:1])
    if job.is_about_prose or not language_name(first.path):
        return [changed_lines]
    return [changed_functions, changed_lines] if is_short or is_new else [changed_lines, changed_functions]


def changed_functions(job: Job, parts: Sequence[Excerpt], fault: Fault | None, miss: Miss | None) -> Draft:
    """Whole functions, which are merged in. Asked for a whole file, a small model drops the rest of it."""
    language = language_name(parts[0].path)
    alike = [
        part for part in parts if language_name(part.path).removesuffix("pp") == language.removesuffix("pp")
    ]

    def patches(reply: Reply) -> list[Patch | None]:
        blocks = code_in(reply.text)[:1] if reply.stop == "end" else ()
        changes = (splicing.with_block({}, alike, block, "whole").items() for block in blocks)
        return [
            Patch.of({file: _with_imports(file, text, reply.text) for file, text in each}) for each in changes
        ]

    text = prompt("functions", parts=_shown(parts), job=job, fault=fault, miss=miss)
    return Draft(Question(text), rf"```{language}\n(?:{_code_line([language])})+```", _CHANGE_TOKENS, patches)


def changed_lines(job: Job, parts: Sequence[Excerpt], fault: Fault | None, miss: Miss | None) -> Draft:
    """A few edits, each of a quoted line of these parts, or a new function beside them."""
    text = prompt("change", parts=_shown(parts), job=job, fault=fault, miss=miss)
    quotable = _quotable(parts, with_prose=job.is_about_prose)
    additions = [
        re.escape(f"New function in {path}:\n```{language_name(path)}\n")
        + f"(?:{_code_line([language_name(path)])})+```"
        for path in dict.fromkeys(part.path for part in parts)
        if language_name(path)
    ]
    edit = "|".join([_replacement(parts, quotable, with_prose=job.is_about_prose), *additions])

    def patches(reply: Reply) -> list[Patch | None]:
        texts: dict[Source, str] = {}
        for old, path, code in _edits_in(reply):
            if places := quotable.get(old):
                if not (meant := _meant(places, f"{job.request} {job.hints} {_reason(reply)}")):
                    return []
                for part, line in meant:
                    if new := next(iter(splicing.at_line(part, line, code)), None):
                        texts = splicing.merged(texts, part.source, new)
            elif named := [part for part in parts if part.path == path]:
                texts = splicing.with_block(texts, named, code)
        texts = {file: _with_imports(file, text, reply.text) for file, text in texts.items()}
        return [Patch.of(texts)]

    regex = rf"{_REASON}(?:{edit})(?:\n\n(?:{edit})){{0,{_MOST_EDITS - 1}}}"
    return Draft(Question(text, prompt("editing")), regex, _CHANGE_TOKENS, patches)


def corrected_lines(job: Job, part: Excerpt, fault: Fault, miss: Miss | None) -> Draft:
    """The model quotes one line, and writes what is to stand there. The tests choose among the readings."""
    quotable, call = _quotable([part], with_prose=False), fault.call_of(part)
    if call:
        # The later lines of a long statement may have no line event of their own.
        ran = {
            *call.lines,
            *(line + 1 for line in call.lines if part.source.lines[line - 1].rstrip().endswith("(")),
        }
        quotable = {
            text: kept for text, places in quotable.items() if (kept := [p for p in places if p[1] in ran])
        } or quotable

    def patches(reply: Reply) -> list[Patch | None]:
        places = [(line, code) for old, _, code in _edits_in(reply) for _, line in quotable.get(old, [])[:2]]
        texts = [text for place in places for text in splicing.at_line(part, *place)]
        return [_patch(part, text, reply) for text in (*texts, *splicing.moved_to_start(part, texts))]

    text = _repair_prompt("lines", job, part, fault, miss, abridged(part))
    regex = _INTENT + _replacement([part], quotable, with_prose=False)
    return Draft(Question(text, prompt("editing")), regex, _REASON_TOKENS + _LINES_TOKENS, patches)


def _shown(parts: Sequence[Excerpt]) -> list[tuple[str, str, str]]:
    return [(part.path, language_name(part.path), explained(abridged(part))) for part in joined(parts)]


def _quotable(parts: Sequence[Excerpt], *, with_prose: bool) -> dict[str, list[tuple[Excerpt, int]]]:
    """Each line that says something, with its places."""
    found: dict[str, list[tuple[Excerpt, int]]] = {}
    for part in parts:
        for number, line in enumerate(part.lines, part.start):
            if any(map(str.isalnum, line)) and (with_prose or number not in part.source.prose):
                found.setdefault(line.strip(), []).append((part, number))
    return found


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


def _replacement(parts: Sequence[Excerpt], quotable: Collection[str], *, with_prose: bool) -> str:
    languages = dict.fromkeys(language_name(part.path) for part in parts)
    fence, lines = f"```(?:{'|'.join(languages)})\n", "|".join(map(re.escape, quotable))
    new = ANY_LINE if with_prose or "" in languages else _code_line(languages)
    return rf"Replace:\n{fence}[ \t]*(?:{lines})\n```\nWith:\n{fence}(?:{new})*```"


def _code_line(languages: Collection[str]) -> str:
    starts = dict.fromkeys(_PYTHON_START if name == "python" else _OTHER_START for name in languages)
    return rf"(?:[ \t]*(?:{'|'.join(starts)})[^\n]*)?\n"


def _edits_in(reply: Reply) -> list[tuple[str, str, str]]:
    """Those that are whole: the quoted line or the file's path, and the code."""
    return [(old.strip(), path.strip("` "), code) for old, path, code in _EDIT.findall(reply.text)]


def _reason(reply: Reply) -> str:
    return reply.text.partition("```")[0].strip().partition("\n")[0].removesuffix("Replace:")


def corrected_function(job: Job, part: Excerpt, fault: Fault, miss: Miss | None) -> Draft:
    """The model writes it again, up to where it is back in step with the old lines."""
    old = [part.source.lines[at - 1].strip() for at in _body(part)]

    def is_back_in_step(speech: str) -> bool:
        if "\n" not in speech[-12:] or not (blocks := code_in(speech)):
            return False
        new = [line.strip() for line in blocks[0].split("\n")[len(_signature(part)) : -1] if line.strip()]
        runs = (old[at : at + _IN_STEP] for at in range(len(old) - _IN_STEP - _WORTH_SKIPPING + 1))
        return new != old[: len(new)] and len("".join(new[-_IN_STEP:])) > 30 and new[-_IN_STEP:] in runs

    text = _repair_prompt("function", job, part, fault, miss, abridged(part))
    return _whole(job, part, Question(text, suffices=is_back_in_step), _INTENT)


def fresh_function(job: Job, part: Excerpt, fault: Fault, miss: Miss | None) -> Draft:
    """Without sight of its body, since a small model copies whatever wrong code it has read."""
    body = _body(part)
    stub = [line for at, line in enumerate(part.lines, part.start) if at < body[0]]
    stub += [
        f"{indent_of(part.source.lines[body[0] - 1])}...",
        *(["}"] if part.lines[-1].strip()[:1] == "}" else []),
    ]
    return _whole(job, part, Question(_repair_prompt("fresh", job, part, fault, miss, "\n".join(stub))), "")


def is_documented(part: Excerpt) -> bool:
    """Whether it is a function that could be written from what is said of it."""
    is_function = (
        part.definition and part.definition.kind == "function" and part.start <= part.definition.line
    )
    body = _body(part)
    return bool(is_function and body and not part.source.prose.isdisjoint(range(part.start, body[0])))


def _whole(job: Job, part: Excerpt, question: Question, opening: str) -> Draft:
    head = "".join(f"{line}\n" for line in _signature(part))
    language = language_name(part.path)
    regex = rf"{opening}```{language}\n{re.escape(head)}(?:{_code_line([language])})+```"
    code = "\n".join(part.source.lines[at - 1] for at in _body(part))

    def patches(reply: Reply) -> Iterator[Patch | None]:
        for block in code_in(reply.text)[-1:] if reply.stop != "length" else ():
            is_cut = reply.stop == "interrupted"
            block = block.rpartition("\n")[0] if is_cut else block
            if not is_cut:
                yield _patch(part, splicing.replacing(part, block), reply)
            yield _patch(part, splicing.spliced(part, block, extent="cut" if is_cut else "unknown"), reply)

    tokens = _REASON_TOKENS + _LINES_TOKENS + job.agent.config.model.count(head + code) * 5 // 4
    return Draft(question, regex, tokens, lambda reply: list(patches(reply)))


def _repair_prompt(way: str, job: Job, part: Excerpt, fault: Fault, miss: Miss | None, code: str) -> str:
    call, body = fault.call_of(part), _body(part)
    # Of a function that runs straight through, the path tells nothing.
    is_telling = call and way != "fresh" and len(call.lines) < min(len(body) * 3 // 4 + 1, _LONGEST_PATH)
    path = [part.source.lines[line - 1].strip() for line in call.lines] if call and is_telling else []
    values = {
        "part": part,
        "language": language_name(part.path),
        "code": explained(code),
        "call": call,
        "path": path,
    }
    return prompt("repair", way=way, job=job, fault=fault, miss=miss, **values)


def _signature(part: Excerpt) -> list[str]:
    found = part.definition
    is_whole = found and found.kind == "function" and part.start <= found.line and found.body < found.end
    return part.source.lines[found.line - 1 : found.body] if found and is_whole else []


def _body(part: Excerpt) -> list[int]:
    """Its lines of code, below the signature."""
    start = part.definition.body + 1 if part.definition and _signature(part) else part.start
    source = part.source
    return [
        at for at in range(start, part.end + 1) if at not in source.prose and source.lines[at - 1].strip()
    ]


def _patch(part: Excerpt, text: str | None, reply: Reply) -> Patch | None:
    return Patch.of({part.source: _with_imports(part.source, text, reply.text)}) if text else None


def _with_imports(source: Source, text: str, reply: str) -> str:
    if language_name(source.path) != "python":
        return text
    imports = (line.strip() for line in bare_lines(reply) if line.lstrip().startswith(("import ", "from ")))
    return with_imports(text, "\n".join(line for line in imports if not line.endswith("(")), source.text)
