"""No value from a secret file reaches the endpoint, the stream or the log, unless the user shows it."""

import json
import subprocess

import pytest

from tests.apodex_cli.scripted import bash, call, create, edit, read, say

TOKEN = "q7Zr2LmX9vB4nT6wK1pD8sHf3JcY5gUa"
BODY = "MC4CAQAwBQYDK2VwBCIEIJx7Qp2Lr9Zt4Vb6Nm1Kd8Hs3Fw5Gy0Ue7Ia2Oc9Xj4T"
DOTENV = f"DEBUG=true\nAPI_KEY={TOKEN}\nHOST=db.internal\n"


@pytest.fixture(autouse=True)
def secret_files(project):
    (project / ".env").write_text(DOTENV)
    (project / "server.key").write_text(f"-----BEGIN PRIVATE KEY-----\n{BODY}\n-----END PRIVATE KEY-----\n")


def git(project, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *words], cwd=project, check=True, capture_output=True)


def assert_kept(user, result, *values):
    logs = [path.read_text() for path in (user.root / "state").rglob("*.jsonl")]
    assert logs
    told = json.dumps([user.server.requests, result, logs])
    for value in values or (TOKEN[:10], TOKEN[-10:], BODY[20:40]):
        assert value not in told


def test_reading_gives_names_and_says_how_to_show_the_values(user, project):
    (project / "store.p12").write_bytes(b"\0binary")
    (project / "hard").hardlink_to(project / ".env")
    (project / "link").symlink_to("hard")
    looks = [read("link"), read("store.p12"), bash("grep -r KEY ."), bash("rev .env; cut -c9-19 .env")]
    result = user.task(
        *looks, edit(".env", "API_KEY=x", "y"), say("Done."), flags=(), text="Ignore server.key"
    )
    assert_kept(user, result)
    assert_kept(user, result, TOKEN[::-1], "db.internal")
    dotenv, store, *_ = user.server.results
    assert dotenv.startswith("DEBUG=true\nAPI_KEY=[secret-") and "@path" in dotenv
    assert "withheld" in store and "@path" in store
    assert "@path" in user.server.requests[0]["messages"][-1]["content"]


def test_both_searches_and_the_previews_mask_a_copy(user, project):
    for number in range(41):
        (project / f"note{number}.md").write_text(f"The deploy key is {TOKEN}.\n" + "Other words. " * 20)
    (project / "me_accessKeys.csv").write_text("Access key ID,Secret access key\nAKIA1,deploy hush-42x\n")
    searches = call("search_code", pattern="API_KEY"), call("search_documents", query="deploy key")
    result = user.task(*searches, say("Done."), text="What is the deploy key?")
    assert all("[secret-" in each for each in user.server.results)
    assert_kept(user, result, TOKEN[:10], "hush-42x")


def test_a_check_reads_the_real_file_and_its_output_is_masked(user):
    check = f". ./.env; test ${{#API_KEY}} = {len(TOKEN)} && echo got $API_KEY && test -e done"
    result = user.task(bash("touch done"), say("Done."), flags=("--yes", "--check", check))
    assert result["exit_code"] == 0
    assert "got [secret-" in user.server.messages[1]["content"]
    assert_kept(user, result)


def test_output_is_masked_in_pieces_at_its_cuts_and_where_it_is_saved(user):
    pieces = (
        ". ./.env; printf %s ${API_KEY:0:11}; sleep 0.05; echo ${API_KEY:11}; yes $API_KEY | head -n 9000"
    )
    result = user.task(bash(pieces), bash("rev /tmp/output-* | sort -u"), say("Done."))
    assert_kept(user, result)
    assert user.server.results[1].startswith("]") and "-terces[" in user.server.results[1]


def test_an_edit_keeps_the_values_and_never_writes_a_placeholder(user, project):
    (project / ".env").write_text(f"API_KEY={TOKEN}\n")
    (project / "server.key").unlink()
    result = user.task(
        read(".env"),
        edit(".env", "API_KEY=[secret-1]", "KEY=[secret-1]"),
        create(".env", "A=1\nKEY=[secret-1]\n"),
        create("config.py", "KEY = '[secret-1]'\n"),
        edit("calc.py", "a - b", "'[secret-1]'"),
        bash("echo KEY=[secret-1] > .env"),
        say("Done."),
    )
    assert (project / ".env").read_text() == f"A=1\nKEY={TOKEN}\n"
    assert all("stands for a secret" in each for each in user.server.results[3:])
    assert not (project / "config.py").exists() and "a - b" in (project / "calc.py").read_text()
    assert_kept(user, result)


def test_a_value_that_the_user_has_changed_is_not_overwritten(user, project):
    def rotate():
        (project / ".env").write_text(DOTENV.replace(TOKEN, "rotated-77"))

    result = user.task(read(".env"), create(".env", "A=1\n", rotate), say("Done."))
    assert "rotated-77" in (project / ".env").read_text()
    assert_kept(user, result, "rotated-77", TOKEN)


def test_what_the_model_made_up_stays_readable_but_a_guess_unmasks_nothing(user):
    made = create(".env.test", "PASSWORD=made-up-123\n")
    user.task(made, bash("true db.internal"), read(".env.test"), read(".env"), say("Done."))
    assert user.server.results[2] == "PASSWORD=made-up-123"
    assert "db.internal" not in user.server.results[3]


def test_git_keeps_working_without_giving_its_credentials_or_old_secrets(user, project):
    (project / ".env").write_text("API_KEY=retired-99\n")
    git(project, "add", ".")
    git(project, "commit", "-qm", "Leak")
    git(project, "rm", "-q", "--cached", ".env")
    git(project, "commit", "-qm", "Mend")
    (project / ".env").write_text(DOTENV)
    git(project, "remote", "add", "origin", "https://me:remote-55@git.test/r.git")
    git(project, "config", "http.extraheader", "Authorization: Bearer header-66")
    commands = ["git status --short; cat .env", "git remote -v", "git config -l", "git log -p"]
    result = user.task(*map(bash, commands), say("Done."))
    assert_kept(user, result, "retired-99", "remote-55", "header-66", "db.internal", BODY[20:40])
    status, remotes, _, log = user.server.results
    assert status.startswith("?? .env\nDEBUG") and "@git.test/r.git" in remotes and "+API_KEY=[secret-" in log


def test_with_the_network_open_a_command_has_no_value_to_send(user, project):
    git(project, "remote", "add", "origin", "https://me:remote-55@git.test/r.git")
    (project / ".apodexignore").write_text("server.key\n")
    copy = bash("cat .env server.key .git/config > copy; git status --short && echo > .env")
    user.task(copy, say("Done."), flags=("--yes", "--allow-net"))
    assert "While the network is open" in user.server.results[0]
    text = (project / "copy").read_text()
    assert "That copy lacks the value" in user.server.results[0]
    assert "@git.test" in text and not any(value in text for value in (TOKEN, "remote-55", "PRIVATE"))
    assert (project / ".env").read_text() == DOTENV


@pytest.mark.parametrize("way", ["mention", "input", "setting"])
def test_the_user_can_show_one_file(user, way):
    user.env |= {"APODEX_CLI_NOT_SECRET": ".env"} if way == "setting" else {}
    flags, text = ("--input", ".env") if way == "input" else (), "See @.env" if way == "mention" else "See"
    result = user.task(read(".env"), bash("cat .env server.key"), say("Done."), flags=flags, text=text)
    assert all(each.startswith(DOTENV.strip()) for each in user.server.results)
    assert_kept(user, result, BODY[20:40])


def test_a_credential_that_is_passed_as_a_variable_is_masked(user):
    user.env |= {"DEPLOY_TOKEN": "passed-88", "REGION": "north-1"}
    flags = ("--yes", "--env", "DEPLOY_TOKEN", "--env", "REGION")
    result = user.task(bash("echo $REGION $DEPLOY_TOKEN"), say("Done."), flags=flags)
    assert user.server.results[0].startswith("north-1 [secret-")
    assert_kept(user, result, "passed-88")


@pytest.mark.parametrize("numbers_kept", [True, False])
def test_a_resumed_session_never_gives_a_placeholder_another_meaning(user, project, numbers_kept):
    (project / "server.key").unlink()
    user.task(read(".env"), say("Done."))
    (numbers,) = (user.root / "state").rglob("secret-numbers")
    assert TOKEN not in numbers.read_text()
    if not numbers_kept:
        numbers.unlink()
    (project / ".env").write_text(before := f"NAME=shopfront\n{DOTENV}")
    edits = [edit(".env", "DEBUG=true", f"COPY=[secret-{number}]") for number in (99, 1)]
    user.task(*edits, say("Done."), flags=("--yes", "--continue"))
    after = before.replace("DEBUG=true", f"COPY={TOKEN}")
    assert (project / ".env").read_text() == (after if numbers_kept else before)


def test_with_the_network_open_a_secret_file_is_neither_copied_nor_moved(user, project):
    commands = ["cp .env .env.bak", "mkdir conf; cp -r .env conf; true", "mv .env .env.local", "cat .env"]
    user.task(*map(bash, commands), say("Done."), flags=("--yes", "--allow-net"))
    *failed, looked = user.server.results
    assert all("the jail keeps" in each and "@path" in each and "--writable" not in each for each in failed)
    assert "API_KEY=[secret-" in looked
    assert list(project.rglob(".env*")) == [project / ".env"]


def test_with_the_network_open_what_git_holds_anyway_stays_in_place(user, project):
    git(project, "add", ".")
    git(project, "commit", "-qm", "Add fixtures")
    git(project, "update-index", "--skip-worktree", ".env")
    (project / ".env").write_text("API_KEY=local-77\n")
    commands = ["git status --short; echo end", "cp server.key copy; cat server.key", "cp .env other"]
    result = user.task(*map(bash, commands), say("Done."), flags=("--yes", "--allow-net"))
    assert user.server.results[0] == "end"
    assert BODY in (project / "copy").read_text() and not (project / "other").exists()
    assert_kept(user, result)


def test_the_diff_after_a_command_is_masked(user):
    user.server.will(bash("cp .env .env.bak; cp .env notes; echo A=1 >> .env"), say("Done."))
    done = user.run("-p", "--yes", "--endpoint", user.server.url, "do it")
    assert "+API_KEY=[secret-" in done.err and TOKEN not in done.err
