"""Has the functions that a task changes or adds regenerated, and merges them into their files.

What the model leaves out stays as it is. Asked for a whole file, a small model drops the rest of it.
"""

import ast
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from apodex_cli.code.functions import Definition, definitions, imports_needed, parsed
from apodex_cli.code.roles import is_named, is_test_file
from apodex_cli.documents.lines import bare_lines, indent_of
from apodex_cli.session.jail_paths import short_name

_MOST_CHARACTERS = 5000


@dataclass(frozen=True)
class Revision:
    files: Mapping[str, str]
    home: str | None
    """Where a new function goes."""

    def merged(self, code: str) -> list[dict[str, str]]:
        """The arguments of a call for each file that the code changes."""
        texts, module = dict(self.files), parsed(code)
        for new in definitions(module):
            owners = [name for name, text in texts.items() if _namesakes(text, new)]
            source = textwrap.dedent("\n".join(bare_lines(code)[new.lineno - 1 : new.end_lineno]))
            if len(owners) == 1 and len(olds := _namesakes(texts[owners[0]], new)) == 1:
                texts[owners[0]] = _replaced(texts[owners[0]], olds[0], new, source)
            elif not owners and self.home and new in module.body and not new.name.startswith("test"):
                texts[self.home] = _added(texts[self.home], source)
        return [
            {"path": name, "content": _with_imports(text, module)}
            for name, text in texts.items()
            if ast.dump(parsed(text)) != ast.dump(parsed(self.files[name]))
        ]


def revision(files: Mapping[str, str], task: str) -> Revision | None:
    code = {
        short_name(path): text
        for path, text in files.items()
        if PurePosixPath(path).suffix == ".py" and not is_test_file(path) and any(definitions(parsed(text)))
    }
    if not 0 < sum(map(len, code.values())) <= _MOST_CHARACTERS:
        return None
    homes = [name for name in code if is_named(name, task)] or list(code)
    return Revision(code, homes[0] if len(homes) == 1 else None)


def _namesakes(text: str, new: Definition) -> list[Definition]:
    return [old for old in definitions(parsed(text)) if old.name == new.name]


def _replaced(text: str, old: Definition, new: Definition, source: str) -> str:
    """The decorators stay, and so does a docstring that the new code lacks."""
    lines = bare_lines(text)
    fresh = textwrap.indent(source, indent_of(lines[old.lineno - 1])).split("\n")
    start = new.body[0].lineno - new.lineno
    if start and ast.get_docstring(old) and not ast.get_docstring(new):
        fresh.insert(start, f"{indent_of(fresh[start])}{ast.get_source_segment(text, old.body[0])}")
    return "\n".join([*lines[: old.lineno - 1], *fresh, *lines[old.end_lineno :], ""])


def _added(text: str, source: str) -> str:
    """After the last definition, and so before any code that runs the file."""
    lines, body = bare_lines(text), parsed(text).body
    ends = [node.end_lineno or 0 for node in body if isinstance(node, Definition | ast.ClassDef)]
    end = max(ends, default=len(lines))
    return "\n".join([*lines[:end], "", "", source, *lines[end:], ""])


def _with_imports(text: str, offered: ast.Module) -> str:
    module, lines = parsed(text), bare_lines(text)
    if not (needed := imports_needed(module, offered)):
        return text
    head = [node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)]
    after = head[-1:] or module.body[: ast.get_docstring(module) is not None]
    at = (after[0].end_lineno or 0) if after else int(text.startswith("#!"))
    return "\n".join([*lines[:at], *needed, *lines[at:], ""])
