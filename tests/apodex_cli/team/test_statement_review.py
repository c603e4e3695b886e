import json

import pytest

from apodex_cli.verify.claims.statements import files_in, key_statements
from apodex_cli.verify.claims.wording import figures, values
from tests.apodex_cli.documents.samples import pdf
from tests.apodex_cli.scripted import Choice, bash, call, create, decide, edit, read, say
from tests.apodex_cli.seat import Seat
from tests.apodex_cli.streams import lines_of
from tests.apodex_cli.team.crew import (
    COMPARING,
    NO_MORE,
    READING_THE_DRAFT,
    SETTLING,
    TRUSTING,
    WEIGHING,
    boards,
    card,
    lanes,
    plan,
)

REVIEW = ("--yes", "--review")


@pytest.fixture(autouse=True)
def material(project, server):
    """The reviewers accept anything, so whatever is caught, the runtime caught."""
    server.asides = dict(TRUSTING)
    (project / "sales.csv").write_text("region,units\nnorth,460\nsouth,300\n")
    (project / "terms.txt").write_bytes(
        b"\xef\xbb\xbfThe supplier delivers within 14 days of an order, and bears the cost of\r\n"
        b"any damage in transit.\r\nThe fee is 1,250.50 euros.\r\n"
    )


def claims(result, at=-1):
    return [event for event in result["events"] if event["type"] == "review"][at]["claims"]


def verdicts(result, at=-1):
    return [claim["verdict"] for claim in claims(result, at)]


def test_true_claims_pass_with_their_evidence(user, server):
    answer = (
        "North sold 460 units.\n- South: 300\n\nThe total is 760. The fee is about 1251 euros. "
        'terms.txt says that the supplier "bears the cost of any damage in transit". '
        "The largest row squared is 211600. I wrote note.txt."
    )
    squared = bash(
        "python3 -c \"print('largest squared', int(open('sales.csv').read().split()[1][6:]) ** 2)\""
    )
    server.will(squared, create("note.txt", "Seen."), say(answer))
    *events, result = lines_of(user.run("--json", "--endpoint", server.url, *REVIEW, "Report.").out)
    found = claims({"events": events})
    assert (result["exit_code"], result["answer"]) == (0, answer)
    assert [claim["verdict"] for claim in found] == ["holds"] * 7
    assert found[0]["evidence"][:1] == [
        {"source": "sales.csv", "place": "line 2", "text": "region,units\nnorth,460"}
    ]
    assert (found[2]["reason"], found[5]["evidence"][0]["place"]) == ("It is 460 + 300.", "output")
    assert all(len(each["messages"]) == 2 for each in server.requests if "tools" not in each)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("North sold 480 units.", "sales.csv, line 2, has 460 and not 480."),
        ('terms.txt says "the buyer bears all damage".', "The quotation is not in terms.txt."),
        ('sales.csv says "any damage in transit".', "The quotation is not in sales.csv."),
        ("Im Norden (north) waren es 640 Stück.", "sales.csv, line 2, has 460 and not 640."),
    ],
)
def test_a_fault_that_is_not_corrected_is_marked_and_fails_the_run(user, server, fault, reason):
    answer = say(f"{fault} South sold 300 units.")
    result = user.task(answer, answer, flags=REVIEW)
    assert (result["exit_code"], result["verified"]) == (3, False)
    assert result["answer"] == f"{fault} [Refuted: {reason}] South sold 300 units."


def test_a_corrected_answer_is_reviewed_again_and_delivered(user, server):
    result = user.task(say("North sold 480 units."), say("North sold 460 units."), flags=REVIEW)
    assert (verdicts(result, 0), verdicts(result), result["exit_code"]) == (["refuted"], ["holds"], 0)
    assert "has 460 and not 480" in str([each for each in server.requests if "tools" in each][-1])


@pytest.mark.parametrize(
    "made_up",
    [
        bash("echo the profit is 987"),
        create("mine.txt", "The profit is 987."),
        bash("echo the profit is 987 >mine.txt"),
    ],
)
def test_what_the_model_typed_is_no_evidence(user, made_up):
    result = user.task(
        made_up, read("mine.txt"), bash("cat mine.txt"), say("The profit is 987."), flags=REVIEW
    )
    assert result["answer"].startswith("The profit is 987. [Unconfirmed: 987 is not shown by")


def test_a_computation_must_give_its_figure_again(user, server):
    answer = say("")
    command = bash("python3 -c \"import random; print('profit', random.getrandbits(60))\"")

    def repeat_the_output():
        answer.text = answer.text or f"The profit is {server.results[0].split()[1]}."

    answer.before = repeat_the_output
    result = user.task(command, answer, answer, flags=REVIEW)
    assert "[Unconfirmed: Run again, the command does not give" in result["answer"]


def test_deliverables_are_held_to_the_sources_and_to_each_other(user, project):
    script = "import json; n = int(open('sales.csv').read().split()[1][6:])"
    script += "; json.dump({'best_units': n}, open('s.json', 'w'))"
    work = bash(f'python3 -c "{script}"'), create("r.md", "Best units: 300\n\nSouth sold 310 units.\n")
    result = user.task(
        *work, say("Done."), say("Done."), flags=(*REVIEW, "--require", "s.json", "--require", "r.md")
    )
    reasons = " ".join(claim["reason"] for claim in claims(result) if claim["verdict"] == "refuted")
    assert result["exit_code"] == 3 and "has 300 and not 310" in reasons and " for it." in reasons
    assert "Refuted, in r.md: South sold 310 units." in result["answer"]


def test_sibling_files_may_differ(user):
    files = create("north.json", '{"units": 460}'), create("south.json", '{"units": 300}')
    result = user.task(
        *files, say("Done."), flags=(*REVIEW, "--require", "north.json", "--require", "south.json")
    )
    assert (result["exit_code"], verdicts(result)) == (0, ["holds"] * 2)


@pytest.mark.parametrize(
    ("reviewer", "mark", "code"),
    [
        (decide(verdict="contradicted"), "[Refuted: terms.txt, line 1, says otherwise.]", 3),
        (decide(verdict="not stated"), "[Unconfirmed: terms.txt, line 1, does not say so.]", 0),
        (say("Looks fine to me!"), "[Unconfirmed: The reviewer gave no verdict.]", 0),
    ],
)
def test_a_reviewer_judges_what_the_runtime_cannot(user, server, reviewer, mark, code):
    server.asides[WEIGHING] = reviewer
    answer = say("The supplier never delivers an order.")
    result = user.task(answer, answer, flags=REVIEW)
    assert (result["answer"], result["exit_code"]) == (f"{answer.text} {mark}", code)


def test_a_reviewer_reads_the_draft_against_the_request(user, server):
    server.asides[READING_THE_DRAFT] = decide(missing="2")
    answer = say("North sold 460 units.")
    result = user.task(answer, answer, flags=REVIEW, text="Give the sales of north. Name the fee.")
    assert "Unconfirmed, in the request: Name the fee." in result["answer"]


@pytest.mark.parametrize(
    ("right", "expected", "code"),
    [
        ("unclear", ["disputed", "disputed"], 0),
        ("the first", ["disputed", "disputed"], 0),
        ("B", ["refuted", "holds"], 3),
        ("A", ["holds", "refuted"], 0),
    ],
)
def test_conflicting_reports_are_settled_or_flagged(user, server, project, right, expected, code):
    def settle():
        swapped = "455" in server.messages[-1]["content"].splitlines()[0]
        letter = {"A": "B", "B": "A"}.get(right, right) if swapped else right
        server.asides[SETTLING].text = json.dumps({"right": "A" if right == "the first" else letter})

    (project / "audit.txt").write_text("North sold 455 units, after returns.\n")
    server.asides |= {COMPARING: decide(relation="conflicting"), SETTLING: Choice(before=settle)}
    server.lanes = lanes(A=[say("North sold 460 units.")], B=[say("North sold 455 units.")])
    cards, answer = (card("A", ["sales.csv"]), card("B", ["audit.txt"])), say("North sold 460 units.")
    result = user.task(plan(*cards), NO_MORE, answer, answer, flags=("--yes", "--mode", "agent_team"))
    reports = [each["report"] for each in boards(result["events"])[-1]]
    assert ([report["claims"][0]["verdict"] for report in reports], result["exit_code"]) == (expected, code)
    assert ("Task 2, from audit.txt, says: North sold 455" in result["answer"]) == (right != "A")


def test_a_workers_fault_is_marked_before_anyone_builds_on_it(user, server):
    server.lanes = lanes(A=[say("North sold 480 units.")], B=[say("South sold 300 units.")], C=[say("Fine.")])
    cards = card("A", ["sales.csv"]), card("B", ["sales.csv"]), card("C", after=[1])
    user.task(plan(*cards), NO_MORE, say("Done."), flags=("--yes", "--mode", "agent_team"))
    told = [str(each) for each in server.requests if "tools" in each and "480" in str(each)]
    assert len(told) == 3 and all("not 480.] North sold 480 units." in text for text in told)
    assert not any(COMPARING in str(each) for each in server.requests)


def test_the_review_is_saved_and_shown(user, server):
    user.task(say("North sold 480 units."), say("North sold 460 units."), flags=REVIEW)
    seat = Seat(user, "-c")
    seat.sees("% of")
    seat.enter("/review", "The corrected answer")
    seat.sees("Refuted (answer, by the runtime): North sold 480", "sales.csv, line 2: region,units north,460")
    seat.leave()


@pytest.mark.parametrize(
    ("claimed", "source", "agrees"),
    [
        ("3400", "total: 3,400", True),
        ("400", "tea,3,400", True),
        ("$1,234.50", "1.234,50 €", True),
        ("12%", "share 0.1204", True),
        ("1.2 million", "1243000", True),
        ("1243000", "1.2 million", False),
        ("1.234,5", "1234.5", True),
        ("1,2 Millionen", "1243000", True),
        ("1 234", "1234", True),
        ("40kg", "40 kg", True),
        ("2.5", "2.56", False),
        ("46", "460", False),
        ("3", "see q3.csv", False),
    ],
)
def test_a_figure_is_found_however_it_is_written(claimed, source, agrees):
    assert [*{figure.is_among(values(source)) for figure in figures(claimed)}] == [agrees]


def test_key_statements_are_whole_sentences_that_assert_something():
    text = (
        'Here is the result:\n1. Dr. Who paid 3.5 euros. It says "Stop. Look and listen." at the gate.\n'
        "```python\nx = 12\n```\n```\nsum 7\n```\n| 2025 | n |\n"
        "|---|---|\n| a | 4 |\nGates open outwards. Does that help?"
    )
    hard = ["Dr. Who paid 3.5 euros.", 'It says "Stop. Look and listen." at the gate.', "sum 7", "| a | 4"]
    assert key_statements(text, every_sentence=False) == hard
    assert key_statements(text, every_sentence=True) == [*hard, "Gates open outwards."]


def test_a_library_is_no_file():
    assert files_in("A Node.js server, e.g. around json.loads, is in `app.js`.") == ["app.js"]


def test_a_reviewer_is_told_of_a_file_that_is_not_there(user, server):
    server.asides[WEIGHING], answer = decide(verdict="contradicted"), say("Gespeichert als table.csv.")
    assert user.task(answer, answer, flags=REVIEW)["exit_code"] == 3
    assert "There is no file table.csv." in str(server.requests)


def test_what_the_first_message_says_of_a_document_is_evidence(user, project):
    (project / "manual.pdf").write_bytes(pdf(*["Words."] * 36))
    result = user.task(say("The manual has 36 pages."), flags=REVIEW, text="How long is manual.pdf?")
    assert (verdicts(result), claims(result)[0]["evidence"][0]["text"]) == (["holds"], "PDF, 36 pages")


def test_a_figure_copied_wrongly_from_a_query_is_the_one_that_is_blamed(user):
    query = call("query_tables", sql="SELECT count(*) AS n, sum(units) * 1.1 + 0.5 AS gross FROM sales")
    answer = say("Die 2 Regionen ergeben 863,5.")
    result = user.task(query, answer, answer, flags=REVIEW)
    assert (result["exit_code"], "has 836.5 and not 863,5" in result["answer"]) == (3, True)


def test_json_cannot_bring_a_figure_that_was_not_reviewed(user, tmp_path):
    (tmp_path / "s.json").write_text('{"type": "object"}')
    flags = (*REVIEW, "--output-schema", tmp_path / "s.json")
    exits = [
        user.task(say("North sold 460 units."), decide(n=n), flags=flags)["exit_code"] for n in (460, 640)
    ]
    assert exits == [0, 3]


def test_what_may_be_true_is_never_refuted_by_the_runtime(user, server, project):
    (project / "rows.csv").write_text("town,units\nBrae,120\nBrae,80\n")
    (project / "notice.txt").write_text("4. The notice period is thirty days.\nIt may be given by post.\n")
    answer = say(
        "### 2. Findings\nNorth has 61% of units. The notice period is 30 days.\n| Brae | 200 |\n"
        'Run `git commit -m "fix the parser"`. You could title it "Quarterly sales summary".\n'
        'notice.txt says "it may be given by post". Removed 2 rows. South sold 300 units.'
    )
    work = (
        edit("notice.txt", "4.", "5."),
        bash("echo removed $(grep -c Brae rows.csv); cp rows.csv old.txt; sed -i /Brae/d old.txt"),
    )
    result = user.task(*work, bash("echo east,120 >>sales.csv"), answer, flags=REVIEW)
    assert (result["exit_code"], verdicts(result).count("holds"), verdicts(result).count("unconfirmed")) == (
        0,
        3,
        4,
    )
    assert "| Brae | 200 [Unconfirmed: 200 is not shown by any file or output.] |" in result["answer"]


def test_a_quotation_cannot_be_made_true_by_typing_it(user):
    work = (
        bash('cat >/outputs/r.md <<E\nThe terms say "the buyer bears all damage".\nE'),
        bash("cat /outputs/r.md"),
    )
    result = user.task(*work, say("Done."), say("Done."), flags=REVIEW)
    assert "The quotation is not in" in result["answer"]


def test_the_marked_draft_is_delivered_when_no_turn_is_left_to_correct_it(user):
    result = user.task(say("North sold 480 units."), flags=(*REVIEW, "--max-turns", "1"))
    assert (result["exit_code"], "480 units. [Refuted" in result["answer"]) == (3, True)


def test_a_declined_command_is_never_run(user, server):
    server.will(bash("echo keep 31 days | tee /tmp/ran"), say("We keep it for 30 days. Keep 30 days."))
    seat = Seat(user, "--review", "Tidy up.")
    seat.answer("Run this command", "no, keep 30 days", "Claims: ")
    seat.leave()
    assert not list(user.root.glob("state/**/tmp/ran"))


def test_an_exit_code_is_no_evidence_for_a_figure(user):
    work = bash("true total"), create("t.json", '{"total": 0}')
    result = user.task(*work, say("Done."), flags=(*REVIEW, "--require", "t.json"))
    assert verdicts(result) == ["unconfirmed"]
