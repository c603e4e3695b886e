"""The fonts that a PDF or a picture can use: those that come with matplotlib, and the installed ones."""

from functools import cache
from pathlib import Path

import matplotlib

OWN = "DejaVuSans"


def own_font(name: str = OWN) -> str:
    return str(Path(matplotlib.get_data_path(), "fonts/ttf", f"{name}.ttf"))


@cache
def installed() -> list[str]:
    """Upright and regular ones first. Of matplotlib's, some map letters to symbols, or all to a box."""
    from matplotlib.font_manager import fontManager

    entries = sorted(
        fontManager.ttflist, key=lambda each: (each.style != "normal", each.weight != 400, each.fname)
    )
    return [str(each.fname) for each in entries if not str(each.fname).startswith(matplotlib.get_data_path())]


@cache
def characters_of(path: str) -> frozenset[int]:
    from matplotlib.font_manager import get_font

    return frozenset(get_font(path).get_charmap())
