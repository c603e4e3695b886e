"""A few lines of each search result, by which a model can choose among them."""

from collections import Counter
from collections.abc import Sequence

from apodex_cli.code.excerpts import Excerpt
from apodex_cli.code.retrieval import stems
from apodex_cli.code.words import words

_WIDTH = 90
_CODE_OVER_PROSE = 1.5


def synopses(parts: Sequence[Excerpt], request: str) -> list[list[str]]:
    """The start of its description, a constant's value, and the line that is most like the request."""
    wanted = _terms(request)
    spread = Counter(term for part in parts for term in _terms(part.text) & wanted)

    def synopsis(part: Excerpt) -> list[str]:
        lines, prose = dict(enumerate(part.lines, part.start)), part.source.prose
        filled = [at for at, line in lines.items() if sum(map(str.isalnum, line)) > 3]
        head = part.definition.line if part.definition else None
        shown = [at for at in filled if at in prose][:1]
        shown += [head] if part.definition and part.definition.kind == "value" and head in lines else []

        def likeness(at: int) -> float:
            rarity = sum(1 / spread[term] for term in _terms(lines[at]) & wanted)
            return rarity * (1 if at in prose else _CODE_OVER_PROSE)

        shown += sorted((at for at in filled if at not in (*shown, head) and likeness(at)), key=likeness)[-1:]
        return [lines[at].strip(' \t"/*#:' if at in prose else None)[:_WIDTH] for at in sorted(shown)]

    return [synopsis(part) for part in parts]


def _terms(text: str) -> set[str]:
    return stems(text) | set(filter(str.isdigit, words(text)))
