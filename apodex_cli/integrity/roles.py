"""What a file is to a test run, going by its path."""

import re
from pathlib import PurePosixPath

_TEST_FOLDER = re.compile(
    r"(?:(?:unit|integration|e2e)[_-]?)?tests?|specs?|__tests__|__snapshots__|__mocks__|__fixtures__"
    r"|test[_-]?data|fixtures|goldens?|.+\.tests",
    re.IGNORECASE,
)
_TEST_NAME = re.compile(
    r"(?i:tests?(?:[_.-].+)?|.+[_.-](?:tests?|spec|unittest)\.\w+|.+\.(?:snap|golden|bats|feature))"
    r"|\w+(?:Tests?|Spec)\.\w+|Test[A-Z]\w*\.\w+|conftest\.py"
)
_PROSE = {".md", ".rst", ".adoc"}


def is_test_file(path: str) -> bool:
    """A test, or the data that one expects. The path is relative to the workspace, or a path in the jail."""
    file = PurePosixPath(path.removeprefix("/workspace/"))
    if file.is_absolute():
        return False
    if any(map(_TEST_FOLDER.fullmatch, file.parts[:-1])):
        return True
    return file.suffix not in _PROSE and bool(_TEST_NAME.fullmatch(file.name))
