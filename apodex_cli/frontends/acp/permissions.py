"""Puts the prompt's questions to the editor as requests for permission, so that an answer means the same."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from acp import RequestError
from acp.schema import AllowedOutcome, PermissionOption, ToolCallUpdate

from apodex_cli.frontends import questions
from apodex_cli.frontends.acp.markup import content, fenced, prose
from apodex_cli.frontends.acp.outbox import Outbox
from apodex_cli.frontends.acp.printout import Printout
from apodex_cli.frontends.acp.tool_calls import Call, Content, ToolCalls
from apodex_cli.frontends.repl.approvals import Approvals
from apodex_cli.frontends.safe import without_padding
from apodex_cli.session.status import Status, Stop
from apodex_cli.tools.workspace import Proposal

_YES = PermissionOption(option_id="y", name="Yes", kind="allow_once")
_NO = PermissionOption(option_id="n", name="No", kind="reject_once")
# The subjects of these are in the call's diff, or in what is printed before the question.
_SHOWN = ("edit", "checks", "tests", "write")


class Permissions:
    def __init__(self, outbox: Outbox, calls: ToolCalls) -> None:
        self.approvals = Approvals()
        self._outbox = outbox
        self._calls = calls

    async def approve(self, proposal: Proposal) -> None:
        subject = "" if proposal.kind in _SHOWN else proposal.subject
        printout = Printout()
        try:
            with self.asking(printout, subject):
                await self.approvals(proposal)
        finally:
            self._outbox.say(printout.take())

    @contextmanager
    def asking(self, printout: Printout, subject: str = "") -> Iterator[None]:
        """A question in the body goes to the editor, with what was printed before it."""
        token = questions.asker.set(partial(self._ask, printout, subject))
        try:
            with printout.collecting():
                yield
        finally:
            questions.asker.reset(token)

    async def _ask(
        self, printout: Printout, subject: str, line: str, standing: Sequence[questions.Standing]
    ) -> str:
        # The buttons take the place of the choices in brackets.
        question = line.rsplit(" [", 1)[0]
        options = [_YES, _NO, *map(_option, standing)]
        shown = [content(fenced(text)) for text in (without_padding(subject), printout.take()) if text]
        if call := self._calls.current:
            return await self._request(call, [*call.content, *shown, content(prose(question))], options)
        self._calls.start(call := Call(question, "other", changes=[*shown]))
        answer = _NO.option_id
        try:
            answer = await self._request(call, call.content, options)
        finally:
            self._calls.finish(ok=answer != _NO.option_id)
        return answer

    async def _request(self, call: Call, shown: list[Content], options: list[PermissionOption]) -> str:
        outbox = self._outbox
        await outbox.flush()
        about = ToolCallUpdate(
            tool_call_id=call.id, title=call.title, kind=call.kind, content=shown, locations=call.locations
        )
        try:
            outcome = (await outbox.client.request_permission(outbox.session_id, about, options)).outcome
        except (RequestError, ValueError) as error:
            raise Stop(Status.DENIED, f"This needs approval, and the editor gave none: {error}") from None
        except ConnectionError:
            outcome = None
        if not isinstance(outcome, AllowedOutcome):
            raise Stop(Status.INTERRUPTED, "Interrupted.")
        return next((each for each in options if each.option_id == outcome.option_id), _NO).option_id


def _option(answer: questions.Standing) -> PermissionOption:
    return PermissionOption(
        option_id=answer.letter, name=answer.label, kind="allow_always" if answer.allows else "reject_always"
    )
