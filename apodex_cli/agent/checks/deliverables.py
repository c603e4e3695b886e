"""Whether a file that the user required has been delivered."""

from apodex_cli.agent.checks.envelopes import envelope_flaw
from apodex_cli.documents import kinds
from apodex_cli.session import history
from apodex_cli.text import decode
from apodex_cli.tools.syntax import syntax_error
from apodex_cli.tools.workbench import Workbench
from sandbox.errors import FileError

_LARGEST = 256 << 20


async def shortfall(bench: Workbench, required: str) -> str | None:
    """Why the file does not count. A relative path may be in the workspace or in /outputs."""
    ledger = bench.ledger
    steps = [step for step in history.steps(ledger.log.events) if step.kind != "check"]
    written = {change.path for change in ledger.changes(steps) if change.kind != "deleted"}
    places = [required] if required.startswith("/") else [required, f"/outputs/{required}"]
    resolved = [await bench.jail.resolve(place) for place in places]
    paths = [path for path in resolved if path in written or ledger.rewrote(path)]
    if not paths:
        return f"{required} has not been written in this session."
    try:
        if kinds.suffix(required) in kinds.VERIFIED:
            flaw = (await bench.library.open(paths[0])).flaw
            return f"{required} does not parse: {flaw}." if flaw else None
        data = (await bench.jail.read(paths[0], limit=_LARGEST)).data
    except FileError as error:
        return str(error)
    if data and (damage := envelope_flaw(kinds.suffix(required), data)):
        return f"{required} does not parse: {damage}."
    decoded = decode(data)
    if not (decoded.text if decoded else data).strip():
        return f"{required} is empty."
    fault = syntax_error(required, decoded.text if decoded else "\0")
    return fault and f"{required} does not parse: {fault}"
