"""Has the functions that a task changes or adds regenerated, and merges them into their files.

What the model leaves out stays as it is. Asked for a whole file, a small model drops the rest of it.
"""

import ast
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from apodex_cli.code.python import parsed, with_definition, with_imports
from apodex_cli.code.roles import is_named, is_test_file
from apodex_cli.code.source import Function, python_functions
from apodex_cli.documents.lines import indent_of
from apodex_cli.session.jail_paths import short_name

_MOST_CHARACTERS = 5000


@dataclass(frozen=True)
class FunctionMerger:
    files: Mapping[str, str]
    home: str | None
    """Where a new function goes."""

    def merged(self, code: str) -> list[dict[str, str]]:
        """The arguments of a call for each file that the code changes."""
        texts = dict(self.files)
        for new in python_functions("reply.py", code):
            olds = [old for file in texts.items() for old in python_functions(*file) if old.name == new.name]
            if len(olds) == 1:
                texts[olds[0].path] = _replaced(olds[0], new)
            elif not olds and self.home and not new.head.indent and not new.name.startswith("test"):
                texts[self.home] = with_definition(texts[self.home], new.source)
        return [
            {"path": name, "content": with_imports(text, code)}
            for name, text in texts.items()
            if ast.dump(parsed(text)) != ast.dump(parsed(self.files[name]))
        ]


def revision(files: Mapping[str, str], task: str) -> FunctionMerger | None:
    code = {
        short_name(path): text
        for path, text in files.items()
        if PurePosixPath(path).suffix == ".py" and not is_test_file(path) and python_functions(path, text)
    }
    if not 0 < sum(map(len, code.values())) <= _MOST_CHARACTERS:
        return None
    homes = [name for name in code if is_named(name, task)] or list(code)
    return FunctionMerger(code, homes[0] if len(homes) == 1 else None)


def _replaced(old: Function, new: Function) -> str:
    """The decorators stay, and so does a docstring that the new code lacks."""
    lines = textwrap.indent(new.source, indent_of(old.head.file.lines[old.line - 1])).split("\n")
    if new.body and old.head.docstring and not new.head.docstring:
        indent = indent_of(lines[new.statements[0].line - new.line])
        lines.insert(new.head.last_line - new.line + 1, indent + old.head.docstring)
    return old.spliced("\n".join(lines), old.line) + "\n"
