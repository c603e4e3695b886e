"""Turns the pictures in the log into what a model is given: themselves, or words in their place."""

from collections.abc import Sequence

from apodex_cli.agent.config import AgentConfig
from apodex_cli.agent.prompting import prompt
from apodex_cli.session import pictures
from apodex_cli.session.events import Attached, Notice
from apodex_cli.session.log import Log
from inference.conversation import UserTurn
from inference.picture import Picture


def cannot_see(model: str, names: Sequence[str], reason: str) -> Notice:
    text = f"{model} cannot see pictures, so it gets only the text that OCR finds in {', '.join(names)}."
    return Notice(text=f"{text} {reason}")


class Showing:
    def __init__(self, log: Log, config: AgentConfig) -> None:
        self._log = log
        self._config = config
        self._in_words: dict[str, str] = {}

    def turn(self, text: str, attached: Sequence[Attached]) -> UserTurn:
        shown: list[Picture] = []
        notes = []
        for each in attached:
            if each.digest not in self._in_words:
                if picture := pictures.load(self._log.path, each):
                    shown.append(picture)
                    continue
                self._log.show(Notice(text=f"The session's copy of {each.name} is lost. Attach it again."))
                self._in_words[each.digest] = prompt("picture_lost", name=each.name)
            notes.append(self._in_words[each.digest])
        return UserTurn("\n\n".join([*notes, text]), tuple(shown))

    async def transcribe(self, attached: Sequence[Attached], reason: str) -> None:
        """For a model that has proved unable to see these. From now on, `turn` gives their text."""
        config = self._config
        unread = {each.digest: each for each in attached if each.digest not in self._in_words}.values()
        self._log.append(cannot_see(config.model.name, [each.name for each in unread], reason))
        for each in unread:
            room = min(config.result_chars, config.model.window) // len(unread)
            text = await config.read_picture(each, room) if config.read_picture else ""
            self._in_words[each.digest] = prompt("picture_unseen", name=each.name, text=text)
