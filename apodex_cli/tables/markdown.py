"""Rows as a Markdown table. Both sides of the jail use this."""

from collections.abc import Iterable, Sequence

from apodex_cli.documents.document import one_line
from apodex_cli.tables.records import Cell


def markdown(columns: Sequence[str], rows: Iterable[Sequence[Cell]], widest: int | None = None) -> list[str]:
    def line(cells: Sequence[Cell]) -> str:
        texts = (one_line(cell or "").replace("|", "\\|") for cell in cells)
        return (
            "| "
            + " | ".join(
                text if len(text) <= (widest or len(text)) else f"{text[:widest]}…" for text in texts
            )
            + " |"
        )

    return [line(columns), "|" + "---|" * len(columns), *map(line, rows)]
