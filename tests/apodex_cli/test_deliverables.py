import json

import pytest

from tests.apodex_cli.scripted import bash, create, edit, say

COUNT = {
    "type": "object",
    "properties": {"count": {"type": "integer"}, "note": {"$ref": "#/$defs/note"}},
    "required": ["count"],
    "$defs": {"note": {"type": "string"}},
}


@pytest.fixture(autouse=True)
def one_attempt(user):
    user.env["APODEX_CLI_ATTEMPTS"] = "1"


def schema_file(user, schema, encoding="utf-8"):
    (user.root / "schema.json").write_text(json.dumps(schema), encoding=encoding)
    return user.root / "schema.json"


@pytest.mark.parametrize(
    ("required", "written"),
    [
        ("report.md", "report.md"),
        ("report.md", "/outputs/report.md"),
        ("/outputs/report.md", "/outputs/report.md"),
        ("../out/report.md", "/outputs/report.md"),
        ("{root}/out/a/report.md", "/outputs/a/report.md"),
        ("{root}/project/report.md", "report.md"),
    ],
)
def test_a_required_file_is_named_as_the_jail_or_the_host_does(user, required, written):
    flags = ("-y", "--outputs", user.root / "out", "--require", required.format(root=user.root))
    result = user.task(create(written, "# Report\n"), say("Written."), flags=flags)
    assert result["verified"]


def test_an_outputs_folder_inside_the_workspace_is_named_from_there(user):
    flags = ("-y", "--outputs", "out", "--require", "out/report.md")
    assert user.task(create("/outputs/report.md", "x"), say("Written."), flags=flags)["verified"]


def test_yesterdays_deliverable_does_not_count(user):
    flags = ("-y", "--outputs", user.root / "out", "--require", user.root / "out/report.md")
    assert user.task(create("/outputs/report.md", "Monday"), say("Written."), flags=flags)["verified"]
    result = user.task(say("It is there."), say("Really."), flags=flags)
    assert (result["exit_code"], result["verified"]) == (3, False)
    assert "has not been written" in result["checks"][0]["output"]


def test_a_required_file_must_parse_and_comes_back_on_resuming(user):
    result = user.task(create("a.json", "{"), say("Done."), say("Yes."), flags=("-y", "--require", "a.json"))
    assert (result["exit_code"], "does not parse" in result["checks"][0]["output"]) == (3, True)
    assert user.task(edit("a.json", "{", "{}"), say("Mended."), flags=("-y", "-c"))["verified"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_only_the_final_answer_is_held_to_the_schema(user, server, encoding):
    answer = {"count": 2, "note": "é\x1b\x7f\x9b\u202e"}
    server.will(bash("ls"), say("Two."), say('{"count": "two"}'), say(json.dumps(answer)))
    done = user.run("--endpoint", server.url, "--output-schema", schema_file(user, COUNT, encoding), "count")
    assert json.loads(done.out) == answer
    assert not set(done.out) & set("\x1b\x7f\x9b")
    assert ["response_format" in request for request in server.requests] == [False, False, True, True]


@pytest.mark.parametrize("schema", [COUNT, {}])
def test_an_answer_that_does_not_fit_is_unverified_and_stdout_stays_empty(user, server, schema):
    server.will(say("Two."), say("two"), say("still two"))
    done = user.run("--endpoint", server.url, "--output-schema", schema_file(user, schema), "count")
    assert (done.returncode, done.out) == (3, "")


def test_real_weights_answer_in_the_schema(user, small_gguf):
    user.env |= {"APODEX_CLI_SEED": "1", "APODEX_CLI_THREADS": "1"}
    colours = {"colour": {"enum": ["red", "blue"]}, "sure": {"type": "boolean"}}
    schema = {"type": "object", "properties": colours, "required": [*colours], "additionalProperties": False}
    flags = ("-y", "--model", small_gguf, "--output-schema", schema_file(user, schema))
    done = user.run(*flags, "What colour is the sky? Answer in one word.")
    assert done.returncode == 0, done.err
    assert json.loads(done.out)["colour"] in ("red", "blue")


def test_delivering_yesterdays_bytes_again_counts(user, tmp_path):
    flags = ("-y", "--outputs", tmp_path / "out", "--require", "sum.txt")
    for _ in range(2):
        assert user.task(bash("echo 5 > /outputs/sum.txt"), say("Done."), flags=flags)["verified"]


def test_a_small_model_is_made_to_write_a_deliverable_and_never_to_edit_its_source(user, server, project):
    user.env["APODEX_CLI_RESTARTS"] = "true"
    (project / "notes.txt").write_text("plums\n")
    script = create("a.md", "A"), say('{"b": 1}'), say("Done."), create("d.md", "D"), say("Done.")
    flags = ("--yes", "--require", "a.md", "--require", "b.json", "--require", "c.png")
    user.task(*script, flags=flags, text="Summarise notes.txt")
    offered = [json.dumps(request.get("tools")) for request in server.requests]
    assert '"enum": ["a.md"]' in offered[0] and (project / "b.json").read_text() == '{"b": 1}\n'
    assert len(offered) == 6 and not any("notes.txt" in tools for tools in offered)


def test_an_answer_nested_too_deeply_to_read_is_asked_for_again(user):
    flags = ("--output-schema", schema_file(user, COUNT))
    result = user.task(say("Two."), say("[" * 5000), say('{"count": 2}'), flags=flags)
    assert (result["status"], result["answer"]) == ("done", '{"count": 2}')


def test_the_command_to_carry_on_names_the_schema_file(user, server):
    path = schema_file(user, COUNT)
    server.will(bash("touch x"))
    done = user.run("--endpoint", server.url, "--output-schema", path, "count")
    assert (done.returncode, f"--output-schema={path}" in done.err) == (5, True)
