import json

import pytest

from tests.apodex_cli.scripted import bash, say


def one_line(done, code):
    assert done.returncode == code
    (line,) = done.err.splitlines()
    return line


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ((), 6, "apodex models pull"),
        (("--model", "gone.gguf"), 6, "gone.gguf"),
        (("--model", "calc.py"), 6, "GGUF"),
        (("--cwd", "gone"), 2, "--cwd gone"),
        (("--input", "gone"), 2, "gone does not exist"),
        (("--outputs", "calc.py"), 2, "not a folder"),
        (("--max-turns", "0"), 2, "--max-turns"),
        (("--endpoint", "localhost"), 2, "--endpoint"),
        (("--resume", "nothing"), 2, "apodex sessions"),
        (("--resume", "-y"), 2, "needs a session"),
        (("--endpoint", "http://me:secret@127.0.0.1:1/v1"), 2, "API_KEY"),
        (("--continue",), 2, "no session"),
        (("--mode", "agent_team", "--workers", "0"), 2, "--workers"),
        (("--bwrap", "--docker"), 2, "--bwrap or --docker"),
        (("--plan", "--check", "true"), 2, "--check"),
        (("--plan", "--require", "a.md"), 2, "--require"),
        (("--require", "../a.md"), 2, "must name a file"),
        (("--require", "/etc/passwd"), 2, "must name a file"),
        (("--require", ""), 2, "must name a file"),
        (("--output-schema", "gone.json"), 2, "Cannot read"),
        (("--batch", "calc.py"), 2, "Give no other"),
    ],
)
def test_bad_arguments_get_one_line(user, arguments, code, words):
    before = user.files()
    assert words in one_line(user.run("-p", *arguments, "go"), code)
    assert user.files() == before


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ("{", "not valid JSON"),
        ("[]", "must hold an object"),
        ('{"type": "text"}', "$.type"),
        ('{"$schema": [], "type": "string"}', "not a JSON Schema"),
        ('{"maximum": NaN}', "JSON"),
        ('{"items": {"$ref": "#/$defs/gone"}}', "gone"),
        ('{"properties": {"a": {"$ref": "other.json"}}}', "nothing is fetched"),
    ],
)
def test_a_bad_schema_is_refused_before_the_task(user, server, schema, words):
    (user.root / "schema.json").write_text(schema)
    done = user.run("--json", "--endpoint", server.url, "--output-schema", user.root / "schema.json", "go")
    assert words in one_line(done, 2)
    assert words in json.loads(done.out)["error"]
    assert not server.requests


@pytest.mark.parametrize(
    ("arguments", "size", "words"),
    [
        (("--input", "-", "-"), 1, "not both"),
        (("--input", "-", "--batch", "-"), 1, "not both"),
        (("--input", "-", "go"), 100_000_001, "100 MB"),
        (("-",), 1_000_001, "1 MB"),
        (("--batch", "-"), 0, "no task"),
        (("--batch", "gone"), 0, "Cannot read"),
        (("--batch", "-", "-c"), 0, "new session"),
    ],
)
def test_bad_use_of_stdin_gets_one_line_and_a_result(user, arguments, size, words):
    done = user.run("--json", *arguments, stdin=b"x" * size)
    assert words in one_line(done, 2)
    assert json.loads(done.out)["exit_code"] == 2


def test_a_truncated_model_gets_one_line_and_a_result(user, small_gguf, tmp_path):
    with small_gguf.open("rb") as whole:
        (tmp_path / "cut.gguf").write_bytes(whole.read(20_000_000))
    done = user.run("--json", "--model", tmp_path / "cut.gguf", "go")
    assert "cut.gguf" in one_line(done, 6)
    assert json.loads(done.out)["status"] == "setup"


def test_nothing_runs_without_a_jail(user, server):
    denying = user.root / "bin/bwrap"
    denying.parent.mkdir()
    denying.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    denying.chmod(0o755)
    for engine in ("podman", "docker"):
        denying.with_name(engine).symlink_to("/bin/false")
    user.env["PATH"] = f"{denying.parent}:{user.env['PATH']}"
    result = user.task(bash("touch made"))
    assert result["exit_code"] == 6
    assert not server.requests


@pytest.mark.parametrize(
    ("text", "words"),
    [("max_turns = 'many'", "max_turns"), ("max_trns = 1", "no such setting"), ("max_turns =", "TOML")]
    + [
        (f"{key} = 'x'", f"may not set {key}")
        for key in ("yes", "allow_net", "endpoint", "model", "mount", "env")
    ],
)
def test_a_projects_settings_are_checked_and_not_trusted(user, project, text, words):
    (project / ".apodex").mkdir()
    (project / ".apodex/config.toml").write_text(text)
    assert words in one_line(user.run("-p", "go"), 2)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_settings_in_another_encoding_get_the_remedy(user, project, encoding):
    (project / ".apodex").mkdir()
    (project / ".apodex/config.toml").write_text("max_turns = 3 # café", encoding=encoding)
    assert "Save it as UTF-8" in one_line(user.run("-p", "go"), 2)


def test_flags_outrank_the_environment_then_the_project_then_the_user(user, project, server):
    def reply_limit(*flags):
        user.task(say("Hi."), flags=flags)
        return server.requests[-1]["max_tokens"]

    for folder, limit, encoding in [
        (user.root / "config/apodex-cli", 101, "utf-8"),
        (project / ".apodex", 102, "utf-8-sig"),
    ]:
        folder.mkdir(parents=True)
        (folder / "config.toml").write_text(f"max_tokens = {limit}\r\n", encoding=encoding)
        assert reply_limit() == limit
    user.env["APODEX_CLI_MAX_TOKENS"] = "103"
    assert reply_limit() == 103
    assert reply_limit("--max-tokens", "104") == 104
