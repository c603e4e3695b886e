"""What the tests of the team and the review script in common."""

from tests.apodex_cli.scripted import decide

TEAM = ("--yes", "--mode", "agent_team", "--no-review")
WEIGHING, READING_THE_DRAFT, COMPARING, SETTLING = (
    "Going by that text",
    "leaves undone?",
    "one and the same fact",
    "The reports conflict",
)
TRUSTING = {WEIGHING: decide(verdict="supported"), READING_THE_DRAFT: decide(missing="nothing")}
NO_MORE = decide(cancel=[], tasks=[])


def card(goal, read=(), write=(), after=()):
    return {"read": [*read], "write": [*write], "goal": goal, "after": [*after]}


def plan(*cards):
    return decide(tasks=[*cards])


def lanes(**choices):
    """By each worker's goal."""
    return {f"only this: {goal}": [*lane] for goal, lane in choices.items()}


def boards(events):
    return [event["cards"] for event in events if event["type"] == "board"]


def states(events):
    return [each["state"] for each in boards(events)[-1]]


def sent_to(server, goal):
    """The requests of one worker, or with None the coordinator's."""
    if goal:
        return [each for each in server.requests if f"only this: {goal}" in each["messages"][1]["content"]]
    return [each for each in server.requests if "tools" in each and "only this" not in str(each["messages"])]
