"""`apodex acp`."""

import typer

from apodex_cli.frontends import options


def acp(
    ctx: typer.Context,
    model: options.Model = None,
    endpoint: options.Endpoint = None,
    context: options.ContextWindow = None,
    threads: options.Threads = None,
    thinking: options.Thinking = None,
    mode: options.ModeOption = None,
    workers: options.Workers = None,
    review: options.Review = None,
    plan: options.Plan = False,
    yes: options.Approved = None,
    check: options.Check = None,
    max_turns: options.MaxTurns = None,
    max_tokens: options.MaxTokens = None,
    budget_tokens: options.BudgetTokens = None,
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
) -> None:
    """Serve an editor, by the Agent Client Protocol on stdin and stdout. The editor starts this."""
    import asyncio
    import sys

    from apodex_cli.app.launch import Invocation
    from apodex_cli.frontends.acp.agent import serve
    from apodex_cli.frontends.acp.wire import claim_standard_streams
    from apodex_cli.frontends.script.cancel_scope import SIGNALS

    flags = options.given_settings(ctx.params | {"jail": options.chosen_jail(bwrap=bwrap, docker=docker)})
    if sys.stdin.isatty():
        print("This waits for an editor's messages: see docs/editors.md. Ctrl-C ends it.", file=sys.stderr)
    invocation = Invocation(interactive=True, plan=plan, flags=flags)
    asyncio.run(serve(invocation, *claim_standard_streams(), SIGNALS))
