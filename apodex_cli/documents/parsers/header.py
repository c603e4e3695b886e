"""Finds a table's header below any title."""

from collections.abc import Sequence

SAMPLE_ROWS = 50


def header_index(rows: Sequence[Sequence[str]]) -> int:
    """A title fills at most half of the columns. A header may too, if it leaves the first one unnamed."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:SAMPLE_ROWS]]
    most = max(filled, default=0)
    for index, count in enumerate(filled):
        # A title with a separator in it is shorter than the table, and set off from it.
        is_set_off = (
            count < most and rows[index][:1] != [""] and min(filled[index + 1 :][:1] or [2]) < 2 < most
        )
        if (count > most / 2 and not is_set_off) or (0 < count == most - 1 and not rows[index][0]):
            return index
    return 0
