import json
import subprocess
import threading

import pytest

from apodex_cli.agent.request import CARRY_ON
from inference.endpoint_request import estimate
from tests.apodex_cli.scripted import Choice, bash, create, decide, edit, read, say
from tests.apodex_cli.seat import Seat
from tests.apodex_cli.streams import lines_of
from tests.apodex_cli.team.crew import NO_MORE, TEAM, boards, card, lanes, plan, sent_to, states

TWO = plan(card("A", write=["a.txt"]), card("B", write=["b.txt"]))
SAME, ANOTHER = (decide(reason="So it reads.", answer=answer) for answer in ("yes", "no"))
"""The answers to whether a message only asks to go on with the task that was stopped."""


def writes(name, before=None):
    return [create(name, f"from {name}", before), say(f"Wrote {name}.")]


def test_workers_run_at_once_and_their_work_is_checked_named_and_reverted(user, server, project):
    before, both = user.files(), threading.Barrier(2, timeout=30)
    server.lanes = lanes(
        A=writes("a.txt", both.wait),
        B=writes("b.txt", both.wait),
        C=[bash("cat a.txt b.txt >c.txt"), say("Joined.")],
    )
    cards = card("A", write=["a.txt"]), card("B", write=["b.txt"]), card("C", ["a.txt"], ["c.txt"], [2])
    server.will(plan(*cards), NO_MORE, say("All done."))
    done = user.run("--json", "--endpoint", server.url, *TEAM, "--require", "c.txt", "Do three things.")
    *events, result = lines_of(done.out)
    assert (result["status"], result["verified"], result["answer"]) == ("done", True, "All done.")
    assert (project / "c.txt").read_text() == "from a.txtfrom b.txt"
    history = [[each["state"] for each in board] for board in boards(events)]
    assert ["active", "active", "pending"] in history and history[-1] == ["completed"] * 3
    assert all(board[:2] == ["completed"] * 2 for board in history if board[2] != "pending")
    assert "Wrote a.txt." in str(sent_to(server, "C")[0])
    assert result["usage"]["completion_tokens"] == 10 * len(server.requests)

    assert "a.txt  (1 changed) by worker-1" in user.run("checkpoints").out
    (store,) = user.root.glob("state/**/checkpoints/git")
    subjects = subprocess.run(["git", "--git-dir", store, "log", "--all", "--format=%s"], capture_output=True)
    assert b"worker-2: edit: /workspace/b.txt" in subjects.stdout
    assert "Do three things." in user.run("sessions").out
    user.run("revert", "-y")
    assert user.files() == before


def test_workers_and_the_coordinator_share_their_opening(user, server):
    server.lanes = lanes(A=writes("a.txt"), B=writes("b.txt"))
    user.task(TWO, NO_MORE, say("Done."), flags=TEAM)
    lead, *workers = (sent_to(server, goal)[0] for goal in (None, "A", "B"))
    for worker in workers:
        assert (worker["tools"], worker["messages"][0]) == (lead["tools"], lead["messages"][0])
        assert worker["messages"][1]["content"].startswith(lead["messages"][1]["content"])


@pytest.mark.parametrize(
    "answer",
    [
        [plan()],
        [plan(card("A", write=["a.txt"]), card("B", read=["a.txt"]))],
        [plan(card("A", write=["src/"]), card("B", write=["src/b.py"]))],
        [say("No JSON."), say("Nor now.")],
    ],
)
def test_one_line_of_attack_is_not_split(user, server, answer):
    result = user.task(
        *answer, edit("calc.py", "a - b", "a + b"), say("Fixed."), flags=TEAM, text="Fix calc.py"
    )
    assert (result["answer"], boards(result["events"])) == ("Fixed.", [])
    assert "team" not in str(server.messages) and "a - b" in server.messages[1]["content"]


def test_a_worker_can_write_only_its_own_paths(user, server, project):
    trespass = bash("echo mine >a.txt; echo x >b.txt; echo x >>calc.py; touch /outputs/x")
    server.lanes = lanes(A=[trespass, create("new.txt", "x"), say("Hm.")], B=[say("Looked.")])
    result = user.task(plan(card("A", write=["a.txt"]), card("B")), NO_MORE, say("Done."), flags=TEAM)
    status = subprocess.run(["git", "status", "--short"], cwd=project, capture_output=True, text=True).stdout
    assert (status, result["outputs_dir"]) == ("?? a.txt\n", None)
    assert str(sent_to(server, "A")[-1]).count("write only in /workspace/a.txt") == 2


def test_a_failure_blocks_only_what_depends_on_it_whatever_the_worker_says(user, server):
    user.env["APODEX_CLI_WORKER_TURNS"] = "3"
    server.lanes = lanes(A=[say("I have completed it."), bash("ls"), bash("pwd")], B=writes("b.txt"), E=[])
    cards = [
        card("A", write=["a.txt"]),
        card("B", write=["b.txt"]),
        card("C", after=[1]),
        card("D", after=[3]),
    ]
    cards += [card("E"), card("F", write=["/etc/passwd"])]
    result = user.task(plan(*cards), NO_MORE, say("All done."), flags=TEAM)
    assert states(result["events"]) == ["blocked", "completed", *["blocked"] * 4]
    reasons = [each["reason"] for each in boards(result["events"])[-1]]
    assert "worker_turns" in reasons[0] and reasons[2:4] == ["It needs task 1."] * 2
    assert "script has ended" in reasons[4] and "not a path in /workspace" in reasons[5]
    assert (result["exit_code"], result["answer"]) == (3, "")


def test_the_coordinator_plans_again_after_a_failure(user, server, project):
    server.lanes = lanes(A=[], B=writes("b.txt"), Again=writes("a.txt"))
    second = decide(cancel=[1, 2], tasks=[card("Again", write=["a.txt"])])
    server.lanes = dict(reversed(server.lanes.items()))
    result = user.task(TWO, second, NO_MORE, say("Done."), flags=TEAM)
    assert (result["status"], states(result["events"])) == ("done", ["cancelled", "completed", "completed"])
    assert "Task 1 is blocked" in str(sent_to(server, None)[1])


def test_a_small_models_worker_takes_back_its_own_attempt_and_nobody_elses(user, server, project):
    user.env["APODEX_CLI_RESTARTS"] = "true"
    server.writes_no_code = True
    (project / "notes.txt").write_text("plums")
    wrong = edit("calc.py", "a - b", "a * b", before=lambda: user.wait_for(project / "b.txt"))
    server.lanes = {
        "asks for calc.py": [wrong, say("Done."), say("Done."), edit("calc.py", "a - b", "a + b")],
        "asks for notes.txt": [create("b.txt", "kept")],
    }
    pairs = [{"read": "calc.py", "write": "calc.py"}, {"read": "notes.txt", "write": "b.txt"}]
    flags = (*TEAM, "--check", "python3 test_calc.py", "--require", "b.txt")
    result = user.task(decide(tasks=pairs), say("Done."), flags=flags, text="Fix calc.py and copy notes.txt")
    rewinds = [event["agent"] for event in result["events"] if event["type"] == "rewind"]
    assert (result["verified"], rewinds, (project / "b.txt").read_text()) == (True, ["worker-1"], "kept")
    assert (result["answer"], len(server.choices)) == ("The workers have written calc.py, b.txt.", 1)


def test_a_small_model_is_not_asked_to_split_one_file(user, server):
    user.env["APODEX_CLI_RESTARTS"] = "true"
    result = user.task(say("It subtracts."), flags=TEAM, text="What does calc.py do, and test_calc.py?")
    assert (result["answer"], len(server.requests)) == ("It subtracts.", 1)


def test_a_file_that_all_of_a_small_models_workers_would_write_is_the_coordinators(user, server, project):
    user.env["APODEX_CLI_RESTARTS"] = "true"
    for name in "ab":
        (project / f"{name}.txt").write_text(name)
        server.lanes[f"asks for {name}.txt"] = [say(f"It is about {name}.")]
    pairs = [{"read": f"{name}.txt", "write": "both.md"} for name in "ab"]
    script = decide(tasks=pairs), create("both.md", "a and b"), say("Done.")
    result = user.task(*script, flags=(*TEAM, "--require", "both.md"), text="Describe a.txt and b.txt")
    assert (result["verified"], [each["writes"] for each in boards(result["events"])[-1]]) == (True, [[], []])


def test_the_coordinators_context_does_not_grow_with_what_workers_read(user, server, project):
    (project / "long.txt").write_text("a secret observation\n" * 400)

    def context(branches):
        goals = [f"G{number} {'at length ' * 100}" for number in range(branches)]
        server.lanes = {
            f"only this: {goal[:3]}": [read("long.txt"), say(" ".join(map(str, range(3000))))]
            for goal in goals
        }
        server.requests.clear()
        result = user.task(
            plan(*(card(goal, ["long.txt"]) for goal in goals)),
            NO_MORE,
            say("Done."),
            flags=TEAM,
            text="See long.txt",
        )
        assert states(result["events"]) == ["completed"] * branches
        assert "secret" not in str(sent_to(server, None))
        return max(estimate(json.dumps(request["messages"])) for request in sent_to(server, None))

    assert 0 < context(6) - context(2) <= 4 * (server.window // 32 + 50)


def test_a_report_grows_with_the_window_and_what_is_cut_can_be_read(user, server):
    rows = "\n".join(f"row {number}: {'value ' * 9}" for number in range(51))
    for window, whole in ((32768, True), (8192, False)):
        server.window, server.lanes = window, lanes(A=[say(rows)], B=[say("Seen.")])
        user.task(plan(card("A"), card("B")), NO_MORE, bash("cat /tmp/output-*"), say("Done."), flags=TEAM)
        told = server.messages[2]["content"]
        assert ("row 50" in told, "whole report is in /tmp/output-" in told) == (whole, not whole)
        assert ("row 50" in server.results[-1]) != whole


@pytest.mark.parametrize("limit", [("--max-turns", "3"), ("--budget-tokens", "900")])
def test_one_budget_covers_the_team(user, server, limit):
    server.lanes = lanes(**{goal: [bash(f"echo {number}") for number in range(9)] for goal in "AB"})
    result = user.task(TWO, flags=(*TEAM, *limit))
    assert (result["exit_code"], limit[0] in result["error"]) == (4, True)
    assert states(result["events"]) == ["pending", "pending"] and len(server.requests) <= 5


def test_no_more_than_the_allowed_workers_run_and_none_beside_one_that_shares_a_path(user, server):
    server.lanes = lanes(**{goal: [say("Seen.")] for goal in "ABCD"})
    cards = card("A", write=["."]), card("B", write=["calc.py"]), card("C"), card("D")
    result = user.task(plan(*cards), NO_MORE, say("Done."), flags=(*TEAM, "--workers", "2"))
    active = [
        {each["goal"] for each in board if each["state"] == "active"} for board in boards(result["events"])
    ]
    assert max(map(len, active)) == 2 and {"A", "B"} not in active and set().union(*active) == set("ABCD")


def test_a_change_that_nobody_can_approve_ends_the_team(user, server):
    before = user.files()
    server.lanes = lanes(A=writes("a.txt"), B=[say("", hang=True)])
    assert user.task(TWO, flags=TEAM[1:])["exit_code"] == 5
    assert user.files() == before


@pytest.fixture
def killed(user, server, project):
    """With A's report in, and B at work."""
    server.lanes = lanes(A=writes("a.txt"), B=[say("", hang=True)])
    server.will(TWO)
    process = user.start("--json", "--endpoint", server.url, *TEAM, "Do two things.")
    while '"completed"' not in (line := process.stdout.readline().decode()):
        assert line
    assert server.hanging.wait(30)
    process.kill()
    process.communicate()
    server.requests.clear()


def test_resuming_after_a_kill_keeps_finished_reports(user, server, project, killed):
    server.lanes = lanes(B=writes("b.txt"))
    result = user.task(NO_MORE, say("Both."), flags=("-yc",), text="Carry on with the task.")
    assert (result["answer"], states(result["events"])) == ("Both.", ["completed"] * 2)
    assert not sent_to(server, "A") and "Wrote a.txt." in str(server.messages)
    assert "Do two things." in str(sent_to(server, "B")[0])
    user.run("revert", "-y", "--all")
    assert not list(project.glob("*.txt"))


def test_another_request_does_not_start_what_was_stopped(user, server, killed):
    result = user.task(ANOTHER, NO_MORE, say("Four."), flags=("-yc",), text="Forget B. What is two and two?")
    assert (result["answer"], states(result["events"])) == ("Four.", ["completed", "cancelled"])


def test_a_revert_makes_the_board_void(user, server, killed):
    user.run("revert", "-y")
    server.lanes = lanes(A=writes("a.txt"), B=writes("b.txt"))
    result = user.task(SAME, TWO, NO_MORE, say("Both."), flags=("-yc",), text="Carry on.")
    assert states(result["events"]) == ["completed"] * 2 and sent_to(server, "A")


def test_at_the_prompt_the_board_is_live_and_typing_steers_while_workers_finish(user, server, project):
    go_on = threading.Event()
    server.lanes = lanes(A=writes("a.txt", lambda: go_on.wait(60)), B=writes("b.txt", lambda: go_on.wait(60)))
    steered = Choice(json.dumps({"cancel": [1, 3], "tasks": []}))
    cards = card("A", write=["a.txt"]), card("B", write=["b.txt"]), card("C", write=["c.txt"], after=[1])
    server.will(plan(*cards), steered, NO_MORE, say("Both written."))
    seat = Seat(user, "--no-review")
    seat.sees("% of")
    seat.enter("/mode agent_team", "up to 3 workers")
    seat.enter("Do three things.", "Task 3 pending (after 1): C")
    seat.until(lambda: seat.text.count("Task 2 active (worker-2") == 2)
    seat.enter("Leave out C.", "Task 3 cancelled")
    go_on.set()
    for asked in (1, 2):
        seat.sees("Make this change?\n[")
        assert seat.text.count("● worker-") == asked
        seat.enter("y", "Make this change? y")
    seat.sees("Both written.", "Done. 2 files changed.")
    assert "Leave out C." in str(server.messages) and "team" in seat.status
    seat.enter("/revert -y", "a.txt")
    seat.until(lambda: not list(project.glob("*.txt")))
    seat.leave()


@pytest.mark.slow
def test_real_workers_are_sequences_that_share_the_computed_prefix(user, small_gguf, project):
    """The stopped board stands in for the plan, which a model this small cannot make."""
    user.server.lanes = lanes(A=[], B=[])
    user.task(TWO, flags=(*TEAM, "--max-turns", "1"), text="Do two things.")
    flags = ("--json", "-yc", "--model", small_gguf, "--max-turns", "2", "--max-tokens", "24")
    events = lines_of(user.run(*flags, CARRY_ON).out)
    assert ["active", "active"] in [[each["state"] for each in board] for board in boards(events)]
    usages = [event["usage"] for event in events if event["type"] == "reply" and event["agent"] != "main"]
    assert min(usage["prompt_tokens"] - usage["cached_tokens"] for usage in usages) < 60
    assert min(usage["prompt_tokens"] for usage in usages) > 300


def test_looking_around_and_an_unrelated_check_do_not_make_up_for_a_blocked_task(user, server):
    server.lanes = lanes(A=writes("a.txt"), B=[])
    flags = (*TEAM, "--require", "a.txt", "--check", "true")
    assert user.task(TWO, NO_MORE, bash("ls"), say("Done."), flags=flags)["exit_code"] == 3
    server.lanes = lanes(A=[], B=[])
    assert user.task(TWO, NO_MORE, bash("date | tee a.txt b.txt"), say("Done."), flags=TEAM)["exit_code"] == 0


def test_a_task_waits_for_later_ones_and_a_circle_is_blocked(user, server):
    server.lanes = lanes(Merge=[say("Merged.")], A=writes("a.txt"), B=writes("b.txt"))
    cards = [card("Merge", ["a.txt"], after=[3, 99]), card("A", write=["a.txt"]), card("B", write=["b.txt"])]
    cards += [card("X", after=[5]), card("Y", after=[4])]
    result = user.task(plan(*cards), decide(cancel=[4, 5], tasks=[]), say("Done."), flags=TEAM)
    assert states(result["events"]) == ["completed"] * 3 + ["cancelled"] * 2
    assert all(f"Wrote {name}.txt." in str(sent_to(server, "Merge")) for name in "ab")


@pytest.mark.parametrize("planned", [False, True])
def test_workers_get_the_request_that_a_later_word_stands_for(user, server, planned):
    user.task(
        say("1. Use plums."),
        flags=("--plan",) if planned else ("--check", "false", "--max-turns", "1"),
        text="Do two things.",
    )
    server.lanes = lanes(A=writes("a.txt"), B=writes("b.txt"))
    user.task(
        *[SAME] * (not planned),
        TWO,
        NO_MORE,
        say("Done."),
        flags=(*TEAM, "-c", "--check", "true"),
        text="Do that." if planned else "Mach weiter.",
    )
    told = str(sent_to(server, "A")[0])
    assert ("Do two things." in told, "Use plums." in told) == (True, planned)


def test_workers_do_not_get_a_request_that_was_stopped(user, server, killed):
    server.lanes = lanes(C=[say("Seen.")], D=[say("Seen.")])
    script = ANOTHER, decide(cancel=[], tasks=[card("C"), card("D")]), NO_MORE, say("Done.")
    assert user.task(*script, flags=("-yc",), text="Look at two others.")["exit_code"] == 0
    assert "two things" not in str(sent_to(server, "C")) + server.messages[-1]["content"]


def test_a_file_that_a_stopped_worker_left_empty_is_still_owed(user, server):
    server.lanes = lanes(A=[bash("touch a.txt")], B=[])
    user.task(TWO, NO_MORE, say("Hm."), flags=TEAM)
    server.lanes = lanes(A=[say("It is there.")], B=writes("b.txt"))
    result = user.task(SAME, NO_MORE, say("Done."), flags=("-yc",), text="继续")
    assert (states(result["events"]), result["exit_code"]) == (["blocked", "completed"], 3)


def test_the_project_is_looked_at_once(user, project):
    (project / "AGENTS.md").write_text("Be brief. " * 1000)
    events = user.task(plan(), say("Done."), flags=TEAM)["events"]
    assert sum(event["type"] == "notice" and "AGENTS.md" in event["text"] for event in events) == 1


def test_a_task_that_starts_with_an_exclamation_mark_is_no_command_of_the_users(user, server):
    task = "![The mock-up](mock.png) shows two files. Write them."
    server.lanes = lanes(A=writes("a.txt"), B=writes("b.txt"))
    result = user.task(TWO, NO_MORE, say("Done."), flags=TEAM, text=task)
    assert result["status"] == "done" and task in sent_to(server, "A")[0]["messages"][1]["content"]
    assert next(event["text"] for event in result["events"] if event["type"] == "task") == task
