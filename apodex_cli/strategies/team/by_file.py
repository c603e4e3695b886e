"""How a small model splits a request: it pairs each file to read with the file to write from it.

Given the whole form, it puts every file into one task, and words the goal worse than the request does.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from apodex_cli.agent import asking
from apodex_cli.agent.asking import Json
from apodex_cli.agent.briefing.leads import paths_in
from apodex_cli.agent.prompting import prompt
from apodex_cli.code.languages import is_code
from apodex_cli.documents import kinds
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.records import Card
from apodex_cli.strategies.team.material import named_in
from apodex_cli.verify.checks import Checks
from apodex_cli.verify.score import failure_signature

_NOTHING = "nothing"
_MOST_PARTS = 60


class ByFile:
    def __init__(self, request: str, files: Sequence[str], checks: Checks) -> None:
        named = named_in(f"{request}\n{failure_signature(checks.results)}", files)
        known = {PurePosixPath(name).name for name in files}
        self._outputs = [*checks.required] or [
            path
            for path in paths_in(request)
            if PurePosixPath(path).suffix and PurePosixPath(path).name not in known
        ]
        self.has_several_outputs = len(self._outputs) > 1
        self.parts = [name for name in named if name not in self._outputs][:_MOST_PARTS]
        if all(kinds.suffix(name) in kinds.TABLES for name in self.parts):
            # One agent's queries see every table, as files that must agree need.
            self.parts = []
        self._outputs += [name for name in self.parts if is_code(name) and name[0] != "/"]

    def schema(self, most: int) -> Json:
        read, write = (
            asking.one_of(self.parts or [_NOTHING]),
            asking.one_of([*dict.fromkeys([*self._outputs, _NOTHING])]),
        )
        return asking.several(asking.record(read=read, write=write), min(most, len(self.parts)))

    def drafts(self, pairs: Sequence[Json], earlier: Sequence[Card]) -> list[Json]:
        """A file that several would write is the coordinator's, to write from their reports."""
        taken = {
            short_name(path) for card in earlier if card.state in ("pending", "active") for path in card.reads
        }
        chosen = {pair["read"]: pair["write"] for pair in reversed(pairs) if pair["read"] not in taken}
        writers = Counter(chosen.values())
        shared = {_NOTHING, *(path for path in writers if writers[path] > 1)}
        return [
            {
                "read": [read],
                "write": [*{chosen[read]} - shared],
                "goal": prompt("by_file", name=read),
                "after": [],
            }
            for read in self.parts
            if read in chosen
        ]
