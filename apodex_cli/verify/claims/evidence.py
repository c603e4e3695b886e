"""Settles what can be settled about a statement without a model. It refutes only what is plainly wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import PurePosixPath

from apodex_cli.code.languages import is_code
from apodex_cli.documents.numbers import Figure
from apodex_cli.session.records import Verdict
from apodex_cli.verify.claims import statements
from apodex_cli.verify.claims.passages import Passage, SourceSearch, quoting
from apodex_cli.verify.claims.sources import REQUEST, Source
from apodex_cli.verify.claims.wording import FILE_NAME, figures, quotations, values

_MOST_PASSAGES = 8


@dataclass
class Finding:
    verdict: Verdict | None = None
    """None leaves it to a reviewer."""
    reason: str = ""
    passages: list[Passage] = field(default_factory=list)
    shown_by: list[tuple[Figure, Source]] = field(default_factory=list)


def examine(
    statement: str,
    subject: str,
    sources: Sequence[Source],
    sums: Sequence[Sequence[Decimal]],
    search: SourceSearch,
) -> Finding:
    """`subject` adds words to search by. `sums` are groups of figures that hold, for a total."""
    # What the agent says of its own edits is shown by the text that it typed. Nothing else is.
    own_work = statements.tells_of_own_work(statement)
    sources = sources if own_work else _cited(statement, sources)
    found = Finding()
    for quotation in quotations(statement):
        genuine = (each for each in sources if own_work or not each.was_typed(quotation))
        if not (passage := next(quoting(quotation, [*genuine]), None)):
            certain = (
                statements.attributes(statement) and not own_work and not any(each.cut for each in sources)
            )
            return Finding(
                "refuted" if certain else "unconfirmed", f"The quotation is not in {_named(sources)}."
            )
        found.passages.append(passage)
    near = [each for each in search.near(statement, subject, sources) if own_work or not _is_echo(each)]
    claimed = figures(statement)
    for figure in claimed:
        if passage := next(
            (each for each in [*found.passages, *near] if _shows(each, figure, own_work)), None
        ):
            found.passages.append(passage)
            found.shown_by.append((figure, passage.source))
            continue
        for terms in sums if len(claimed) == 1 and statements.is_total(statement) else ():
            if len(terms) > 1 and figure.is_among({sum(terms, Decimal())}):
                return Finding("holds", f"It is {' + '.join(map(str, terms))}.")
        unshown = Finding("unconfirmed", f"{figure.text} is not shown by {_named(sources)}.", near[:1])
        return (not own_work and _contradiction(figure, statement, near)) or unshown
    # The closest passage goes along in any case: a figure may have been taken from the wrong row.
    nearest = {
        (id(each.source), each.span.start): each
        for each in [*near[: 1 if found.passages else 2], *found.passages]
    }
    found.passages = [*nearest.values()][-_MOST_PASSAGES:]
    return found if found.passages else Finding("unconfirmed", f"Nothing in {_named(sources)} bears on it.")


def _contradiction(figure: Figure, statement: str, near: Sequence[Passage]) -> Finding | None:
    """One passage alone is about the same thing, and has a figure of the same kind in this one's place."""
    close = [each for each in near if each.is_close and each.source.name != REQUEST and figures(each.text)]
    closest = max((each.closeness for each in close), default=0)
    best = {each.text: each for each in reversed(close) if each.closeness == closest}
    if len(best) != 1 or statements.is_total(statement):
        return None
    (passage,) = best.values()
    stated = {each.value for each in figures(statement)}
    rivals = [
        each.text
        for each in figures(statements.without_bullet(passage.text))
        if each.value not in stated and each.scale == figure.scale and _shows(passage, each, False)
    ]
    if not rivals or _shows(passage, figure, True):
        return None
    source = passage.source
    where = f"{source.name}, {source.places[passage.line]}," if source.path else "A command's output"
    return Finding("refuted", f"{where} has {', '.join(rivals[:3])} and not {figure.text}.", [passage])


def _cited(statement: str, sources: Sequence[Source]) -> Sequence[Source]:
    """A statement that names the user's files is held to those, and to what was computed."""
    names = {PurePosixPath(name).name for name in FILE_NAME.findall(statement)}
    cited = [
        each for each in sources if each.path and not each.created and PurePosixPath(each.path).name in names
    ]
    return (
        [*cited, *(each for each in sources if each.command or each.places[:1] == ["output"])]
        if cited
        else sources
    )


def _is_echo(passage: Passage) -> bool:
    """Code is the evidence for what is said about it, whoever typed it."""
    source = passage.source
    line = source.lines[passage.line]
    return not is_code(source.path or "") and (
        source.by_hand or (len(line.split()) > 1 and source.was_typed(line))
    )


def _shows(passage: Passage, figure: Figure, typed_too: bool) -> bool:
    found = values(f"{passage.source.headers[passage.line]}\n{passage.text}")
    return figure.is_among(found if typed_too else found - passage.source.typed_values)


def _named(sources: Sequence[Source]) -> str:
    files = [source.name for source in sources if source.path]
    return " or ".join(files) if 0 < len(files) <= 2 else "any file or output"
