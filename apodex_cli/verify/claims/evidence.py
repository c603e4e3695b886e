"""Traces a statement's figures and quotations to where they came from. It refutes only a contradiction."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import PurePosixPath

from apodex_cli.code.languages import is_code
from apodex_cli.documents.numbers import Figure
from apodex_cli.session.records import Verdict
from apodex_cli.tools.web_results import URL
from apodex_cli.verify.claims.derivations import derivation
from apodex_cli.verify.claims.passages import Passage, SourceSearch, quoting
from apodex_cli.verify.claims.sources import REQUEST, Source
from apodex_cli.verify.claims.statements import without_bullet
from apodex_cli.verify.claims.wording import figures, file_names, quotations, values, without_names, words

_MOST_PASSAGES, _BY_WORDS = 6, 2
_TELLING_DIGITS = 4


@dataclass
class Finding:
    verdict: Verdict | None = None
    """None leaves it to a reviewer."""
    reason: str = ""
    """With no verdict: why a reviewer's yes would not be enough."""
    passages: list[Passage] = field(default_factory=list)
    shown_by: list[tuple[Figure, Source]] = field(default_factory=list)


def examine(
    statement: str,
    subject: str,
    sources: Sequence[Source],
    terms: Sequence[Sequence[Decimal]],
    search: SourceSearch,
) -> Finding:
    """`subject` adds words to search by. `terms` are groups of figures that others may follow from."""
    cited, found = _cited(statement, sources), Finding()
    for quotation in quotations(statement):
        genuine = [each for each in cited or sources if is_code(each.name) or not each.was_typed(quotation)]
        if not (passage := next(quoting(quotation, genuine), None)):
            is_certain = bool(cited) and not any(each.cut for each in cited)
            return Finding(
                "refuted" if is_certain else "unconfirmed", f"The quotation is not in {_named(cited)}."
            )
        found.passages.append(passage)
    claimed = figures(statement)
    # The figures are sought apart from the words, since one may have been taken from the wrong row.
    about = re.sub(r"(?<![^\W\d_])\d+", " ", without_names(statement))
    by_words = _evident(search.near(about, subject, cited or sources))
    numerals = " ".join(f"{each.text} {each.value} {each.value:,}" for each in claimed)
    outputs = [Passage(each, at) for each in sources if each.is_output for at in range(len(each.lines))]
    with_figures = (
        _evident([*search.near(f"{about} {numerals}", subject, cited or sources), *outputs])
        if claimed
        else []
    )
    untraced = []
    for figure in claimed:
        holders = (
            each for each in (*found.passages, *by_words[:_BY_WORDS], *with_figures) if _shows(each, figure)
        )
        if passage := next(holders, None):
            found.passages.append(passage)
            found.shown_by.append((figure, passage.source))
        else:
            untraced.append(figure)
    own = [figure.value for figure, _ in found.shown_by]
    formulas = {figure: derivation(figure, [own, *terms]) for figure in untraced}
    if formulas and all(formulas.values()) and not found.passages:
        return Finding("holds", f"It is {', and '.join(filter(None, formulas.values()))}.")
    if stray := next((figure for figure, formula in formulas.items() if not formula), None):
        if slip := _slip(stray, statement, by_words, outputs):
            return slip
        rows = [each for each in by_words[:1] if figures(each.text)] or not by_words
        found.reason = f"{stray.text} is not shown by {_named(cited)}." if rows else ""
        # In another language than the statement, an output is found by no word.
        by_words = by_words or _evident(outputs)[:1]
    elif by_words and claimed and all(_shows(by_words[0], figure) for figure in claimed):
        # The words and the figures lead to one place.
        by_words = by_words[:1]
    kept: list[Passage] = []
    for each in (*found.passages, *by_words[:_BY_WORDS]):
        if not any(each.source is other.source and each.line in other.span for other in kept):
            kept.append(each)
    found.passages = kept[:_MOST_PASSAGES]
    return found


def _slip(
    figure: Figure, statement: str, near: Sequence[Passage], outputs: Sequence[Passage]
) -> Finding | None:
    """The figure is nowhere, and the one line about the same thing has it with one digit changed or moved."""
    said, stated = words(statement), {each.value for each in figures(statement)}
    near = [each for each in near if each.source.name != REQUEST]
    shared = [words(each.source.lines[each.line]) & said for each in near]
    is_alone = bool(shared and shared[0]) and not any(each >= shared[0] for each in shared[1:])
    best = near[:1] if is_alone and (len(shared[0]) > 1 or not near[0].source.is_prose) else []
    for passage in (*best, *(outputs if len(_digits(figure.value)) >= _TELLING_DIGITS else ())):
        source = passage.source
        for rival in figures(without_bullet(source.lines[passage.line])):
            ours, theirs = _digits(figure.value), _digits(rival.value, like=figure.value)
            changed = sum(map(str.__ne__, ours, theirs))
            is_slip = len(ours) == len(theirs) > 1 and (
                changed == 1 or (changed == 2 and sorted(ours) == sorted(theirs))
            )
            if is_slip and rival.value not in stated and _shows(passage, rival):
                where = (
                    "A command's output"
                    if source.is_output
                    else ", ".join(filter(None, (source.name, source.places[passage.line]))) + ","
                )
                return Finding("refuted", f"{where} has {rival.text} and not {figure.text}.", [passage])
    return None


def _digits(value: Decimal, like: Decimal | None = None) -> str:
    """To as many decimals as the other has."""
    return f"{value:.{-int((value if like is None else like).as_tuple().exponent)}f}".replace(".", "")


def _cited(statement: str, sources: Sequence[Source]) -> Sequence[Source]:
    """One that names the user's files or a page is held to those, and to what was computed or changed."""
    names = {PurePosixPath(name).name for name in file_names(statement)}
    cited = [
        each for each in sources if each.path and not each.created and PurePosixPath(each.path).name in names
    ]
    pages = {*map(_page_name, URL.findall(statement))}
    cited += [each for each in sources if each.is_page and _page_name(each.name) in pages]
    rest = (each for each in sources if each.command or not (each.path or each.is_page))
    return [*cited, *rest] if cited else ()


def _page_name(url: str) -> str:
    return url.split("://", 1)[-1].partition("#")[0].rstrip("/")


def _evident(passages: Sequence[Passage]) -> list[Passage]:
    """Without what a model typed, unless it is code. What the user asked for is evidence of last resort."""

    def is_echo(passage: Passage) -> bool:
        source, line = passage.source, passage.source.lines[passage.line]
        return not is_code(source.path or "") and (
            source.by_hand or (len(line.split()) > 1 and source.was_typed(line))
        )

    return sorted(
        (each for each in passages if not is_echo(each)), key=lambda each: each.source.name == REQUEST
    )


def _shows(passage: Passage, figure: Figure) -> bool:
    """The number of its page counts too."""
    source = passage.source
    found = values(f"{passage.heading}\n{passage.text}\n{source.places[passage.line]}")
    return figure.is_among(found if is_code(source.path or "") else found - source.typed_values)


def _named(sources: Sequence[Source]) -> str:
    files = list(dict.fromkeys(source.name for source in sources if source.path or source.is_page))
    return " or ".join(files) if 0 < len(files) <= 2 else "any file or output"
