"""What a file is to a project and its test run, going by its path."""

import re
from pathlib import PurePosixPath

from apodex_cli.code.languages import is_code
from apodex_cli.session.jail_paths import short_name

_TEST_FOLDER = re.compile(
    r"(?:(?:unit|integration|e2e)[_-]?)?tests?|specs?|__tests__|__snapshots__|__mocks__|__fixtures__"
    r"|test[_-]?data|fixtures|goldens?|.+\.tests",
    re.IGNORECASE,
)
_TEST_NAME = re.compile(
    r"(?i:tests?(?:[_.-].+)?|.+[_.-](?:tests?|spec|unittest)\.\w+|.+\.(?:snap|golden|bats|feature))"
    r"|\w+(?:Tests?|Spec)\.\w+|Test[A-Z]\w*\.\w+|conftest\.py"
)
_CHECK_NAME = re.compile(
    r"(?:^|[_.-])(?:check|checks|verify|validate|grade|runtests|lint|ci|expected|want|golden)(?:[_.-]|$)"
)
_DERIVED = re.compile(
    r"(?i)(?:^|/)(?:dist|build|[^/]+\.egg-info)/|\.(?:min\.js|d\.ts|pyi)$|(?:^|/)(?:changelog|changes|history|pkg-info)(?:\.(?:md|rst|txt))?$"
)
_ASIDE = re.compile(r"(?:^|/)(?:docs?|examples?|samples?|benchmarks?|demos?)/")
_PROSE = {".md", ".rst", ".adoc"}


def is_test_file(path: str) -> bool:
    """A test, or the data that one expects. The path is relative to the workspace, or a path in the jail."""
    file = PurePosixPath(short_name(path))
    if file.is_absolute():
        return False
    if any(map(_TEST_FOLDER.fullmatch, file.parts[:-1])):
        return True
    return file.suffix not in _PROSE and bool(_TEST_NAME.fullmatch(file.name))


def weight(path: str) -> float:
    """How likely a request is to be about it, where the project's own source has 1."""
    if is_test_file(path) or _DERIVED.search(path):
        return 0.4
    return 1 if is_code(path) and not _ASIDE.search(path) else 0.6


def is_check_file(path: str, commands: str) -> bool:
    """A script or an expected result that the commands name. What else they name is what they try out."""
    file = PurePosixPath(path)
    return bool(_CHECK_NAME.search(file.name)) and is_named(path, commands)


def is_named(path: str, text: str) -> bool:
    file = PurePosixPath(path)
    module = rf"|-m (?:\w+\.)*{re.escape(file.stem)}" if file.suffix == ".py" else ""
    return bool(re.search(rf"(?<![\w.-])(?:{re.escape(file.name)}{module})(?![\w-]|\.\w)", text))
