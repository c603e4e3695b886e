"""Prints the figures of an evaluation, as tables or as JSON."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict

from rich.cells import cell_len, set_cell_size

from apodex_cli.evals.environments import episode
from apodex_cli.evals.intervals import Estimate
from apodex_cli.evals.records import Result
from apodex_cli.evals.report import Comparison, Report, computed_tokens
from apodex_cli.frontends.safe import one_line, printable

NAME_WIDTH = 48
NOTE_WIDTH = 300
_FIGURES = {
    "pass_rate": ("Pass rate", ".1%"),
    "score": ("Average score", ".3f"),
    "false_claims": ("False claims", ".1%"),
    "seconds": ("Seconds a trial", ".1f"),
    "computed_tokens": ("Tokens computed", ",.0f"),
    "completion_tokens": ("Tokens written", ",.0f"),
}


def show_report(figures: Report, *, as_json: bool) -> None:
    if as_json:
        results = [result.model_dump() for result in figures.results]
        print(json.dumps(asdict(figures) | {"results": results}))
        return
    rows = [
        (
            trial_name(result),
            outcome(result),
            "" if result.score is None else f"{result.score:.2f}",
            result.status or "",
            str(result.turns),
            f"{computed_tokens(result):,}",
            f"{result.seconds:.1f}",
            one_line(result.error or "", NOTE_WIDTH),
        )
        for result in figures.results
    ]
    print_table([("Task", "Result", "Score", "Status", "Turns", "Tokens", "Seconds", ""), *rows])
    print(printable(f"\nModel: {figures.model}. Judge: {', '.join(figures.judges) or 'none yet'}."))
    lines = {
        "pass_rate": (figures.pass_rate, f"{figures.passed} of {figures.trials}"),
        "score": (figures.score, ""),
        "false_claims": (
            figures.false_claim_rate,
            f"{figures.false_claims} of the {figures.claims} that exited 0",
        ),
        "seconds": (figures.seconds, f"{figures.total_seconds:,.0f} in all"),
        "computed_tokens": (figures.computed_tokens, f"{figures.total_computed_tokens:,} in all"),
        "completion_tokens": (figures.completion_tokens, ""),
    }
    if figures.unscored and not any(result.judged for result in figures.results):
        lines = {
            key: line for key, line in lines.items() if key not in ("pass_rate", "score", "false_claims")
        }
    if figures.judges == [episode.JUDGE]:
        lines.pop("false_claims", None)
    shown = [
        (_FIGURES[key][0], *_estimate(value, _FIGURES[key][1]), note)
        for key, (value, note) in lines.items()
        if value
    ]
    print_table([("", "", "95% interval", ""), *shown])
    print(f"Exited 0 with a visible check failing: {figures.done_with_failing_check}")
    notes = {
        "Errors, counted as 0": figures.errors,
        "Not run yet, counted as 0": figures.unfinished,
        "Waiting for an outside scorer (see `apodex eval answers`)": figures.unscored,
        "Run again after a verdict, which flatters the figures": figures.reruns,
    }
    for label, count in notes.items():
        if count:
            print(f"{label}: {count}")


def show_comparison(comparison: Comparison, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(comparison)))
        return
    for key, (first, second) in comparison.settings.items():
        print(printable(f"{key}: {first} in A, {second} in B"))
    rows = [
        (
            one_line(one.name, NAME_WIDTH),
            *(f"{each.pass_rate:.0%}" for each in (one, other)),
            *(f"{each.score:.2f}" for each in (one, other)),
            *("" if each.seconds is None else f"{each.seconds:.1f}" for each in (one, other)),
            "better"
            if other.pass_rate > one.pass_rate
            else "worse"
            if other.pass_rate < one.pass_rate
            else "",
        )
        for one, other in comparison.pairs
    ]
    print_table([("Task", "Pass A", "Pass B", "Score A", "Score B", "Seconds A", "Seconds B", "B is"), *rows])
    print()
    table = [("", "A", "B", "B - A", "95% interval")]
    for key, each in comparison.differences.items():
        label, form = _FIGURES[key]
        table.append(
            (label, format(each.first, form), format(each.second, form), *_estimate(each.change, f"+{form}"))
        )
    print_table(table)
    print(
        f"B passes more often on {comparison.better} of {len(comparison.pairs)} tasks, and less often on "
        f"{comparison.worse} (sign test: p = {comparison.p_value:.3f})."
    )
    if any(comparison.without_verdict):
        print("Trials without a verdict, counted as 0: {} in A, {} in B".format(*comparison.without_verdict))
    if comparison.left_out:
        print(f"Left out, as not the same in both: {one_line(', '.join(comparison.left_out), NOTE_WIDTH)}")


def print_table(rows: Iterable[Sequence[str]]) -> None:
    """Never wrapped or cut to a width, so that a row stays one line for grep."""
    table = list(rows)
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("  ".join(map(set_cell_size, row, widths)).rstrip())


def _estimate(estimate: Estimate, form: str) -> tuple[str, str]:
    return format(estimate.value, form), f"{estimate.low:{form}} to {estimate.high:{form}}"


def trial_name(result: Result) -> str:
    return one_line(result.task, NAME_WIDTH) + (f" #{result.repeat}" if result.repeat > 1 else "")


def outcome(result: Result) -> str:
    if not result.judged:
        return "error" if result.error else "answered"
    return "pass" if result.passed else "false claim" if result.false_claim else "fail"
