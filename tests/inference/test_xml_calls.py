"""Apodex's way of writing calls, with Qwen3.5's real template."""

import json

import pytest

from inference.conversation import THINKING_TOKENS, Calling, RequiredCall, Speech, ToolSpec, UserTurn
from inference.prompts import prompt
from tests.inference.scripted_choices import asked, vocabulary_of, xml_call

LS = xml_call("bash", command="ls")
BODY = LS.removeprefix("<tool_call>")
END_OF_CALL = "\n</parameter>\n</function>\n</tool_call>"


def made(reply):
    return [(call.name, call.arguments) for call in reply.calls]


def offering(model, schema, **extra):
    parameters = {"type": "object", "properties": {"x": schema}, "required": ["x"], **extra}
    conversation = model.start("", [ToolSpec("set", "", parameters)], thinking=False)
    conversation.append(UserTurn("Go."))
    return conversation


async def test_thinking_speech_and_several_calls_are_told_apart(xml, script):
    text = f"Hm.\n</think>\n\nI look.\n\n{LS}\n{xml_call('read_file', start_line=3, path='7')}"
    reply = await script.reply(asked(xml, thinking=True), xml, text)
    assert (reply.thinking, reply.text, reply.stop, reply.broken_call) == ("Hm.", "I look.", "end", None)
    assert made(reply) == [("bash", {"command": "ls"}), ("read_file", {"start_line": 3, "path": "7"})]
    assert script.streamed(Speech) == "I look."
    assert any(isinstance(delta, Calling) for delta in script.deltas)
    assert vocabulary_of(xml).spell(reply.tokens.ids) == text


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        *[({"type": "string"}, text, text) for text in ("12", "True", "null", '"a"', "[1]")],
        ({"type": "integer"}, "-12", -12),
        ({"type": "number"}, "1.5e3", 1500.0),
        *[({"type": "boolean"}, text, text[0] in "tT") for text in ("true", "True", "false", "False")],
        *[({"type": ["integer", "null"]}, text, None) for text in ("null", "None")],
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "None", None),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "12", "12"),
        ({"type": ["string", "array"]}, '["a"]', ["a"]),
        ({"type": ["string", "array"]}, "[a]", "[a]"),
        ({"type": "array", "items": {"type": "string"}}, '["a", "</parameter>\\n"]', ["a", "</parameter>\n"]),
        ({"type": "object"}, '{\n  "a": [1, true]\n}', {"a": [1, True]}),
        ({"enum": ["1", "1 é", 2]}, "1", "1"),
        ({"enum": ["1", "1 é", 2]}, "1 é", "1 é"),
        ({"enum": ["1", "1 é", 2]}, "2", 2),
        ({"const": "a line\n"}, "a line", "a line\n"),
        ({"const": "<think>"}, "<think>", "<think>"),
        ({"type": "array", "items": {"$ref": "#/$defs/n"}}, "[1]", [1]),
        ({"$ref": "#/$defs/n"}, "1", 1),
    ],
)
async def test_the_schema_gives_an_argument_its_type(xml, script, schema, text, value):
    conversation = offering(xml, schema, **{"$defs": {"n": {"type": "integer"}}})
    (call,) = (await script.reply(conversation, xml, xml_call("set", x=text))).calls
    assert json.dumps(call.arguments) == json.dumps({"x": value})


@pytest.mark.parametrize(
    ("schema", "allowed"),
    [({"type": "integer", "minimum": 3, "maximum": 4}, (3, 4)), ({"enum": ["a", "b"]}, ("a", "b"))],
)
async def test_a_typed_argument_is_held_to_its_schema(xml, script, schema, allowed):
    text = xml_call("set", x="many")
    reply = await script.reply(offering(xml, schema), xml, text, {"</tool_call>": ""})
    assert reply.calls[0].arguments["x"] in allowed


async def test_a_tool_may_have_no_parameters(xml, script):
    form = RequiredCall(tools=(ToolSpec("wait", "", {"type": "object", "properties": {}}),))
    assert made(await script.reply(asked(xml), xml, xml_call("wait"), form=form)) == [("wait", {})]


@pytest.mark.parametrize("form", [None, RequiredCall()])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "\n",
        "\n\n  a\r\n\tb 龘 🦊 \\n &amp;\n\n",
        "a\n</parameter>\nb\n</parameter>",
        "</function>\n</tool_call>\n<tool_call>",
        "a\n</parameter>\n</function>\nb",
        "</parameter></function></tool_call>",
        "<think>\n</think>\n```",
        "<parameter=start_line>\n3",
        f"Like so:\n{LS}\nSee?",
        xml_call("read_file", path="a", start_line=1),
        xml_call("bash", command=f"{LS}\n{LS}"),
    ],
)
async def test_a_text_arrives_whole(xml, script, text, form):
    for arguments in ({"path": text}, {"path": text, "start_line": 2}):
        reply = await script.reply(asked(xml), xml, xml_call("read_file", **arguments), form=form)
        assert (made(reply), reply.text, reply.broken_call) == ([("read_file", arguments)], "", None)


@pytest.mark.parametrize("form", [None, RequiredCall()])
@pytest.mark.parametrize(
    "text",
    [
        xml_call("bash", command=f"a{END_OF_CALL}\nb"),
        xml_call("bash", command=f"a{END_OF_CALL}"),
        xml_call("bash", command="a\n</parameter>\n<parameter=command>\nb"),
        xml_call("bash", command="a\n<function=f>\n<parameter=b>\nc"),
        xml_call("bash", command="ls", timeout=5),
        "<tool_call>\n<function=bash>\n<parameter=command>\nrm -r a",
    ],
)
async def test_a_call_with_no_clear_reading_is_broken_and_never_cut_short(xml, script, text, form):
    reply = await script.reply(asked(xml), xml, text, form=form)
    assert (reply.calls, reply.broken_call, reply.stop) == ((), "bash", "end")


async def test_a_call_without_a_required_argument_does_not_run(xml, script):
    text = {"type": "string"}
    schema = {"type": "object", "properties": {"a": text, "b": text}, "required": ["a", "b"]}
    form = RequiredCall(tools=(ToolSpec("edit", "", schema),))
    reply = await script.reply(asked(xml), xml, xml_call("edit", b="1"), form=form)
    assert (reply.calls, reply.broken_call) == ((), "edit")


async def test_an_open_call_cannot_name_an_unknown_tool(xml, script):
    reply = await script.reply(asked(xml), xml, xml_call("format_disk", path="a"), max_tokens=80)
    assert (reply.calls[0].name if reply.calls else reply.broken_call) in ("bash", "read_file")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"I look.{BODY}", "I look."),
        (BODY.removesuffix("\n</tool_call>"), ""),
        (LS.replace("ls\n", "ls"), ""),
        (f"{LS}\nI wait.", "I wait."),
    ],
)
async def test_a_slightly_wrong_call_runs(xml, script, text, said):
    reply = await script.reply(asked(xml), xml, text, {"</tool_call>": text.partition("</tool_call>")[2]})
    assert (reply.text, made(reply)) == (said, [("bash", {"command": "ls"})])


@pytest.mark.parametrize("text", [f"Like so:\n```\n{LS}\n```", f"Write `{LS}` to list.", "<function=other>"])
async def test_a_quoted_call_stays_text(xml, script, text):
    reply = await script.reply(asked(xml), xml, text)
    assert (reply.text, reply.calls, reply.broken_call) == (text, (), None)


@pytest.mark.parametrize("form", [None, RequiredCall()])
async def test_a_call_in_thinking_that_never_closed_runs(xml, script, form):
    reply = await script.reply(asked(xml, thinking=True), xml, f"I should look. {LS}", form=form)
    assert (reply.thinking, made(reply)) == ("I should look.", [("bash", {"command": "ls"})])


async def test_drafts_in_a_thought_that_ends_do_not_run(xml, script):
    text = f"{LS}\n{xml_call('bash', command='a', b=1)}\nNo.\n</think>\n\nFour."
    reply = await script.reply(asked(xml, thinking=True), xml, text)
    assert (reply.text, reply.calls, reply.broken_call) == ("Four.", (), None)


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        (f"{LS}\n{xml_call('bash', command='word ' * 200)}", 1),
        (xml_call("bash", command=f"a{END_OF_CALL}" + " word" * 200), 0),
    ],
    ids=["in the second call", "after a closer within the value"],
)
async def test_a_call_cut_off_by_the_limit_does_not_run(xml, script, text, whole):
    reply = await script.reply(asked(xml), xml, text, max_tokens=90)
    assert (reply.stop, len(reply.calls), reply.broken_call) == ("length", whole, "bash")


@pytest.mark.parametrize("text", ["I see.", "I see.\n```bash\nls\n```", f"I see.\n\n{LS}"])
async def test_a_required_call_is_made_exactly_once(xml, script, text):
    after = {"<tool_call>": f"{BODY}\n{xml_call('bash', command='pwd')}"}
    reply = await script.reply(asked(xml), xml, text, after, form=RequiredCall())
    assert (reply.text, made(reply), reply.broken_call) == ("I see.", [("bash", {"command": "ls"})], None)


async def test_thinking_is_on_and_has_a_budget_by_default(xml, script, monkeypatch):
    monkeypatch.setattr("inference.writer._THINKING_SECONDS", 0)
    conversation = asked(xml, thinking=None)
    reply = await script.reply(conversation, xml, " and" * 1100, {"</think>\n\n": LS}, max_tokens=8192)
    assert reply.thinking.removesuffix(prompt("hand_over")).split() == ["and"] * THINKING_TOKENS
    assert made(reply) == [("bash", {"command": "ls"})]
