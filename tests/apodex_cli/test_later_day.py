import json
from datetime import datetime

from apodex_cli.agent.config import AgentConfig
from apodex_cli.agent.dialogue import Dialogue
from apodex_cli.agent.preferences import Preferences
from apodex_cli.session.events import Started
from apodex_cli.session.log import Log, LogFile
from apodex_cli.tools.registry import ToolRegistry
from inference.conversation import Request
from inference.local import LocalModel
from tests.inference.tiny_models import template, write_model


async def test_a_resumed_session_is_read_with_the_date_of_its_first_day(small_checkpoint, tmp_path):
    dated = "{{ strftime_now('%d %B %Y') }}" + template("json_calls")
    model = await LocalModel.load(write_model(tmp_path / "dated.gguf", small_checkpoint, dated), threads=1)
    started = Started(session_id="old", workspace="/", time=datetime(2020, 3, 4, 12).timestamp())
    (tmp_path / "old.jsonl").write_text(json.dumps(started.model_dump()) + "\n")
    log = Log(LogFile(tmp_path / "old.jsonl", lambda _: None))
    dialogue = Dialogue(log, AgentConfig(model, ToolRegistry(), Preferences(thinking=False)), "Be brief.", ())
    dialogue.say("Go on.")
    await dialogue.reply(Request(1))
    read = model._language.vocabulary.spell(dialogue._conversation.tokens)
    log.file.close()
    await model.close()
    assert "04 March 2020" in read
