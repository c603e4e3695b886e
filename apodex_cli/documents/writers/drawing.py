"""A chart as a picture."""

import io
import math

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from apodex_cli.documents.blocks import Chart, Unwritable
from apodex_cli.documents.writers import fonts
from apodex_cli.documents.writers.style import RULE, SERIES

_LEVEL_LABELS = 60


def draw(chart: Chart, form: str = "png") -> bytes:
    def values(column: int) -> list[float]:
        return [math.nan if each is None else each for each in chart.values(column)]

    series = [(chart.heading(column), values(column)) for column in chart.series()]
    labels, kind, data = chart.labels(), chart.kind, io.BytesIO()
    across = chart.heading(chart.label_column)
    words = "".join([chart.title, across, *labels, *(name for name, _ in series)])
    with matplotlib.rc_context(
        {
            "text.parse_math": False,
            "svg.fonttype": "none",
            # An SVG keeps its text, for the reader's fonts.
            "font.family": _families(words) if form == "png" else "sans-serif",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.axisbelow": True,
            "axes.formatter.limits": (-5, 10),
        }
    ):
        figure = Figure((8, 4.5), dpi=150, layout="constrained")
        axes, colours = figure.subplots(), [f"#{each}" for each in SERIES]
        axes.set_prop_cycle(color=colours)
        if kind == "pie":
            shares = [0 if math.isnan(each) else each for each in series[0][1]]
            axes.pie(shares, labels=labels, autopct="%.1f%%", colors=colours)
            for share in (each for each in axes.texts if each.get_horizontalalignment() == "center"):
                share.set_color("white")
        for number, (name, heights) in enumerate(series if kind != "pie" else ()):
            if kind == "bar":
                width = 0.8 / len(series)
                places = [at - 0.4 + width * (number + 0.5) for at in range(len(labels))]
                axes.bar(places, heights, width, label=name)
                axes.set_xticks(range(len(labels)), labels)
            else:
                xs = values(chart.label_column) if chart.has_numeric_x else labels
                axes.plot(xs, heights, "o" * chart.marks_points + "-" * (kind == "line"), label=name)
                axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
            axes.set(xlabel=across, ylabel=name if len(series) == 1 else "")
            axes.grid(axis="y", color=f"#{RULE}", linewidth=0.5)
        if len("".join(labels)) > _LEVEL_LABELS and kind != "pie":
            figure.autofmt_xdate(rotation=45)
        if len(series) > 1:
            axes.legend()
        axes.set_title(chart.title)
        figure.savefig(data, format=form)
    return data.getvalue()


def _families(text: str) -> list[str]:
    """Installed fonts that have all of its characters between them."""
    missing, families = {ord(each) for each in text if not each.isspace()}, []
    for path in (fonts.own_font(), *fonts.installed()):
        if found := missing & fonts.characters_of(path):
            families.append(font_manager.get_font(path).family_name)
        if not (missing := missing - found):
            return families or ["sans-serif"]
    raise Unwritable(
        f"No installed font has {chr(min(missing))!r} for the chart. Use .docx, .pptx, .xlsx or .svg."
    )
