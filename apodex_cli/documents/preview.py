"""What the first message shows of the documents, since a small model answers before it looks."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from apodex_cli.documents import kinds, views
from apodex_cli.documents.document import Document
from apodex_cli.documents.library import DocumentFile, Library
from apodex_cli.session.jail_paths import short_name

_OUTLINED = 12
_LEAST_SHARE = 500
_HITS = 3
_SECONDS = 15
_OCR_SECONDS = 10


@dataclass(frozen=True)
class Preview:
    outlines: Sequence[str] = ()
    passages: str = ""


async def preview(
    library: Library,
    entries: Sequence[DocumentFile],
    material: Sequence[DocumentFile],
    task: str,
    char_budget: int,
) -> Preview:
    """Of the documents that the task names, and of the user's material. With no room, only their titles."""
    task = unicodedata.normalize("NFC", task)
    named = [each for each in entries if kinds.suffix(each.path) not in kinds.PROSE and is_named(each, task)]
    subjects = list(dict.fromkeys([*named, *material]))
    if not subjects:
        return Preview()
    parsed = await library.parsed(subjects[:_OUTLINED], _SECONDS, _OCR_SECONDS if char_budget else 0)
    outlines, whole = {}, set()
    share = char_budget // max(len(parsed), 1)
    for entry in subjects[:_OUTLINED]:
        name, document = short_name(entry.path), parsed.get(entry.path, "is not read yet.")
        if not isinstance(document, Document):
            outlines[entry] = f"[{name} {document}]"
            continue
        outlines[entry] = views.title(name, document)
        # What the user attached with @ comes with the task anyway.
        if share >= _LEAST_SHARE and not is_named(entry, task, r'@(?:"[^"]*|[^\s@]*)'):
            view = views.opening(name, document, share)
            if view.whole or document.tabular:
                outlines[entry] = view.text
                whole.add(entry)
    texts = list(outlines.values())
    if more := len(subjects) - len(outlines):
        texts.append(f"[{more} more documents]")
    # Some rows of a table would tempt the model to take them for all.
    tables = kinds.WORKBOOKS | kinds.DELIMITED
    unseen = [
        each for each in named or subjects if each not in whole and kinds.suffix(each.path) not in tables
    ]
    if not unseen or (left := char_budget - sum(map(len, texts))) < _LEAST_SHARE:
        return Preview(texts)
    findings = await library.search(without_names(task, named), unseen, _HITS, _SECONDS, ocr=False)
    return Preview(texts, views.hits(findings, left) if findings.passages else "")


def without_names(task: str, entries: Sequence[DocumentFile]) -> str:
    """Every passage of a file would match its name."""
    for entry in entries:
        task = task.replace(_name(entry), " ")
    return task


def _name(entry: DocumentFile) -> str:
    return unicodedata.normalize("NFC", PurePosixPath(entry.path).name)


def is_named(entry: DocumentFile, task: str, before: str = r"(?<![\w.-])") -> bool:
    name = _name(entry)
    return name in task and bool(re.search(rf"{before}{re.escape(name)}(?!\w)", task))
