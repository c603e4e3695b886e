"""`apodex eval`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from apodex_cli.frontends.options import (
    BudgetTokens,
    ContextWindow,
    MaxTokens,
    MaxTurns,
    ModeOption,
    Threads,
    Web,
    WebBlock,
    Workers,
    given_settings,
)

app = typer.Typer(
    help="Run the agent on graded tasks, and report.", no_args_is_help=True, rich_markup_mode=None
)

Tasks = Annotated[
    str,
    Argument(
        metavar="TASKS",
        help="builtin, a task folder, a folder of tasks or of environments, a question file, or a benchmark.",
    ),
]
Run = Annotated[Path, Argument(metavar="RUN", help="A run's folder.")]
Only = Annotated[
    list[str] | None, Option("--task", metavar="NAME", help="Only this task. * matches any text.")
]
Data = Annotated[Path | None, Option(metavar="DIR", help="The folder that holds a benchmark's data set.")]
JudgeName = Annotated[str | None, Option(metavar="NAME", help="How the answers to questions are judged.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting, such as attempts=4.")
]
Json = Annotated[bool, Option("--json", help="Print the figures as one JSON object.")]


@app.command()
def run(
    ctx: typer.Context,
    tasks: Tasks,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="The run's folder, to start or resume. The default is in apodex-evals/.",
        ),
    ] = None,
    only: Only = None,
    repeats: Annotated[int, Option(min=1, max=1000, metavar="N", help="Trials of each task.")] = 1,
    seed: Annotated[
        int | None, Option(metavar="N", help="The first repeat's seed. The default is 0.")
    ] = None,
    concurrency: Annotated[
        int | None,
        Option(
            min=1, max=256, metavar="N", help="Trials at a time. The default is 1, or what a server takes."
        ),
    ] = None,
    data: Data = None,
    judge: JudgeName = None,
    judge_model: Annotated[
        str | None, Option(metavar="NAME|PATH", help="The model that judges. The default is the agent's.")
    ] = None,
    judge_endpoint: Annotated[str | None, Option(metavar="URL", help="The server that judges.")] = None,
    model: Annotated[str | None, Option(metavar="NAME|PATH", help="The agent's model.")] = None,
    endpoint: Annotated[str | None, Option(metavar="URL", help="Use an OpenAI-compatible server.")] = None,
    context: ContextWindow = None,
    threads: Threads = None,
    thinking: Annotated[bool | None, Option(help="Let the model think before it replies.")] = None,
    mode: ModeOption = None,
    workers: Workers = None,
    review: Annotated[bool | None, Option(help="Check each answer's claims. A team does by default.")] = None,
    max_turns: MaxTurns = None,
    max_tokens: MaxTokens = None,
    budget_tokens: BudgetTokens = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="In place of each task's own limit.")
    ] = None,
    allow_net: Annotated[bool | None, Option("--allow-net", help="Let the jails use the network.")] = None,
    web: Web = None,
    web_block: WebBlock = None,
    mount: Annotated[
        list[Path] | None, Option(metavar="PATH", help="A host path to show, read-only.")
    ] = None,
    env: Annotated[
        list[str] | None, Option(metavar="NAME", help="A variable to pass into the jails.")
    ] = None,
    assignments: Set = None,
    as_json: Json = False,
) -> None:
    """Run the tasks, grade them and report."""
    import asyncio
    import time

    from apodex_cli.evals.orders import Order, settled, users_settings
    from apodex_cli.evals.records import Configuration, RunFolder
    from apodex_cli.evals.suite import Source
    from apodex_cli.frontends.evaluation import run_and_report

    flags = _assigned(assignments) | given_settings(ctx.params)
    chosen = settled(flags)
    users_settings({"endpoint": judge_endpoint})
    configuration = Configuration(
        source=Source.of(tasks, data, judge),
        settings=chosen,
        task_timeout=chosen["timeout"] if "timeout" in flags else None,
        concurrency=concurrency or 1,
        judge_model=judge_model,
        judge_endpoint=judge_endpoint,
    )
    folder = RunFolder(out or Path("apodex-evals", time.strftime("%y%m%d-%H%M%S")))
    order = Order(configuration, only or (), repeats, fills_server=concurrency is None)
    raise typer.Exit(asyncio.run(run_and_report(folder, order, as_json=as_json)))


@app.command()
def resume(
    run: Run,
    only: Annotated[list[str] | None, Option("--task", metavar="NAME", help="Run this task again.")] = None,
    failures: Annotated[bool, Option("--failures", help="Run the failures and the errors again.")] = False,
    as_json: Json = False,
) -> None:
    """Finish a run, or do a part of it again, with the settings that it began with."""
    import asyncio

    from apodex_cli.evals.orders import order_to_resume
    from apodex_cli.evals.records import RunFolder
    from apodex_cli.frontends.evaluation import run_and_report

    folder = RunFolder(run)
    order = order_to_resume(folder, only or (), failures=failures)
    raise typer.Exit(asyncio.run(run_and_report(folder, order, as_json=as_json)))


@app.command()
def repair(
    run: Run,
    out: Annotated[Path, Option(metavar="DIR", help="Gets the two runs, `control` and `noted`.")],
    repeats: Annotated[
        int, Option(min=1, max=1000, metavar="N", help="Trials of each task in each run.")
    ] = 1,
    as_json: Json = False,
) -> None:
    """Try a run's failed tasks again, without and with a repair note, and compare the two."""
    import asyncio

    from apodex_cli.evals.orders import orders_to_repair
    from apodex_cli.evals.records import RunFolder
    from apodex_cli.frontends.evaluation import run_and_compare

    orders = orders_to_repair(RunFolder(run), repeats)
    runs = [(RunFolder(out / name), order) for name, order in orders.items()]
    raise typer.Exit(asyncio.run(run_and_compare(runs, as_json=as_json)))


@app.command()
def report(run: Run, as_json: Json = False) -> None:
    """Print a run's figures, even while it is running."""
    from apodex_cli.evals.records import RunFolder
    from apodex_cli.evals.report import report
    from apodex_cli.frontends.figures import show_report

    show_report(report(RunFolder(run)), as_json=as_json)


@app.command()
def compare(a: Run, b: Run, as_json: Json = False) -> None:
    """Compare two runs, task by task."""
    from apodex_cli.evals.records import RunFolder
    from apodex_cli.evals.report import compare
    from apodex_cli.frontends.figures import show_comparison

    show_comparison(compare(RunFolder(a), RunFolder(b)), as_json=as_json)


@app.command()
def validate(
    tasks: Tasks, only: Only = None, data: Data = None, judge: JudgeName = None, assignments: Set = None
) -> None:
    """Check, with no model, that each task's solution passes and its untouched state fails."""
    import asyncio

    from apodex_cli.evals.orders import users_settings
    from apodex_cli.evals.suite import Source
    from apodex_cli.frontends.evaluation import show_validation

    chosen = users_settings(_assigned(assignments))
    raise typer.Exit(asyncio.run(show_validation(Source.of(tasks, data, judge), only or (), chosen)))


@app.command()
def build(tasks: Tasks, only: Only = None) -> None:
    """Build or pull the tasks' own images with Podman or Docker. This uses the network."""
    import asyncio

    from apodex_cli.evals.images import provide_images
    from apodex_cli.evals.suite import Source, load
    from sandbox.choice import working_engine

    suite = load(Source.of(tasks))
    chosen = suite.select(only or ())
    engine = asyncio.run(working_engine(distrust=suite.hidden()))
    print(f"Images that {engine.name} now has for these tasks: {provide_images(chosen, engine)}")


@app.command()
def answers(run: Run, repeat: Annotated[int, Option(min=1, metavar="N", help="Which repeat.")] = 1) -> None:
    """Print a run's answers as JSON, for an outside scorer."""
    import json

    from apodex_cli.evals.export import answers
    from apodex_cli.evals.records import RunFolder

    print(json.dumps(answers(RunFolder(run), repeat), indent=1))


@app.command()
def benchmarks() -> None:
    """List the benchmarks that can be run from a local copy of their data."""
    from apodex_cli.evals.benchmarks import BENCHMARKS
    from apodex_cli.frontends.figures import print_table

    rows = [
        (name, f"{each.folder}/{each.file}", each.judge, "yes" if each.needs_web else "no")
        for name, each in BENCHMARKS.items()
    ]
    print_table([("Name", "Questions, under --data", "Judge", "Needs the web"), *rows])


def _assigned(assignments: list[str] | None) -> dict[str, Any]:
    """A value is read as it would be from an APODEX_CLI_ variable."""
    from apodex_cli.app.settings import Settings
    from apodex_cli.session.status import UsageError

    flags: dict[str, Any] = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        key = key.replace("-", "_")
        if not equals or key not in Settings.model_fields:
            raise UsageError(f"Bad --set {assignment}: give a setting and its value, as in --set attempts=4.")
        flags[key] = [*flags.get(key, ()), value] if Settings.model_fields[key].default == () else value
    return flags
