"""A small model's team, on more than one window holds."""

import json

import pytest

from apodex_cli.strategies.team.gathering import sections
from tests.apodex_cli.scripted import code, say
from tests.apodex_cli.team.crew import TEAM, boards, states

FILLER = "The weather was mild, and nothing else happened.\n" * 150
SITES = {"harbour": "3.10", "quarry": "3.9", "orchard": "2.7"}
COLUMNS = say("Each file is one site.\n- site: Which site is it?\n- release: Which release does it run?")


@pytest.fixture(autouse=True)
def small(user):
    user.env |= {"APODEX_CLI_RESTARTS": "true", "APODEX_CLI_SAMPLES": "1"}


def query(sql):
    return code(sql, "sql")


@pytest.fixture
def reports(project, server):
    (project / "reports").mkdir()
    for site, release in SITES.items():
        (project / f"reports/{site}.txt").write_text(
            f"Site {site}\n{FILLER}It runs release {release}.\n{FILLER}"
        )
        server.lanes[f"reports/{site}.txt:"] = [say(f"site: {site}\nrelease: {release}")]


def gather(user):
    script = COLUMNS, query("SELECT site, release FROM findings ORDER BY site")
    return user.task(*script, flags=(*TEAM, "--require", "sites.csv"), text="List reports/ in sites.csv")


def test_each_document_gives_a_row_which_is_delivered_as_it_was_read(user, server, project, reports):
    assert gather(user)["verified"]
    assert (project / "sites.csv").read_text().split() == [
        "site,release",
        "harbour,3.10",
        "orchard,2.7",
        "quarry,3.9",
    ]
    read = next(str(each) for each in server.requests if "reports/quarry.txt:" in str(each))
    assert "Site quarry" in read and "release 3.9" in read and len(read) < len(FILLER)


def test_a_figure_that_the_document_lacks_or_a_runaway_reply_costs_one_attempt(
    user, server, project, reports
):
    server.lanes["reports/quarry.txt:"].insert(0, say("site: quarry\nrelease: 3.8"))
    server.lanes["reports/orchard.txt:"].insert(0, say("site: on and\nrelease: on", finish="length"))
    assert gather(user)["verified"]
    assert {"quarry,3.9", "orchard,2.7"} < set((project / "sites.csv").read_text().split())


def test_the_rest_is_delivered_without_a_document_that_fails_and_that_is_said(user, server, project, reports):
    server.lanes["reports/quarry.txt:"] = [say("site: quarry\nrelease: 3.8")] * 2
    result = gather(user)
    assert (result["exit_code"], "reports/quarry.txt" in result["error"]) == (3, True)
    assert len((project / "sites.csv").read_text().split()) == 3


@pytest.mark.parametrize(
    ("said", "is_taken"), [("-250.00", True), ("250.00", False), ("12% of $1,200", True)]
)
def test_a_figure_keeps_its_sign(user, server, project, reports, said, is_taken):
    (project / "reports/quarry.txt").write_text("The balance is -250.00, after 12% of $1,200.")
    server.lanes["reports/quarry.txt:"] = [say(f"site: quarry\nrelease: {said}")] * 2
    assert gather(user)["verified"] == is_taken == (said in (project / "sites.csv").read_text())


def test_a_reply_ends_where_it_comes_round_and_a_copied_label_is_dropped(user, server, project, reports):
    server.lanes["reports/quarry.txt:"] = [say("site: quarry\nrelease: release 3.9\n\n" * 3, finish="length")]
    assert gather(user)["verified"]
    assert (project / "sites.csv").read_text().splitlines()[3:] == ["quarry,3.9"]


def test_queries_that_disagree_leave_every_row_and_say_so(user, project, reports):
    user.env["APODEX_CLI_SAMPLES"] = "2"
    queries = [query(f"SELECT site, {number} AS release FROM findings LIMIT 1") for number in range(6)]
    flags = (*TEAM, "--require", "sites.csv")
    result = user.task(COLUMNS, *queries, flags=flags, text="From reports/, site and release in sites.csv")
    assert (result["exit_code"], "every row" in result["error"]) == (3, True)
    assert "harbour,3.10" in (project / "sites.csv").read_text().split()


def test_a_long_document_is_read_by_sections_and_no_row_is_lost(user, server, project):
    entries = [f"# Release {number}\n\n{FILLER[:290]}\n\n" for number in range(100, 151)]
    (project / "history.md").write_text("".join(entries))
    lines = "".join(entries).splitlines()
    for span in sections(lines, range(len(lines)), 3200):
        numbers = [lines[at].split()[-1] for at in span if lines[at].startswith("#")]
        server.lanes[f"```\n{lines[span.start]}\n"] = [
            say("\n\n".join(f"number: {each}" for each in numbers))
        ]
    server.kind = "I will compute the sum"
    columns = say("Each file has a list, and a row is one release.\n- number: What is its number?")
    total = query("SELECT count(*) AS releases, sum(number) AS total FROM findings")
    result = user.task(columns, total, flags=TEAM, text="Count and add up the releases in history.md")
    assert states(result["events"]) == ["completed"] * len(server.lanes) and len(server.lanes) > 3
    assert "51" in result["answer"] and "6375" in result["answer"].replace(",", "")
    (findings,) = project.glob(".apodex/**/findings.jsonl")
    assert json.loads(findings.read_text().splitlines()[-1]) == {"number": 150, "source_file": "history.md"}


def test_tables_are_not_split_among_workers(user, server, project):
    (project / "east.csv").write_text("units\n3\n4\n")
    (project / "west.csv").write_text("units\n10\n")
    server.kind = "I will compute the sums"
    both = "(SELECT units FROM east UNION ALL SELECT units FROM west)"
    queries = query(f"SELECT units FROM {both}"), query(f"SELECT sum(units) AS total FROM {both}")
    flags = (*TEAM, "--require", "rows.csv", "--require", "sum.csv")
    result = user.task(*queries, flags=flags, text="Join east.csv and west.csv, and add them up")
    assert (boards(result["events"]), (project / "sum.csv").read_text().split()) == ([], ["total", "17"])


@pytest.fixture
def modules(project, server):
    (project / "shop").mkdir()
    padding = "".join(f"def step_{number}(value):\n    return value + {number}\n" for number in range(150))
    for name, start in {
        "cart": "class Cart(object):",
        "till": "class Till(object):",
        "tax": "class Tax:",
    }.items():
        (project / f"shop/{name}.py").write_text(f'{start}\n    """An object."""\n{padding}')
    server.kind = "I will change the code to drop it"
    server.will(say("Those that have `object`."))
    server.lanes = {
        "class Cart(": [say("New line: `class Cart:`")],
        "class Till(": [say("New line: `class Till:`")],
    }


def change(user, server):
    return user.task(*server.choices, flags=TEAM, text="In shop/, inherit from `object` no more")


def test_only_the_lines_that_use_a_name_are_rewritten(user, server, project, modules):
    before = user.files()
    result = change(user, server)
    assert (result["exit_code"], len(boards(result["events"])[-1])) == (0, 2)
    for name in ("cart", "till", "tax"):
        assert (
            (project / f"shop/{name}.py").read_text().startswith(f'class {name.title()}:\n    """An object.')
        )
    user.run("revert", "-y")
    assert user.files() == before


def test_modules_get_no_workers_for_a_change_that_is_at_no_name(user, server, modules):
    before, server.writes_no_code = user.files(), True
    result = user.task(*[say("Nothing to do.")] * 2, flags=TEAM, text="Tidy up all of shop/")
    assert (boards(result["events"]), user.files()) == ([], before)


@pytest.mark.parametrize("line", ["class Till(:", "class Till(Cart):", "class Till(object):"])
def test_a_line_that_is_broken_invented_or_unchanged_is_left_and_named(user, server, project, modules, line):
    server.lanes["class Till("] = [say(f"New line: `{line}`")]
    result = change(user, server)
    assert (result["exit_code"], "shop/till.py:1" in result["error"]) == (3, True)
    assert (project / "shop/till.py").read_text().startswith("class Till(object):")


@pytest.mark.parametrize(("window", "is_suggested"), [(8192, True), (32768, False)])
def test_a_team_is_suggested_for_more_than_the_window_holds(user, server, reports, window, is_suggested):
    user.env["APODEX_CLI_RESTARTS"], server.window, server.lanes = "false", window, {}
    events = user.task(say("Seen."), text="Look through reports/")["events"]
    assert any("agent_team" in event.get("text", "") for event in events) == is_suggested
