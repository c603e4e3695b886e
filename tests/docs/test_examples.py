"""Each test follows one section of the manual, and must use every example in it."""

import hashlib
import io
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib

import docx
import pytest
from PIL import Image

from apodex_cli.app.settings import Settings
from tests.apodex_cli.documents.samples import pdf, save_workbook
from tests.apodex_cli.scripted import bash, call, create, decide, edit, read, say
from tests.apodex_cli.seat import CTRL_D
from tests.apodex_cli.streams import lines_of
from tests.apodex_cli.team.crew import NO_MORE, TRUSTING, card, lanes, plan
from tests.apodex_cli.team.test_process_review import NOTE, appraisal
from tests.docs.exemptions import GENERATED, TO_RUN
from tests.docs.pages import ROOT

pytestmark = pytest.mark.slow

FIX = edit("calc.py", "a - b", "a + b")
CHANGE = "Make this change"
FOLLOWED = set()


def follows(section):
    FOLLOWED.add(section)
    return pytest.mark.parametrize("example", [section], indirect=True)


def fixed(project):
    return "a + b" in (project / "calc.py").read_text()


def git(project, *arguments, **options):
    return subprocess.check_output(["git", *arguments], cwd=project, text=True, **options)


def verdicts(run):
    results = [json.loads(path.read_text()) for path in run.glob("trials/*/*/result.json")]
    return {result["task"]: result["passed"] for result in results}


def test_every_section_with_an_example_has_a_test():
    assert {piece.section for piece in TO_RUN} == FOLLOWED


@follows("README.md#apodex")
def test_first_steps(example, project):
    (project / "test_calc.py").write_text(
        "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n\ntest_add()\n"
    )
    seat = example.sit()
    seat.sees("% of")
    seat.leave()

    seat = example.sit(FIX, say("It subtracted."))
    seat.answer(CHANGE, "y", "The checks pass.")
    seat.leave()
    assert fixed(project)

    git(project, "checkout", "calc.py")
    assert example.run(FIX, say("Built.")).stdout == "Built.\n"
    assert fixed(project)

    seat = example.sit()
    seat.sees("Go ahead?")
    seat.enter("y", "Reverted.")
    assert (seat.ends(), fixed(project)) == (0, False)

    seat = example.sit()
    seat.sees("It subtracted.")
    seat.leave()


@follows("docs/air-gap.md#install-on-an-offline-machine")
def test_verifying_a_kit_and_starting(example, user, project, small_gguf):
    """The project stands in for the kit's folder. tests/bundle builds and installs a real one."""
    sums = subprocess.check_output(["sha256sum", "calc.py"], cwd=project)
    (project / "SHA256SUMS").write_bytes(sums)
    assert example.run().stdout.startswith(hashlib.sha256(sums).hexdigest())
    assert example.run().stdout == "calc.py: OK\n"

    del user.env["APODEX_CLI_ENDPOINT"]
    user.run("models", "import", small_gguf, "--name", "carried")
    assert re.search(r"ok +models .*carried", example.run().stdout)
    seat = example.sit()
    seat.sees("carried", "% of")
    seat.leave()


@follows("docs/usage.md#make-a-change")
def test_a_change_from_request_to_commit(example, project):
    git(project, "config", "user.name", "test")
    git(project, "config", "user.email", "test@example.com")
    seat = example.sit(FIX, say("It subtracted."))
    seat.sees("% of")
    seat.enter(example.block("text").strip(), CHANGE)
    seat.answer(CHANGE, "y", "The checks pass.")
    seat.enter(example.block("text").strip(), "a + b")
    seat.enter(example.block("text").strip(), "Committed")
    seat.child.send(CTRL_D)
    assert seat.ends() == 0
    assert git(project, "show", "--name-only", "--format=%s").split("\n") == ["Fix add", "", "calc.py", ""]

    seat = example.sit()
    seat.sees("It subtracted.")
    seat.leave()


@follows("docs/usage.md#use-files-outside-the-project")
def test_inputs_and_outputs(example, tmp_path):
    (tmp_path / "notes.txt").write_text("plums\nand more\n")
    done = example.run(bash("head -1 /inputs/notes.txt > /outputs/summary.txt"), say("Written."))
    assert (tmp_path / "out/summary.txt").read_text() == "plums\n"
    assert f"Deliverable: {tmp_path}/out/summary.txt" in done.stderr


@follows("docs/tables.md#tables")
def test_a_table(example, project, server):
    (project / "sales.csv").write_text("region;units\nNorth;400\nNorth;60\nSouth;300\n")
    query = call("query_tables", sql="SELECT sum(units) AS units FROM sales WHERE region = 'North'")
    assert example.run(query, say("460.")).stdout == "460.\n"
    assert server.results == ["units: 460"]


@follows("docs/usage.md#return-to-an-earlier-session")
def test_sessions(example, user):
    session = user.task(say("The word is plum."))["session_id"]
    assert example.run().stdout.startswith(session)
    seat = example.sit()
    seat.sees("The word is plum.")
    seat.leave()


@follows("docs/settings.md#project-settings")
def test_a_projects_settings(example, user, project):
    (project / ".apodex").mkdir()
    (project / ".apodex/config.toml").write_text(example.block("toml"))
    result = user.task(FIX, say("Fixed."))
    assert (result["verified"], [check["command"] for check in result["checks"]]) == (True, ["make test"])


@follows("docs/checks.md#checks")
def test_checks_and_their_summary(example):
    done = example.run(
        create("report.md", "It subtracted.\n"),
        bash("echo 'assert add(1, 1) == 2' >> test_calc.py"),
        FIX,
        say("Fixed."),
    )
    assert example.block("text") in done.stderr


@follows("docs/undo.md#reverting")
def test_reverting(example, user, project):
    user.task(FIX, say("Fixed."))
    assert re.search(r"1 .*calc\.py", example.run().stdout)
    patch = example.run().stdout
    example.run()
    assert not fixed(project)
    git(project, "apply", "--check", input=patch)
    example.run()
    assert fixed(project)


@follows("docs/undo.md#committing")
def test_committing(example, user, project):
    git(project, "config", "user.name", "test")
    git(project, "config", "user.email", "test@example.com")
    user.task(FIX, say("Fixed."))
    example.run()
    assert git(project, "show", "--name-only", "--format=%s").split("\n") == ["Fix add", "", "calc.py", ""]


@follows("docs/scripting.md#run-a-task-from-a-script")
def test_a_scripted_fix_becomes_a_patch(example, project):
    example.run(say("It subtracts."))
    assert (project.parent / "answer.txt").read_text() == "It subtracts.\n"
    example.run(FIX, say("Fixed."))
    result = json.loads(example.run().stdout)
    assert result["verified"] and result["session_id"]
    example.run()
    git(project, "apply", "--reverse", "../fix.patch")
    assert not fixed(project)


@follows("docs/scripting.md#pass-data-in-and-get-files-out")
def test_one_shot_runs(example, user, server, project):
    (project / "calc.py").write_text("def add(a, b):\n    return a * b\n")
    assert example.run(say("It multiplies.")).stdout == "It multiplies.\n"
    assert "+    return a * b" in server.messages[-1]["content"]

    example.run(bash("tail -1 /inputs/sales.csv > /outputs/report.md"), say("Written."))
    assert (project / "out/report.md").read_text() == "south,300\n"

    before = user.files()
    assert example.run(bash("touch lexer.py"), say("1. Move the lexer.")).stdout == "1. Move the lexer.\n"
    assert user.files() == before


@follows("docs/scripting.md#resume-a-task-that-stopped")
def test_the_command_that_carries_on(example, user, server, project):
    done = example.run(FIX, exits=5)
    session = user.run("sessions").out.split()[0]
    shown = example.block("text").replace("ID", session)
    assert shown in done.stderr and not fixed(project)
    server.will(FIX, say("Fixed."))
    assert user.run(*shlex.split(shown.partition("apodex")[2])).returncode == 0
    assert fixed(project)


@follows("docs/scripting.md#get-the-answer-as-json")
def test_an_answer_in_a_schema(example, project):
    (project / "todo.schema.json").write_text(example.block("json"))
    done = example.run(say("There is one."), decide(todos="mend add"), decide(todos=["mend add"]))
    assert json.loads(done.stdout) == {"todos": ["mend add"]}


@follows("docs/web.md#the-web")
def test_the_web_is_offered(example, server):
    example.run(say("2000."))
    assert "web_fetch" in {tool["function"]["name"] for tool in server.requests[-1]["tools"]}


@follows("docs/scripting.md#run-many-tasks")
def test_a_batch(example, project):
    (project / "tasks.jsonl").write_text(example.block("jsonl"))
    (project / "api").mkdir()
    for name in ("calc.py", "test_calc.py", "Makefile"):
        (project / name).rename(project / "api" / name)
    (project / "sales.csv").rename(project / "q3.csv")
    example.run(FIX, say("Fixed."), bash("tail -1 /inputs/q3.csv > /outputs/report.md"), say("Written."))
    results = lines_of((project / "results.jsonl").read_text())
    assert [(each["id"], each["verified"]) for each in results] == [("api", True), (None, True)]
    assert fixed(project / "api") and (project / "out/q3/report.md").read_text() == "south,300\n"


@follows("docs/documents.md#documents")
def test_documents(example, server, project):
    (project / "contract.pdf").write_bytes(pdf("The parties", "The tenant can give notice in May."))
    assert example.run(say("In May.")).stdout == "In May.\n"
    assert "The tenant can give notice in May." in server.messages[-1]["content"]

    save_workbook(project / "sales.xlsx", Sales=[("region", "units"), ("north", 460)])
    # The environment of these tests is on PATH, and stands in for the analysis environment.
    script = """import docx, openpyxl
from PIL import Image
region, units = list(openpyxl.load_workbook("/inputs/sales.xlsx").active.values)[1]
Image.new("RGB", (units, 20), "blue").save("/tmp/chart.png")
report = docx.Document()
report.add_paragraph(f"{region}: {units}")
report.add_picture("/tmp/chart.png")
report.save("/outputs/report.docx")"""
    done = example.run(bash(f"python -c {shlex.quote(script)}"), say("Written."))
    report = docx.Document(re.search(r"Deliverable: (.*)", done.stderr)[1])
    (chart,) = report.part.package.image_parts
    assert (report.paragraphs[0].text, Image.open(io.BytesIO(chart.blob)).width) == ("north: 460", 460)


@follows("docs/teams.md#teams")
def test_a_team(example, server, project):
    (project / "reports").mkdir()
    (project / "reports/a.txt").write_text("The mill is open.\n")
    (project / "reports/b.txt").write_text("The dock is shut.\n")
    server.asides = dict(TRUSTING)
    server.lanes = lanes(
        A=[read("reports/a.txt"), say("The mill is open.")],
        B=[read("reports/b.txt"), say("The dock is shut.")],
    )
    cards = card("A", ["reports/a.txt"]), card("B", ["reports/b.txt"])
    done = example.run(plan(*cards), NO_MORE, say("The mill is open. The dock is shut."))
    assert done.stdout == "The mill is open. The dock is shut.\n"
    assert not any(server.lanes.values())


@follows("docs/teams.md#statement-review")
def test_a_refuted_claim(example, server):
    server.asides = dict(TRUSTING)
    wrong = say("North sold 480 units.")
    assert example.run(read("sales.csv"), wrong, wrong, exits=3).stdout == example.block("text")


@follows("docs/teams.md#process-review")
def test_a_process_review(example, user, server, project):
    user.task(edit("calc.py", "a - b", "a * b"), say("Fixed."), text="Fix calc.py")
    printed = example.run(appraisal(server)).stdout
    assert (printed.count("2/5"), NOTE in printed) == (6, True)
    example.run(appraisal(server), edit("calc.py", "a * b", "a + b"), say("Fixed."))
    assert fixed(project) and NOTE in server.messages[1]["content"]


@follows("docs/safety.md#hiding-files")
def test_hidden_files(example, user, server, project):
    (project / ".apodexignore").write_text(example.block("gitignore"))
    (project / "secrets").mkdir()
    for name in (".env", "secrets/key"):
        (project / name).write_text("hunter2\n")
    user.task(bash("cat .env secrets/key sales.csv"), read(".env"), say("I cannot."))
    assert "north,460" in server.results[0] and "hunter2" not in str(server.requests)


@follows("docs/safety.md#dependencies-with-an-image")
def test_installing_dependencies_gets_the_hosts_network(example, server, project):
    command = "python3 -m venv --without-pip .venv && readlink /proc/self/ns/net"
    seat = example.sit(bash(command), say("Installed."))
    seat.answer("Run this command", "y", "Installed.")
    seat.leave()
    assert os.readlink("/proc/self/ns/net") in server.results[0]
    assert (project / ".venv/pyvenv.cfg").exists()


@follows("docs/models.md#models")
def test_listing_and_the_doctor(example, user, small_gguf):
    del user.env["APODEX_CLI_ENDPOINT"]
    user.run("models", "import", small_gguf, "--name", "pulled")
    assert re.search(r"pulled .* fits", example.run().stdout)
    assert re.search(r"ok +models .*pulled", example.run().stdout)


@follows("docs/models.md#the-store")
def test_a_real_model_is_imported_run_and_removed(example, user, project, small_checkpoint):
    del user.env["APODEX_CLI_ENDPOINT"]
    user.env |= {"APODEX_CLI_SEED": "1", "APODEX_CLI_THREADS": "1"}
    (project / small_checkpoint.name).symlink_to(small_checkpoint)
    example.run()
    (stored,) = user.root.glob("data/apodex-cli/models/small/*.gguf")
    assert example.run().stdout.strip()
    example.run()
    assert not stored.exists()


@follows("docs/evaluation.md#evaluation")
def test_two_runs_are_compared(example, project):
    example.run(edit("shop/units.py", "grams // 1000 + 1", "(grams + 999) // 1000"), say("Fixed."))
    example.run(say("I give up."), say("I give up."))
    assert [verdicts(project / "runs" / name) for name in "ab"] == [
        {"find-the-bug": passed} for passed in (True, False)
    ]
    assert re.search(r"attempts: .* 1 in B\n(.*\n)*find-the-bug .* worse", example.run().stdout)


@follows("docs/evaluation.md#question-files")
def test_questions(example, project):
    questions = example.block("jsonl")
    (project / "questions.jsonl").write_text(questions)
    example.run(read("/inputs/sales.csv"), say("Answer: 460"))
    assert verdicts(project / "runs/mine") == {"north": True}

    data = project / "datasets/HLE-text"
    data.mkdir(parents=True)
    (data / "standardized_data.jsonl").write_text(questions)
    (project / "sales.csv").rename(data / "sales.csv")
    example.run(say("Answer: four hundred and sixty"), decide(reason="It is the same number.", holds=True))
    assert verdicts(project / "runs/hle") == {"north": True}


@follows("docs/results.md#against-other-agents")
def test_the_repair_tasks_are_written(example, user, project):
    (project / "benchmarks").symlink_to(ROOT / "benchmarks")
    row = {
        "task_id": "Python/7",
        "prompt": "def double(n):\n",
        "buggy_solution": "    return n\n",
        "canonical_solution": "    return 2 * n\n",
        "test": "assert double(2) == 4",
    }
    (project / "humanevalfix.jsonl").write_text(json.dumps(row))
    example.run()
    assert "1 of 1 tasks are sound" in user.run("eval", "validate", "tasks").out


@follows("CONTRIBUTING.md#generated-files")
def test_the_command_reference_is_fresh_at_any_width(example, user, project):
    (project / ".venv").symlink_to(sys.prefix)
    (project / "scripts").symlink_to(ROOT / "scripts")
    (project / "docs").mkdir()
    user.env["COLUMNS"] = "43"
    example.run()
    fresh, page = ((root / GENERATED).read_text() for root in (project, ROOT))
    assert fresh == page, f"Run: .venv/bin/python scripts/reference.py > {GENERATED}"


@follows("docs/python.md#python")
def test_python(example, user, project):
    user.server.will(call("ticket", number=7), FIX, say("It adds now."))
    script = [sys.executable, "-c", example.block("python")]
    assert subprocess.check_output(script, cwd=project, env=user.env, text=True) == "It adds now."
    assert (fixed(project), user.server.results[0]) == (True, "add() subtracts.")


@follows("docs/editors.md#set-up")
def test_each_editor_is_given_the_command(example, user):
    for _ in ("Zed", "JetBrains"):
        started = json.loads(example.block("json"))["agent_servers"]["apodex"]
        assert started["command"].endswith("apodex")
        assert "Agent Client Protocol" in user.run(*started["args"], "--help").out
    assert 'args = { "acp" }' in example.block("lua")


@follows("docs/mcp.md#mcp-servers")
def test_mcp_servers_are_valid_settings(example):
    """They are not started: one names a host."""
    servers = Settings.model_validate(tomllib.loads(example.left.pop().text)).mcp_servers
    assert (servers["time"].command, servers["tickets"].command) == ("mcp-server-time", None)
