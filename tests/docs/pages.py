"""Reads the manual: its headings, examples, links and inline code."""

import re
import shlex
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
SHELLS = ("sh", "bash", "shell")


@dataclass(frozen=True)
class Block:
    section: str
    """Such as docs/undo.md#reverting."""
    language: str
    text: str

    @property
    def pieces(self):
        """Each command line of a shell block. Any other block is one piece."""
        if self.language not in SHELLS:
            return [self]
        lines = self.text.replace("\\\n", " ").splitlines()
        return [Block(self.section, "sh", line) for line in lines if shlex.split(line, comments=True)]


@dataclass
class Page:
    name: str
    anchors: list = field(default_factory=list)
    blocks: list = field(default_factory=list)
    links: list = field(default_factory=list)
    code: list = field(default_factory=list)


def calls(line):
    """The words of each program on a command line, and of each file that it is redirected to."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    runs = groupby(lexer, lambda word: bool(re.fullmatch(r"[();<>|&]+", word)))
    return [list(words) for is_operator, words in runs if not is_operator]


def _read(path):
    page = Page(str(path.relative_to(ROOT)))
    tokens = MarkdownIt("commonmark").enable("table").parse(path.read_text("utf-8"))
    for before, token in pairwise([None, *tokens]):
        if before and before.type == "heading_open":
            page.anchors.append(re.sub(r"[^\w\- ]", "", token.content.lower()).replace(" ", "-"))
        if token.type in ("fence", "code_block"):
            page.blocks.append(Block(f"{page.name}#{page.anchors[-1]}", token.info, token.content))
        for child in token.children or ():
            if child.type in ("link_open", "image"):
                page.links.append(child.attrs.get("href") or child.attrs["src"])
            elif child.type == "code_inline":
                page.code.append(child.content)
    return page


PAGES = {page.name: page for page in map(_read, sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]))}
