"""What a worker hands in, and the little of it that the coordinator reads."""

from bisect import bisect_left
from contextlib import suppress

from apodex_cli.agent.loop import Agent
from apodex_cli.agent.prompting import prompt
from apodex_cli.documents import kinds
from apodex_cli.session import history
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.records import Card, Report
from apodex_cli.tools.files import open_text
from apodex_cli.tools.tool import ToolError
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.claims.statements import marked
from sandbox.errors import FileError

_EXCERPT = 500


async def report_on(findings: str, workspace: Workspace) -> Report:
    """A worker that said nothing is reported by the start of what it wrote."""
    steps = [each for each in history.steps(workspace.ledger.log.events) if each.kind != "check"]
    changed = tuple(change.path for change in workspace.ledger.changes(steps))
    if quoted := not findings:
        for path in (path for path in changed if kinds.suffix(path) in kinds.PLAIN):
            with suppress(FileError, ToolError):
                findings += (await open_text(workspace, path)).text[:_EXCERPT].strip() + "\n"
    return Report(findings=findings.strip(), quoted=quoted, changed=changed)


async def digest(card: Card, lead: Agent) -> str:
    """Its size does not depend on how much the worker read or said. What is cut can be read in a file."""
    count, most = lead.config.model.count, lead.config.summary_tokens
    report = card.report or Report(findings="")
    changed = [short_name(path) for path in report.changed]
    doubts = [claim for claim in report.claims if claim.verdict != "holds"]
    text = prompt(
        "report",
        card=card,
        changed=changed,
        findings=marked(report.findings, doubts, ahead=True),
        doubts=[claim for claim in doubts if claim.statement not in report.findings],
    )
    if count(text) <= most:
        return text
    whole = await lead.workspace.spill(text)
    cut = f" [The whole report is in {whole}.]" if whole else " [The rest is left out.]"
    end = bisect_left(range(len(text)), most, key=lambda end: count(text[:end] + cut))
    # Half of a number would be another number.
    return text[: end - 1].rstrip("0123456789.,") + cut
