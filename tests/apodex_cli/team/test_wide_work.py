"""A small model's team, on more than one window holds."""

import asyncio
import json
import re
from unittest.mock import AsyncMock, Mock

import pytest

from apodex_cli.documents.document import Document
from apodex_cli.session.records import Sought
from apodex_cli.strategies.team import gathering
from apodex_cli.strategies.team.gathering import sections, value_pattern
from apodex_cli.strategies.team.material import named_in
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


def test_a_word_that_is_no_label_stays_with_its_figure(user, server, project, reports):
    server.lanes["reports/quarry.txt:"] = [say("site: quarry\nrelease: before 3.9")]
    assert gather(user)["verified"]
    assert "quarry,before 3.9" in (project / "sites.csv").read_text()


@pytest.mark.parametrize(("said", "is_taken"), [("-250元", True), ("2024年3月", True), ("250元", False)])
def test_a_figure_is_found_among_words_without_spaces(user, server, project, reports, said, is_taken):
    (project / "reports/quarry.txt").write_text("截至2024年3月底的余额为-250元。")
    server.lanes["reports/quarry.txt:"] = [say(f"site: quarry\nrelease: {said}")] * 2
    assert gather(user)["verified"] == is_taken == (said in (project / "sites.csv").read_text())
    assert bool(re.fullmatch(value_pattern({"2024", "3", "-250"}, "元"), said)) == is_taken


def test_a_row_that_lacks_a_column_costs_one_attempt(user, server, project, reports):
    server.lanes["reports/quarry.txt:"].insert(0, say("site: pit\nrelease: 3.9\n\nsite: quarry"))
    assert gather(user)["verified"]
    assert "quarry,3.9" in (project / "sites.csv").read_text()


def test_a_list_goes_on_after_a_row_that_is_repeated(user, server, project):
    (project / "log.txt").write_text(f"mill: up\nmill: up\nforge: down\nkiln: up\n{FILLER * 2}")
    said = "\n\n".join(f"site: {each}" for each in ("Mill", "Mill", "Forge", "Forge", "Kiln"))
    server.lanes = {"```\nmill: up": [say(said)], "```\nThe weather": [say("None.")] * 9}
    columns = say("Each file has a list, and a row is one entry.\n- site: Which site is it?")
    flags = (*TEAM, "--require", "sites.csv")
    user.task(columns, query("SELECT site FROM findings"), flags=flags, text="List log.txt in sites.csv")
    assert (project / "sites.csv").read_text().split() == ["site", "Mill", "Mill", "Forge", "Kiln"]


def test_a_file_that_fails_costs_no_other_its_row_and_each_is_named(user, server, project, reports):
    for number in range(24):
        (project / f"reports/b{number:02}.txt").write_text("It runs release 5.")
        reply = say(f"site: hut\nrelease: {6 if number in (0, 9) else 5}")
        server.lanes[f"reports/b{number:02}.txt:"] = [reply] * 2
    result = gather(user)
    assert (result["exit_code"], re.findall(r"b\d+\.txt", result["error"])) == (3, ["b00.txt", "b09.txt"])
    assert len((project / "sites.csv").read_text().split()) == 1 + 25


def test_a_document_that_gives_no_row_is_named(user, server, project, reports):
    server.lanes["reports/quarry.txt:"] = [say("site: not stated\nrelease: not stated")]
    result = gather(user)
    assert (result["exit_code"], "Nothing was found in reports/quarry.txt" in result["error"]) == (3, True)
    assert len((project / "sites.csv").read_text().split()) == 3


def test_too_many_files_are_not_split_in_part(user, server, project):
    (project / "reports").mkdir()
    for number in range(201):
        (project / f"reports/{number}.txt").write_text("It runs release 5.")
    events = user.task(*[say("Seen.")] * 3, flags=TEAM, text="Look through reports/")["events"]
    notices = " ".join(event.get("text", "") for event in events)
    assert "names 201 files" in notices and "works alone" in notices and "is planning" not in notices


def test_a_page_that_ocr_could_not_read_is_named():
    (scan := Document()).add("page 1", [], page=1, unread=True)
    job = Mock(sample=AsyncMock(return_value=[Mock(text="None.", stop="end")]))
    job.agent.dialogue.window = 8192
    job.agent.workspace.library.open = AsyncMock(return_value=scan.with_ocr({1: None}))
    sought = Sought(thing="site", columns={"site": "Which site is it?"})
    found = asyncio.run(gathering.gather(job, ["/workspace/scan.pdf"], sought))
    assert found == ([], ["OCR failed on a page of scan.pdf."])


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


@pytest.mark.parametrize("path", ["src/shop/", "./src/shop/*.py"])
def test_a_path_does_not_stand_for_all_of_its_first_folder(user, server, project, modules, path):
    (project / "src").mkdir()
    (project / "shop").rename(project / "src/shop")
    (project / "src/other.py").write_text("class Cart(object):\n    pass\n")
    result = user.task(*server.choices, flags=TEAM, text=f"In {path}, inherit from `object` no more")
    assert (result["exit_code"], len(boards(result["events"])[-1])) == (0, 2)
    assert "(object)" in (project / "src/other.py").read_text()


def test_a_rewritten_file_keeps_its_encoding_and_line_endings(user, server, project, modules):
    text = (project / "shop/till.py").read_text().replace("An object", "A café")
    before = text.rstrip().replace("\n", "\r\n").encode("cp1252")
    (project / "shop/till.py").write_bytes(before)
    assert change(user, server)["exit_code"] == 0
    assert (project / "shop/till.py").read_bytes() == before.replace(b"(object)", b"")


def test_a_line_does_not_lose_its_backticks(user, server, project, modules):
    (project / "shop/tag.js").write_text(before := "show(object, `${price}`);\n")
    server.lanes["show(object"] = [say("New line: `show('${price}');`")]
    result = change(user, server)
    assert (result["exit_code"], "shop/tag.js:1" in result["error"]) == (3, True)
    assert (project / "shop/tag.js").read_text() == before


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


def test_a_failing_test_or_a_request_names_only_the_files_on_its_paths():
    files = ["src/shop/cart.py", "src/shop/till.py", "src/other.py", "docs/a.md", "/inputs/b.md"]
    assert named_in('Mend it\nFile "/workspace/src/shop/cart.py", line 3', files) == [files[0], files[-1]]
    assert named_in("Sum up docs and other.py.", files) == files[2:]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Sum up Site reports/", [0, 1]),
        ('Sum up "Site reports/Q1 (final).docx".', [0]),
        ("Sum up ./Site reports/*.md and Q&A.md", [1, 3]),
        ("Sum up reports/", [2]),
    ],
)
def test_a_name_may_have_spaces_and_signs(text, named):
    files = ["Site reports/Q1 (final).docx", "Site reports/a.md", "reports/b.md", "Q&A.md"]
    assert named_in(text, files) == [files[at] for at in named]
