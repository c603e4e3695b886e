import pytest

from apodex_cli.evals.atif import trajectory
from apodex_cli.evals.intervals import bootstrap, sign_test, wilson
from apodex_cli.evals.records import Configuration, Manifest, Result, RunFolder, Trial
from apodex_cli.evals.report import compare, report
from apodex_cli.evals.suite import Source
from apodex_cli.frontends.figures import show_comparison
from apodex_cli.session.events import Message, Rewound


def recorded(path, scores, settings=(), repeats=1):
    """A score of None is a trial that has not run."""
    folder = RunFolder(path)
    path.mkdir()
    configuration = Configuration(source=Source("builtin"), settings=dict(settings))
    tasks = dict.fromkeys(scores, "same")
    folder.describe(
        Manifest(apodex="0", configuration=configuration, model="m", repeats=repeats, tasks=tasks)
    )
    for name, score in scores.items():
        if score is not None:
            ended = {"status": "done", "exit_code": 0, "seconds": 10, "score": score, "passed": score == 1}
            folder.begin(Trial(name, 1))
            folder.finish(Trial(name, 1), Result(task=name, repeat=1, seed=0, judge="exact", **ended))
    return folder


def test_intervals_have_the_textbook_values():
    rate = wilson(21 / 28, 28)
    assert (rate.low, rate.high) == pytest.approx((0.5664, 0.8732), abs=1e-4)
    assert wilson(0, 10).high == pytest.approx(0.2775, abs=1e-4)
    assert sign_test(8, 1) == pytest.approx(0.0390625)
    assert sign_test(0, 0) == 1
    mean = bootstrap([0, 1] * 50)
    assert (mean.low, mean.value, mean.high) == pytest.approx((0.4, 0.5, 0.6), abs=0.011)
    assert bootstrap([0.3, 0.9, 0.1, 0.75]) == bootstrap([0.75, 0.1, 0.9, 0.3])


def test_the_denominator_counts_trials_that_have_not_run(tmp_path):
    figures = report(recorded(tmp_path / "run", {"a": 1, "../b": 0.5, "c": None}, repeats=2))
    assert (figures.trials, figures.unfinished, figures.false_claims) == (6, 4, 1)
    assert figures.pass_rate == wilson(1 / 6, 3)
    assert (figures.score.value, figures.seconds.value) == (0.25, 10)
    assert len(list(tmp_path.glob("run/trials/*/1/result.json"))) == 2


def test_two_runs_are_paired_task_by_task(tmp_path, capsys):
    first = recorded(tmp_path / "a", {"w": 0, "x": 0, "y": 1, "z": 1, "only": 1})
    second = recorded(tmp_path / "b", {"z": 1, "y": None, "x": 1, "w": 1}, {"max_turns": 5})
    comparison = compare(first, second)
    assert (comparison.better, comparison.worse, comparison.left_out) == (2, 1, ["only"])
    assert comparison.differences["pass_rate"].change.value == 0.25
    show_comparison(comparison, as_json=False)
    shown = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "max_turns: 60 in A, 5 in B" in shown
    assert "x 0% 100% 0.00 1.00 10.0 10.0 better" in shown
    assert "Trials without a verdict, counted as 0: 0 in A, 1 in B" in shown


def test_a_trajectory_marks_abandoned_attempts_and_sets_workers_apart():
    events = [
        Message(id=0, text="task"),
        Message(id=1, parent=0, text="first try"),
        Message(id=2, parent=1, text="a part", agent="worker-1"),
        Rewound(id=3, parent=0, reason="It failed."),
    ]
    exported = trajectory(events, "s", "m")
    assert [step["extra"]["abandoned"] for step in exported["steps"]] == [False, True, False]
    (worker,) = exported["subagent_trajectories"]
    assert [step["message"] for step in worker["steps"]] == ["a part"]
