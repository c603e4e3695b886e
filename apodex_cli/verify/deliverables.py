"""Whether a file that the user required has been delivered."""

from apodex_cli.code.syntax import syntax_error
from apodex_cli.documents import kinds
from apodex_cli.documents.text import decode
from apodex_cli.session import history
from apodex_cli.tools.workspace import Workspace
from apodex_cli.verify.envelopes import envelope_flaw
from sandbox.errors import FileError

_LARGEST = 256 << 20


async def shortfall(workspace: Workspace, required: str) -> str | None:
    """Why the file does not count. A relative path may be in the workspace or in /outputs."""
    ledger = workspace.ledger
    steps = [step for step in history.steps(ledger.log.events) if step.kind != "check"]
    written = {change.path for change in ledger.changes(steps) if change.kind != "deleted"}
    places = [required] if required.startswith("/") else [required, f"/outputs/{required}"]
    resolved = [await workspace.jail.resolve(place) for place in places]
    paths = [path for path in resolved if path in written or ledger.rewrote(path)]
    if not paths:
        return f"{required} has not been written in this session."
    jail = workspace.jail
    try:
        if kinds.suffix(required) in kinds.VERIFIED and not jail.is_secret(paths[0]):
            flaw = (await workspace.library.open(paths[0], ocr_seconds=0)).flaw
            return f"{required} does not parse: {flaw}." if flaw else None
        # A placeholder need not parse where its value does.
        data = (await jail.unmasked.read(paths[0], limit=_LARGEST)).data
    except FileError as error:
        return str(error)
    if data and (damage := envelope_flaw(kinds.suffix(required), data)):
        return f"{required} does not parse: {damage}."
    decoded = decode(data)
    if not (decoded.text if decoded else data).strip():
        return f"{required} is empty."
    fault = syntax_error(required, decoded.text if decoded else "\0")
    return fault and jail.mask(f"{required} does not parse: {fault}")
