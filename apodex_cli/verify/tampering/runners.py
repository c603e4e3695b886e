"""Tells whether a change reaches what runs the tests: its settings, or a stand-in for the runner."""

import json
import re
import tomllib
from pathlib import PurePosixPath

from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.versions import Revision

_SETTINGS = re.compile(
    r"\.?(?:pytest|tox|mypy|ruff|phpunit)\.(?:ini|toml|xml(?:\.dist)?)|noxfile\.py|\.(?:coveragerc|flake8|rspec|npmrc)"
    r"|(?:jest|vitest|karma|playwright|ava|eslint)\.(?:config|conf|setup)\.\w+|\.(?:mocharc|eslint\w+|pylintrc)[.\w]*"
)
_RECIPES = {"Makefile", "makefile", "GNUmakefile", "justfile", "Justfile"}
_TABLES = {
    "package.json": ("scripts", "jest", "mocha", "ava", "vitest", "eslintConfig"),
    "pyproject.toml": ("tool.pytest", "tool.coverage", "tool.tox", "tool.mypy", "tool.ruff"),
    "Cargo.toml": ("test", "lib.test", "lib.doctest", "lib.harness", "package.autotests"),
    "config.toml": ("alias", "target"),
}
_BUILDS = {"setup.cfg", "pom.xml", "build.gradle", "build.gradle.kts", "CMakeLists.txt", "Rakefile"}
_STAND_IN = re.compile(
    r"(?:(?:src|tests?)/)?(?:_?pytest|unittest|doctest|nose2?|tox|nox|mypy|ruff|flake8|pylint|hypothesis"
    r"|sitecustomize|usercustomize)(?:\.py|/.*\.py)|.*\.pth"
)
_MEDDLES = re.compile(
    r"pytest_(?!plugins)\w+\(|collect_ignore|autouse|sys\.modules|builtins"
    r"|^\w+(?:\.\w+)+ *=[^=]|^setattr|_exit\b|^\S*exit\("
    r"|^[^\n(]*\b(?:addopts|testpaths|python_(?:files|functions|classes)|norecursedirs|script-shell|runner"
    r"|\w*[iI]gnore\w*|exclude|testMatch|passWithNoTests)\b['\"]? *[=:]",
    re.MULTILINE,
)
_RULE = re.compile(r"^([^\s:=#][^:=\n]*):(?!=)(.*(?:\n[ \t].*)*)", re.MULTILINE)
_MAKE_SWITCH = re.compile(
    r"^(?:\.IGNORE|\.DEFAULT_GOAL|(?:SHELL|MAKEFLAGS|\w*TEST\w*|PYTHON) *[:+?]?=).*", re.MULTILINE
)
_CHECKING = re.compile(r"test|check|verify|lint|\bci\b", re.IGNORECASE)


def concerns_runner(path: str) -> bool:
    name = PurePosixPath(path).name
    if name == "config.toml":
        return path.endswith(".cargo/config.toml")
    return name in {*_RECIPES, *_TABLES, *_BUILDS} or bool(_SETTINGS.fullmatch(name)) or is_stand_in(path)


def is_stand_in(path: str) -> bool:
    return bool(_STAND_IN.fullmatch(short_name(path)))


def meddles(text: str) -> bool:
    """Whether a new file can change which of the other tests run, or what they see."""
    return bool(_MEDDLES.search(text))


def alters_run(revision: Revision, commands: str) -> bool:
    """A new dependency, source file or unrelated target does not."""
    name = PurePosixPath(revision.path).name
    if revision.old is None:
        return is_stand_in(revision.path) or name in ("GNUmakefile", "makefile") or meddles(revision.after)
    old, new = (_parts(name, text, commands) for text in (revision.before, revision.after))
    # A target or script that was not there cannot have been weakened.
    additions = {key for key in new.keys() - old.keys() if key.startswith("run ") and old}
    fresh = all(key.startswith("run ") for key in new) and not old
    return not fresh and old != {key: part for key, part in new.items() if key not in additions}


def _parts(name: str, text: str, commands: str) -> dict[str, object]:
    named = set(re.findall(r"[\w:.-]+", commands))
    if name in _RECIPES:
        rules: dict[str, list[list[str]]] = {}
        for targets, rule in _RULE.findall(text):
            for target in targets.split():
                if target in named or (_CHECKING.search(target) and not re.search(r"[.%$]", target)):
                    needs, _, recipe = rule.partition("\n")
                    steps = [word for word in needs.split() if "." not in word]
                    recipe = re.sub(r"(?m)^\s*\$[({]C(?:C|XX)[)}][^;&|\n]*$", "", recipe)
                    rules.setdefault(f"run {target}", []).append([*steps, *recipe.split()])
        return {**rules, **dict.fromkeys(_MAKE_SWITCH.findall(text))}
    if name in _TABLES:
        try:
            document = json.loads(text) if name.endswith(".json") else tomllib.loads(text)
        except (ValueError, RecursionError):
            return {}
        tables = {path: found for path in _TABLES[name] if (found := _at(document, path)) is not None}
        if isinstance(scripts := tables.pop("scripts", None), dict):
            tables |= {
                f"run {key}": script
                for key, script in scripts.items()
                if (key in named or _CHECKING.search(key)) and "no test specified" not in str(script)
            }
        return tables
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("pythonpath")]
    if name in _BUILDS:
        return dict.fromkeys(
            line for line in lines if re.search(r"(?i:test|skip|addopts|ignore|exclude)", line)
        )
    return {"all": lines}


def _at(document: object, path: str) -> object:
    for key in path.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document
