"""Shows blocks as text, for whoever approves the file."""

from collections.abc import Iterator, Sequence

from apodex_cli.documents.blocks import (
    Block,
    Break,
    Chart,
    Code,
    Formula,
    Heading,
    Notes,
    Paragraph,
    Picture,
    Table,
    Text,
)

_SHOWN_ROWS = 40


def as_text(blocks: Sequence[Block]) -> str:
    return "\n".join(line for block in blocks for line in _lines(block)) + "\n"


def _lines(block: Block) -> Iterator[str]:
    def shown(text: Text) -> str:
        if isinstance(text, str):
            return text
        return "".join(f"[{run.text}]({run.link})" if run.link else run.text for run in text)

    match block:
        case Heading():
            yield f"{'#' * block.level} {shown(block.text)}"
        case Paragraph():
            yield f"{'  ' * block.depth}{block.marker}{' ' * bool(block.marker)}{shown(block.text)}"
        case Code() | Notes():
            yield block.text
        case Table():
            first, later = block.rows[: _SHOWN_ROWS + 1], block.rows[_SHOWN_ROWS + 1 :]
            rows = [*first, *(row for row in later if any(isinstance(cell, Formula) for cell in row))]
            yield from (f"| {' | '.join(map(shown, row))} |" for row in rows)
            if rest := len(block.rows) - len(rows):
                yield f"[{rest:,} more rows]"
        case Chart():
            yield f"[{block.kind} chart: {block.title or block.heading(block.series()[0])}]"
        case Picture():
            yield f"[picture: {block.path}]"
        case Break():
            yield "---"
