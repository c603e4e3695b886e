"""What the manual names is there: pages, headings, source files, commands, flags and settings."""

import re
import shlex
from typing import get_args

import pytest
import typer

from apodex_cli.app.settings import Preferences, Settings
from apodex_cli.cli.main import agent, subcommands
from apodex_cli.frontends.repl.commands import COMMANDS as SLASH_COMMANDS
from apodex_cli.session.events import Logged
from tests.docs import exemptions
from tests.docs.pages import PAGES, ROOT, SHELLS, calls

every_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
SOURCE = re.compile(
    r"(\./)?(apodex_cli|inference|sandbox|checkpoints|quant|tests|scripts|benchmarks|requirements|docs|\.ci)/[\w./-]*"
    r"|(\./)?install\.sh"
)
IN_OTHER_FOLDERS = {"tests/test.sh"}
"""Paths of a task folder that look like the project's."""


def lines(page):
    return [piece.text for block in page.blocks if block.language in SHELLS for piece in block.pieces]


def parse(arguments):
    """As `apodex` would, without running the command."""
    root = typer.main.get_command(subcommands)
    command = root if arguments and arguments[0] in root.commands else typer.main.get_command(agent)
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    command.make_context("apodex", [word for word in arguments if word != "--help"])


def first_column(page, heading):
    """The code in the first cells of a section's tables, table by table."""
    section = re.search(rf"(?ms)^#+ {heading}\n(.*?)(^#|\Z)", (ROOT / page).read_text("utf-8"))[1]
    return [
        {name for row in table.splitlines() for name in re.findall(r"`([/\w]+)", row.split(" | ")[0])}
        for table in re.findall(r"(?m)^\|---.*\n((?:\|.*\n)+)", section)
    ]


@every_page
def test_links_and_anchors_resolve(page):
    broken = []
    for link in page.links:
        if not re.match(r"\w+:", link):
            file, _, anchor = link.partition("#")
            target = ((ROOT / page.name).parent / file).resolve() if file else ROOT / page.name
            other = PAGES.get(str(target.relative_to(ROOT)))
            if not target.exists() or (anchor and not (other and anchor in other.anchors)):
                broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    assert PAGES.keys() - {"README.md", *PAGES["README.md"].links} == set()


def test_pages_that_the_source_names_exist():
    folders = ("apodex_cli", "inference", "sandbox", "checkpoints", "quant", "scripts", "benchmarks")
    files = [ROOT / "install.sh", *(path for name in folders for path in (ROOT / name).rglob("*.[ps][yh]"))]
    named = {name for path in files for name in re.findall(r"docs/[\w-]+\.md", path.read_text("utf-8"))}
    assert named and named - PAGES.keys() == set()


@every_page
def test_source_paths_exist(page):
    words = {word for text in [*page.code, *lines(page)] for word in text.split()}
    missing = {word for word in words if SOURCE.fullmatch(word) and not (ROOT / word).exists()}
    assert missing - IN_OTHER_FOLDERS == set()


def test_the_architectures_files_exist():
    """It names the product's own without the package."""
    paths = [code for code in PAGES["docs/architecture.md"].code if re.fullmatch(r"\w[\w/]*(/|\.py)", code)]
    missing = [
        path for path in paths if not ((ROOT / path).exists() or (ROOT / "apodex_cli" / path).exists())
    ]
    assert paths and missing == []


@every_page
def test_apodex_accepts_each_command_line(page):
    for line in lines(page):
        for program, *arguments in calls(line):
            if program.rpartition("/")[2] == "apodex":
                parse(arguments)


@every_page
def test_commands_in_the_text_name_real_subcommands_and_flags(page):
    """They may leave out arguments, so only their names are checked."""
    for code in page.code:
        if code.startswith("apodex "):
            words = calls(code)[0][1:]
            command = typer.main.get_command(subcommands)
            if not re.fullmatch("[a-z]+", words[0]):
                command = typer.main.get_command(agent)
            while words and words[0][0] != "-" and hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
            assert {word for word in words if word.startswith("--")} <= {*flags, "--help"}, code


@every_page
def test_benchmarks_have_the_flags_that_they_are_given(page):
    for text in [*page.code, *lines(page)]:
        if text.startswith("python benchmarks/"):
            _, script, *arguments = shlex.split(text, comments=True)
            source = (ROOT / script).read_text("utf-8")
            assert [flag for flag in arguments if flag[:2] == "--" and f'"{flag}"' not in source] == [], text


def test_no_exemption_is_left_over():
    every = [line for page in PAGES.values() for line in lines(page)]
    patterns = [*exemptions.BLOCKS, *exemptions.COMMANDS]
    assert [each for each in patterns if not any(re.search(each, line) for line in every)] == []


def test_the_settings_are_listed_by_who_may_set_them():
    (projects,) = first_column("docs/settings.md", "Project settings")
    (own,) = first_column("docs/settings.md", "User settings")
    assert projects == Preferences.model_fields.keys()
    assert own == Settings.model_fields.keys() - projects


def test_the_prompts_commands_are_listed():
    assert first_column("docs/usage.md", "Slash commands") == [set(SLASH_COMMANDS)]


def test_the_logs_events_are_listed():
    types = {event.model_fields["type"].default for event in get_args(get_args(Logged)[0])}
    assert first_column("docs/formats.md", "Session log") == [types]
