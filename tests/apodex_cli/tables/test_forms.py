"""A table as people save it gives the figures of a clean one, or names what is ambiguous."""

import sqlite3
from contextlib import closing

import duckdb
import openpyxl
import pytest

from apodex_cli.tables.engine import catalog
from apodex_cli.tables.engine.querying import run
from apodex_cli.tables.records import TableFile
from tests.apodex_cli.documents.samples import save_workbook

CLEAN = "town,day,amount\nBrae,2026-01-05,1200.5\nKöln,2026-02-20,-30\nBrae,2026-03-07,4.25\n"
TOTALS = "SELECT count(*), sum(amount), max(day), count(*) FILTER (town = 'Köln') FROM t"
RIGHT = ["3", "1174.75", "2026-03-07", "1"]


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "_CACHE", tmp_path / "cache")

    def ask(content, sql=TOTALS, suffix=".csv"):
        path = tmp_path / f"t[1]{suffix}"
        content(path) if callable(content) else path.write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        tables = catalog.Catalog([TableFile(str(path), 0, "", "t")])
        tables.lock()
        with closing(tables.database):
            return tables.unreadable[0] if tables.unreadable else run(tables, sql, 10, 10, None)

    return ask


def table(days=("2026-01-05", "2026-02-20", "2026-03-07"), amounts=("1200.5", "-30", "4.25"), mark=";"):
    rows = [("town", "day", "amount"), *zip(("Brae", "Köln", "Brae"), days, amounts, strict=True)]
    return "".join(mark.join(row) + "\n" for row in rows)


FORMS = {
    "clean": CLEAN,
    "a title": f"Sales, by town\nExported today\n\n{CLEAN}",
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": table(mark="\t").encode("utf-16"),
    "padding": table(mark=" , ").replace("\n", ",,\n,,,,\n"),
    "decimal commas": table(amounts=("1.200,50 €", "-30,00 €", "4,25 €")),
    "spaces": table(amounts=("1\u202f200,5", "\u221230", "4,25")),
    "accounting": table(amounts=('"$1,200.50"', "($30.00)", "$4.25"), mark=","),
    "day first": table(days=("05/01/2026", "20/02/2026", "07/03/2026")),
    "month first": table(days=("1/5/26", "2/20/26", "3/7/26")),
    "dotted": table(days=("05.01.2026", "20.02.2026", "07.03.2026")),
    "named months": table(days=("Jan 5, 2026", "Feb 20, 2026", "Mar 7, 2026")),
    "a total": f"{CLEAN}Gesamt,,1174.75\n",
    "a total and a footnote": f"{CLEAN},合計,1174.75\n\nSource: our books\n",
    "subtotals": CLEAN.replace("-30\n", "-30\nWinter,,1170.5\n") + "Spring,,4.25\nAll,,1174.75\n",
    "units": CLEAN.replace("amount\n", "amount\n,date,EUR\n"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "the header again": CLEAN.replace("Köln", "town,day,amount\nKöln"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_figures(ask, form):
    result = ask(FORMS[form])
    assert (result.error, result.rows, result.doubts) == ("", [RIGHT], [])


@pytest.mark.parametrize(
    ("text", "column", "doubt"),
    [
        (table(days=("01/05/2026", "02/03/2026", "03/07/2026")), "day", "the day or the month first"),
        (table(days=("2026-01-05", "20.02.2026", "7 March 2026")), "day", "mixes notations"),
        (table(amounts=("1.200", "30", "4.250")), "amount", "thousands or for decimals"),
        (table(amounts=("$12", "€30", "£4")), "amount", "mixes notations or units"),
        ("town,amount\nA,10\nB,25\nC,35\n", "amount", "may be a total"),
        ("town,amount\nA,1\n,7\nB,3\n,4\n", "town", "the empty cells below it"),
    ],
)
def test_what_is_ambiguous_is_named(ask, text, column, doubt):
    assert doubt in " ".join(ask(text, f"SELECT max({column}) FROM t").doubts)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("town,amount\nBrae,1,200\nKöln,30\n", "3 fields on line 2"),
        ("town,amount\nBrae,1,234,567.00\nKöln,2,345,678.00\n", "4 fields on line 2"),
        ('town,amount\n"Brae,1\nKöln,30\n', "quotation mark"),
        ("", "is empty"),
    ],
)
def test_a_broken_table_gives_its_cause_and_no_figure(ask, text, cause):
    assert cause in ask(text)


def test_a_type_holds_for_the_whole_column_and_what_is_lost_is_said(ask):
    rows = "".join(f"{n:05},{n % 7},x\n" for n in range(6000))
    result = ask(
        f"zip,n,order\n{rows}99999,0.5,x\n99998,unknown,x\n99997,NA,x\n",
        "SELECT min(zip), sum(n), count(order_) FROM t",
    )
    assert result.rows == [["00000", "17997.5", "6003"]]
    assert result.notes == ["In the column n, what is like 'unknown' counts as empty (1 cell)"]


def test_one_column_of_decimal_commas_is_one_column(ask):
    assert ask("amount\n1,5\n2,25\n", "SELECT sum(amount) FROM t").rows == [["3.75"]]


def test_a_workbooks_merged_labels_repeat_and_its_merged_amounts_do_not(ask):
    def save(path):
        rows = [
            ["Crops"],
            ["Field", "2025", None],
            [None, "Crates", "Fee"],
            ["North", 4, 50],
            [None, 9],
            ["South", 2, 7],
        ]
        save_workbook(path, Sheet=[*rows, ["Total", 15, 57]])
        book = openpyxl.load_workbook(path)
        for cells in ("A1:C1", "A2:A3", "B2:C2", "A4:A5", "C4:C5"):
            book.active.merge_cells(cells)
        book.save(path)

    sql = "SELECT Field, sum(c_2025_Crates), sum(c_2025_Fee) FROM t GROUP BY 1 ORDER BY 1"
    assert ask(save, sql, ".xlsx").rows == [["North", "13", "50"], ["South", "2", "7"]]


def test_a_formula_that_was_never_calculated_is_named(ask):
    result = ask(lambda path: save_workbook(path, S=[["a", "b"], [1, "=A2*2"]]), "FROM t", ".xlsx")
    assert "no saved value" in result.doubts[0]


@pytest.mark.parametrize("suffix", [".parquet", ".jsonl", ".db"])
def test_the_other_formats(ask, tmp_path, suffix):
    (clean := tmp_path / "clean.csv").write_text(CLEAN)

    def save(path):
        if suffix != ".db":
            return duckdb.sql(f"COPY (FROM '{clean}') TO '{path}' (FORMAT {suffix[1:].rstrip('l')})")
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("CREATE TABLE sales (town, day, amount REAL)")
            return database.executemany(
                "INSERT INTO sales VALUES (?, ?, ?)", [line.split(",") for line in CLEAN.split()[1:]]
            )

    assert ask(save, TOTALS + "_sales" * (suffix == ".db"), suffix).rows == [RIGHT]
