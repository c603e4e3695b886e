"""Figures from tables, and answers from documents."""

import json

import pytest

from apodex_cli.strategies.guided.routing import Kind
from tests.apodex_cli.documents.samples import handbook
from tests.apodex_cli.scripted import code, say

TOTAL = "SELECT sum(units) AS total FROM sales"
ASKED = "Wie viele insgesamt in sales.csv?"


def sql(*queries):
    return [code(each, "sql") for each in queries]


@pytest.fixture(autouse=True)
def sales(project, server):
    server.kind = f"{Kind.COMPUTE} a total"
    (project / "sales.csv").write_text(
        "town,day,units\nBrae,01/02/2026,460\nOban,03/04/2026,300.1264\nAll,,760.1264\n"
    )


def test_the_result_that_most_queries_give_is_the_answer_with_its_query(small):
    small.env["APODEX_CLI_SAMPLES"] = "4"
    others = "SELECT round(sum(units), 2) AS total FROM sales", "SELECT max(units) FROM sales"
    result = small.task(*sql(TOTAL, TOTAL, *others), flags=(), text=ASKED)
    assert (result["exit_code"], result["answer"][:12]) == (0, "total: 760.1")
    assert "sum(units)" in result["answer"] and 'the row "All" is left out, as a total' in result["answer"]


def test_an_error_is_fed_back_and_a_typed_figure_is_no_result(small, server):
    result = small.task(*sql("SELECT sum(unit) FROM sales", "SELECT 760 AS total", TOTAL), text=ASKED)
    assert result["answer"].startswith(f"total: 760.1264\n\n```sql\n{TOTAL}\n```")
    assert '"unit" not found' in server.requests[1]["messages"][-1]["content"]


def test_queries_that_disagree_are_not_done(small):
    small.env["APODEX_CLI_SAMPLES"] = "2"
    result = small.task(*sql(*(f"SELECT sum(units) + {n} FROM sales" for n in range(6))), text=ASKED)
    assert (result["exit_code"], "do not agree" in result["error"]) == (3, True)


@pytest.mark.parametrize("value", ["max(day)", "max(year(day))"])
def test_a_figure_from_an_ambiguous_column_is_not_done(small, value):
    result = small.task(*sql(f"SELECT {value} FROM sales"), text=ASKED)
    assert (result["exit_code"], "the day or the month first" in result["error"]) == (3, True)


def test_deliverables_come_from_the_first_and_have_no_figure_of_the_models(small, project):
    best = "SELECT town, units FROM totals ORDER BY units DESC LIMIT 1"
    choices = (
        *sql("SELECT town, round(units) AS units FROM sales"),
        say("LIST"),
        *sql(best, best),
        say("```\nTop: {town} ({units})\n```"),
    )
    text = "From sales.csv, write top.json, totals.csv and top.md."
    assert small.task(*choices, text=text)["exit_code"] == 0
    assert (project / "totals.csv").read_text() == "town,units\nBrae,460\nOban,300\n"
    assert json.loads((project / "top.json").read_text()) == {"town": "Brae", "units": 460}
    assert (project / "top.md").read_text() == "Top: Brae (460)\n"


@pytest.mark.parametrize("flags", [("-y",), ("-y", "--require", "units.svg")])
def test_a_chart_that_is_taken_for_a_command_is_drawn_from_a_query(small, server, project, flags):
    server.kind = f"{Kind.OTHER} the chart script"
    choices = *sql("SELECT town, units FROM sales"), say("bar")
    assert small.task(*choices, flags=flags, text="Plot sales.csv as units.svg")["exit_code"] == 0
    assert ">Oban<" in (project / "units.svg").read_text()


def test_a_chart_has_each_label_once(small, server, project):
    (project / "sales.csv").write_text("town,units\nBrae,4\nOban,3\nBrae,1\n")
    summed = "SELECT town, sum(units) FROM sales GROUP BY town"
    choices = *sql("SELECT town, units FROM sales", summed), say("bar")
    assert small.task(*choices, text="Plot sales.csv as units.svg")["exit_code"] == 0
    assert (project / "units.svg.sql").read_text().strip() == summed
    assert "the same town twice" in server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(("figure", "exit_code"), [(760.13, 0), (706.13, 3)])
def test_a_figure_in_json_must_be_the_results(small, tmp_path, figure, exit_code):
    (tmp_path / "s.json").write_text('{"type": "object"}')
    flags = "--output-schema", tmp_path / "s.json"
    assert (
        small.task(*sql(TOTAL), say(f'{{"n": {figure}}}'), flags=flags, text=ASKED)["exit_code"] == exit_code
    )


def test_what_sql_cannot_do_is_left_to_a_script_that_changes_nothing(small):
    script, before = "print(len(open('sales.csv').readlines()))\nopen('stray', 'w')", small.files()
    result = small.task(*sql(*["SELECT kmeans(units) FROM sales"] * 3), code(script), flags=(), text=ASKED)
    assert (result["answer"], small.files()) == (f"4\n\n```python\n{script}\n```", before)


def test_a_question_about_a_document_is_one_reply_with_its_page(small, server, project):
    (project / "rules.pdf").write_bytes(handbook())
    server.kind = f"{Kind.QUESTION} when refunds are paid"
    result = small.task(say("Within 14 days."), text="Wann gibt es laut rules.pdf das Geld zurück?")
    assert (result["answer"], len(server.requests)) == ("Within 14 days.\n\nSource: rules.pdf, page 27", 1)


def test_each_key_of_a_json_file_has_a_query_of_its_own(small, project):
    keys = say("- total: all units\n- best: the town with the most")
    rows, top = "SELECT town FROM sales", "SELECT TOP 1 units, town AS best FROM sales ORDER BY units DESC"
    result = small.task(
        keys, *sql(TOTAL, rows, top), text="From sales.csv, write s.json with total and best."
    )
    assert result["exit_code"] == 0
    assert json.loads((project / "s.json").read_text()) == {"total": 760.1264, "best": "Brae"}


def test_a_figure_that_the_model_makes_up_for_a_key_is_in_no_later_question(small, server):
    keys = say("- total: 1234567.89\n- big: the towns above 400")
    big = "SELECT count(*) FROM sales WHERE units > 400"
    result = small.task(
        keys, *sql(TOTAL, big), text="From sales.csv, write s.json with total, and big (over 400)."
    )
    asked = [each["messages"][-1]["content"] for each in server.requests]
    aims = {text.rpartition("one value: ")[2].strip() for text in asked if "one value: " in text}
    assert (result["exit_code"], aims) == (0, {"total", "big, the towns above 400"})


def test_a_value_that_the_request_names_is_not_overlooked_and_a_file_is_its_folders_singular(small, project):
    (project / "probes").mkdir()
    for name, values in (("east", "4\n-999\n6"), ("west", "1\n3\n8")):
        (project / "probes" / f"{name}.csv").write_text(f"level\n{values}\n")
    means = "SELECT probe, avg(level) AS mean FROM probes {} GROUP BY probe ORDER BY probe"
    result = small.task(
        *sql(means.format(""), means.format("WHERE level <> -999")), text="means in probes/, -999 is missing"
    )
    assert (result["exit_code"], "| east | 5 |\n| west | 4 |" in result["answer"]) == (0, True)


def test_what_an_earlier_deliverable_left_out_is_counted_in_the_source(small, project):
    keys = say("- kept: the towns above 400\n- dropped: the others")
    dropped = "SELECT count(*) FROM {} WHERE units <= 400"
    choices = (
        *sql("SELECT town, units FROM sales WHERE units > 400"),
        keys,
        *sql("SELECT count(*) FROM big", dropped.format("big"), dropped.format("sales")),
    )
    text = "From sales.csv, write big.csv, and s.json with kept and dropped."
    assert small.task(*choices, text=text)["exit_code"] == 0
    assert json.loads((project / "s.json").read_text()) == {"kept": 1, "dropped": 1}
