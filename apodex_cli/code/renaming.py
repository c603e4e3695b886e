"""Renames a definition and its uses, where their spelling is enough to tell them from anything else."""

import re
from collections.abc import Sequence, Set
from pathlib import PurePosixPath

from apodex_cli.code.index import CodeIndex
from apodex_cli.code.retrieval import defining
from apodex_cli.code.source import Source
from apodex_cli.code.words import code_names, words

_RECEIVER = re.compile(r"(?:(\w{1,80})[\w.]{0,200}|[)\]\"'])?(?:\.|->|::)$")
_IMPORT = re.compile(r"^\s*(?:from (\w+)[\w.]* import|import(?= (\w+))) (\([^)]*|.*)", re.MULTILINE)
_OWN = {"self", "cls", "this", "exports", "module"}


def renamed(index: CodeIndex, sources: Sequence[Source], old: str, new: str) -> dict[Source, str] | None:
    """None if the new name is taken, or the old one is a plain word that may be something else's too."""
    homes = [(file, each) for file in defining(index, old) for each in file.definitions if each.name == old]
    owners = {part for file, _ in homes for part in PurePosixPath(file.path).with_suffix("").parts}
    owners |= {each.parent.name for _, each in homes if each.parent}
    is_distinct = old in code_names(old)
    if not is_distinct and sum(each.kind != "value" for _, each in homes) > 1:
        return None
    modules = {part for name in index.names for part in PurePosixPath(name).with_suffix("").parts}
    # In a string it is the definition's name only after its module's, as in an entry point or a mock.
    qualified = re.compile(rf"(?<![\w$])((?:{'|'.join(map(re.escape, owners))})[.:]){old}(?![\w$])")
    alone = re.compile(rf"(?<![\w$]){old}(?![\w$])")
    texts = {}
    for source in sources:
        lines, foreign = list(source.lines), _foreign_names(source, modules)
        places = sorted(source.places_of(old), reverse=True)
        if places and any(source.places_of(new)):
            return None
        for line, column in places:
            text = lines[line - 1]
            receiver = _RECEIVER.search(text, max(column - 300, 0), column)
            if (receiver[1] if receiver else old) in foreign:
                continue
            if receiver and not is_distinct and receiver[0].rstrip(".->:") not in owners | _OWN:
                return None
            lines[line - 1] = text[:column] + new + text[column + len(old) :]
        exports = [range(each.line, each.end + 1) for each in source.definitions if each.name == "__all__"]
        for at, text in enumerate(lines, 1):
            is_name = (is_distinct and at in source.prose) or any(at in each for each in exports)
            lines[at - 1] = alone.sub(new, text) if is_name else qualified.sub(rf"\g<1>{new}", text)
        texts[source] = "\n".join([*lines, ""])
    return texts


def _foreign_names(source: Source, modules: Set[str]) -> set[str]:
    """What a Python file imports from outside the project."""
    imports = _IMPORT.findall(source.text) if source.path.endswith(".py") else ()
    return {name for one, other, names in imports if (one or other) not in modules for name in words(names)}
