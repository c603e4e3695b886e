"""`apodex [TASK]`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from apodex_cli.frontends import options
from apodex_cli.frontends.history_commands import list_sessions

_NO_ID = ""
_STDIN = "-"


def with_resume_value(arguments: list[str]) -> list[str]:
    """--resume may stand without an id, which typer cannot express."""
    following = [*arguments[1:], "-"]
    return [
        f"--resume={_NO_ID}" if argument == "--resume" and after.startswith("-") else argument
        for argument, after in zip(arguments, following, strict=False)
    ]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"apodex {version('apodex-cli')}")
        raise typer.Exit


def run(
    ctx: typer.Context,
    task: Annotated[str | None, Argument(help="What to do. With -p, - reads it from stdin.")] = None,
    one_shot: Annotated[
        bool, Option("--print", "-p", help="Run one task: the answer on stdout, progress on stderr.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Run one task, with JSONL events on stdout.")] = False,
    batch: Annotated[
        str | None, Option(metavar="FILE", help="Run each task of a JSONL file, or of -, on one model load.")
    ] = None,
    cwd: options.Cwd = Path(),
    inputs: Annotated[
        list[str] | None,
        Option(
            "--input",
            metavar="PATH",
            help="A file or folder to show, read-only, at /inputs/<name>. - is stdin.",
        ),
    ] = None,
    outputs: Annotated[Path | None, Option(metavar="DIR", help="The folder that is /outputs.")] = None,
    model: options.Model = None,
    endpoint: options.Endpoint = None,
    context: options.ContextWindow = None,
    threads: options.Threads = None,
    thinking: options.Thinking = None,
    mode: options.ModeOption = None,
    workers: options.Workers = None,
    review: options.Review = None,
    plan: options.Plan = False,
    ask: Annotated[bool, Option("--ask", help="Only answer, with every folder read-only.")] = False,
    yes: options.Approved = None,
    check: options.Check = None,
    require: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="A file that this session must write, and that must parse."),
    ] = None,
    accept_test_changes: Annotated[
        bool | None, Option("--accept-test-changes", help="Count a pass that depends on changed tests.")
    ] = None,
    output_schema: Annotated[
        Path | None,
        Option(metavar="FILE", help="Give the final answer as JSON of this JSON Schema.", readable=False),
    ] = None,
    max_turns: options.MaxTurns = None,
    max_tokens: options.MaxTokens = None,
    budget_tokens: options.BudgetTokens = None,
    timeout: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Time a task may take. With -p, the wait for the model counts."),
    ] = None,
    resume: Annotated[
        str | None, Option(metavar="[ID]", help="Reopen a session. Without an id, list them.")
    ] = None,
    resume_newest: Annotated[
        bool, Option("--continue", "-c", help="Reopen this folder's newest session.")
    ] = False,
    bwrap: options.Bwrap = False,
    docker: options.Docker = False,
    writable: options.Writable = None,
    allow_net: options.AllowNet = None,
    web: options.Web = None,
    web_block: options.WebBlock = None,
    web_private: options.WebPrivate = None,
    mount: options.Mount = None,
    env: options.Env = None,
    command_timeout: options.CommandTimeout = None,
    _version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """An agent that works offline, in a jail, and can undo what it did.

    Without -p it opens a prompt, and starts on TASK if there is one.
    """
    pipes = _STDIN in (inputs or ())
    scripted = one_shot or as_json or pipes or batch is not None
    if resume == _NO_ID and not (task or scripted):
        return list_sessions(cwd)
    interactive = not scripted and sys.stdin.isatty() and sys.stdout.isatty()
    if not interactive:
        # They wait through the imports, until there is a handler that can write a result.
        signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))

    import asyncio

    from apodex_cli.app.launch import Invocation
    from apodex_cli.app.settings import read_schema
    from apodex_cli.session.status import UsageError

    refusals = {
        "Choose --ask or --plan.": ask and plan,
        "--ask changes nothing, so there is nothing for --check or --require to judge.": ask
        and bool(check or require),
        "Choose --resume or --continue.": resume is not None and resume_newest,
        "--batch takes its tasks from the file. Give no other.": batch is not None and task is not None,
        "Each task of --batch has a new session, so it cannot go with --resume or --continue.": (
            batch is not None and (resume is not None or resume_newest)
        ),
        "stdin can hold the task or the data of --input -, not both. Put one in a file.": (
            pipes and _STDIN in (task, batch)
        ),
    }

    def invoke() -> Invocation:
        for reason, applies in refusals.items():
            if applies:
                raise UsageError(reason)
        given = ctx.params | {
            "jail": options.chosen_jail(bwrap=bwrap, docker=docker),
            "output_schema": output_schema and read_schema(output_schema),
        }
        return Invocation(
            interactive=interactive,
            cwd=None if cwd == Path() else cwd,
            inputs=tuple(Path(path) for path in inputs or () if path != _STDIN),
            outputs=outputs,
            plan=plan,
            ask=ask,
            resume=resume,
            resume_newest=resume_newest,
            flags=options.given_settings(given),
            schema_file=output_schema,
        )

    if interactive:
        from apodex_cli.frontends.repl.repl import run_repl

        raise typer.Exit(asyncio.run(run_repl(invoke(), task)))
    from apodex_cli.frontends.script.oneshot import run_script

    raise typer.Exit(asyncio.run(run_script(invoke, task, batch, pipes=pipes, as_json=as_json)))
