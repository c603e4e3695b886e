"""Has a small model write a deliverable that it would otherwise only describe."""

from collections.abc import Sequence
from dataclasses import replace

from apodex_cli.agent.briefing.leads import words_in
from apodex_cli.agent.dialogue import Dialogue, Question
from apodex_cli.agent.prompting import prompt
from apodex_cli.code.languages import is_code
from apodex_cli.documents import kinds
from apodex_cli.session import history
from apodex_cli.session.events import Message
from apodex_cli.tools.create import CREATE_FILE
from apodex_cli.tools.workspace import Workspace
from inference.conversation import Reply, Request, RequiredCall, Schema, ToolCall

_JSON = Schema({"type": ["object", "array"]})


async def written_by_hand(task: str, missing: Sequence[str], workspace: Workspace) -> Sequence[str]:
    """None where a program should make them, or the model would make their contents up."""
    if any(map(is_code, words_in(task))):
        return ()
    plain = [path for path in missing if kinds.suffix(path) in kinds.PLAIN]
    present = await workspace.existing(plain) if plain else ()
    return [path for path in plain if path not in present]


async def dictate(path: str, dialogue: Dialogue, request: Request) -> Reply:
    """JSON is asked for bare and with no tools in sight: inside a call, the model mixes the two up."""
    if kinds.suffix(path) != ".json":
        only = CREATE_FILE.basic_spec(path={"type": "string", "enum": [path]})
        return await dialogue.reply(replace(request, form=RequiredCall(0, (only,))))
    _, during = history.by_task(history.branch(dialogue.log.events))[-1]
    told = [event.text for event in during if isinstance(event, Message)]
    question = prompt("dictate", told=told, path=path)
    (written,) = await dialogue.sample(Question(question), [replace(request, form=_JSON)])
    if written.stop != "end":
        return Reply(broken_call=CREATE_FILE.name, stop="length", usage=written.usage)
    call = ToolCall(
        f"call_{dialogue.log.head}", CREATE_FILE.name, {"path": path, "content": f"{written.text.strip()}\n"}
    )
    return replace(dialogue.adopt([call]), usage=written.usage)
