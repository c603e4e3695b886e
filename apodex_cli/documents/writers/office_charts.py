"""A chart that Word and PowerPoint draw themselves, and whose data their users can edit."""

from typing import Any

from pptx.chart.data import CategoryChartData, XyChartData
from pptx.dml.color import RGBColor
from pptx.enum.chart import XL_CHART_TYPE, XL_LEGEND_POSITION, XL_MARKER_STYLE, XL_TICK_LABEL_POSITION
from pptx.util import Pt

from apodex_cli.documents.blocks import Chart
from apodex_cli.documents.writers.style import FONT, RULE, SERIES

_TYPES = {"bar": XL_CHART_TYPE.COLUMN_CLUSTERED, "pie": XL_CHART_TYPE.PIE}
_MOST_LABELLED = 12


def rgb(colour: str) -> Any:
    return RGBColor.from_string(colour)  # type: ignore[no-untyped-call]


def chart_data(chart: Chart) -> tuple[XL_CHART_TYPE, Any]:
    data: Any
    if chart.kind == "scatter" and chart.has_numeric_x:
        data = XyChartData()  # type: ignore[no-untyped-call]
        for column in chart.series():
            series = data.add_series(_inert(chart.heading(column)))
            for x, y in zip(chart.values(chart.label_column), chart.values(column), strict=True):
                if y is not None:
                    series.add_data_point(x, y)
        return XL_CHART_TYPE.XY_SCATTER, data
    data = CategoryChartData()  # type: ignore[no-untyped-call]
    data.categories = [*map(_inert, chart.labels())]
    for column in chart.series():
        data.add_series(_inert(chart.heading(column)), chart.values(column))
    return _TYPES.get(chart.kind, XL_CHART_TYPE.LINE), data


def _inert(label: str) -> str:
    """The library would write these into the chart's own workbook as a formula or a link."""
    return f" {label}" if label.startswith(("=", "{=")) or ":" in label[:9] else label


def dress(drawn: Any, chart: Chart, size: int) -> None:
    def colour(number: int) -> Any:
        return rgb(SERIES[number % len(SERIES)])

    def paint(shape: Any, number: int) -> None:
        shape.format.fill.solid()
        shape.format.fill.fore_color.rgb = colour(number)

    plot, columns, is_pie = drawn.plots[0], chart.series(), chart.kind == "pie"
    drawn.font.size, drawn.font.name = Pt(size), FONT
    title = chart.shown_title
    drawn.has_title = bool(title)
    if title:
        drawn.chart_title.text_frame.text = title
        font = drawn.chart_title.text_frame.paragraphs[0].runs[0].font
        font.size, font.bold = Pt(size + 2), True
    drawn.has_legend = is_pie or len(columns) > 1
    if drawn.has_legend:
        drawn.legend.position, drawn.legend.include_in_layout = XL_LEGEND_POSITION.BOTTOM, False
    if is_pie:
        for number, point in enumerate(plot.series[0].points):
            paint(point, number)
        labels = plot.series[0].data_labels
        labels.show_percentage, labels.show_value = True, False
        labels.font.color.rgb, labels.font.size = rgb("FFFFFF"), Pt(size)
        return
    drawn.value_axis.major_gridlines.format.line.color.rgb = rgb(RULE)
    drawn.value_axis.format.line.fill.background()
    drawn.category_axis.tick_label_position = XL_TICK_LABEL_POSITION.LOW
    for number, series in enumerate(plot.series):
        if chart.kind == "bar":
            paint(series, number)
            plot.gap_width, plot.vary_by_categories, series.invert_if_negative = 60, False, False
            if len(columns) * len(chart.data_rows) <= _MOST_LABELLED:
                series.data_labels.show_value = True
            continue
        if chart.marks_points:
            series.marker.style, series.marker.size = XL_MARKER_STYLE.CIRCLE, 7
            paint(series.marker, number)
        if chart.kind == "scatter":
            series.format.line.fill.background()
        else:
            series.format.line.color.rgb, series.smooth = colour(number), False
