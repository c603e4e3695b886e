"""`apodex doctor`."""

import typer


def doctor() -> None:
    """Check the engine, CPU, GPU, memory, models, jail and git, without the network."""
    from apodex_cli.cli.health.examination import examine
    from apodex_cli.frontends.safe import one_line
    from apodex_cli.session.status import EXIT_CODES, Status

    exit_code = 0
    for finding in examine():
        print(f"{finding.verdict:5} {finding.subject:8} {one_line(finding.text, 4096)}", flush=True)
        if finding.verdict == "fault":
            exit_code = EXIT_CODES[Status.SETUP]
    raise typer.Exit(exit_code)
