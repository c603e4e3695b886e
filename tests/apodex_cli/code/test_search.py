"""The search_code tool."""

import subprocess

import pytest

from tests.apodex_cli.scripted import call, say


@pytest.fixture
def search(user, server, project):
    def search(files, pattern):
        for name, data in {**{f"pad/{number}.txt": b"" for number in range(45)}, **files}.items():
            (project / name).parent.mkdir(exist_ok=True)
            (project / name).write_bytes(data)
        user.task(call("search_code", pattern=pattern), say("Found."))
        return server.results[0]

    return search


def test_definitions_come_first_and_then_source(search):
    files = {
        "a.md": b"Call parse_date.\n",
        "a_test.go": b"var x = parse_date()\n",
        "use.py": b"parse_date()\n",
        "z.rs": b"fn parse_date() {}\n",
    }
    found = [line.partition(":")[0] for line in search(files, "parse_date").splitlines()]
    assert found == ["z.rs", "use.py", "a.md", "a_test.go"]


def test_a_hit_on_a_long_line_shows_the_match_and_hides_no_other(search):
    files = {"bundle.js": "var ä=1;".encode() * 150_000 + b"openLocker();\n", "z.js": b"openLocker();\n"}
    found = search(files, "openLocker")
    assert (found.count("openLocker()"), len(found) < 400) == (2, True)


@pytest.mark.parametrize(
    "files",
    [
        {".gitignore": b"made.txt\n", "made.txt": b"needle\n"},
        {"made.txt": "needle\n".encode("utf-16")},
        {"made.txt": b"\0\1needle\n"},
    ],
)
def test_a_match_in_what_is_skipped_is_told_of(search, files):
    found = search(files, "needle")
    assert (found.startswith("It is only in"), "made.txt" in found) == (True, ".gitignore" not in files)


def test_a_tracked_file_is_searched_though_a_rule_ignores_it(search, project):
    (project / "kept.log").write_text("needle\n")
    subprocess.run(["git", "add", "kept.log"], cwd=project, check=True)
    assert search({".gitignore": b"*.log\n"}, "needle") == "kept.log:1: needle"


def test_no_match_is_not_said_where_there_may_be_one(search):
    assert "legacy encodings" in search({"old.txt": "Größe\n".encode("cp1252")}, "Größe")
