"""Renders Markdown as it streams in, a line at a time.

A full parser would have to read the reply again for every token, and drops what it takes for markup:
HTML, link targets, the underscores of `__init__`. Here only the marks that a style replaces go.
"""

import re
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from apodex_cli.frontends.safe import plain, printable

_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([\w+#.-]*)\s*")
_HEADING = re.compile(r"#{1,6} +(.+)")
_ITEM = re.compile(r" *(?:[-*+] +|\d{1,9}[.)] +|> ?)?")
_TABLE_RULE = re.compile(r"[\s|:]*-[\s|:-]*")
_INLINE = re.compile(
    r"(?<!`)`(?P<code>[^`]+)`(?!`)"
    r"|(?<![\w*/])\*\*(?P<bold>[^\s*/][^*]*)(?<![\s/])\*\*(?![\w*/])"
    r"|(?<![\w*/])\*(?P<italic>\w[^*`]*)(?<![\s/])\*(?![\w*/])"
    r"|(?<![\w\]])\[(?P<label>[^\[\]]+)\]\((?P<target>[^()\s]+)\)"
)
_MOST_HELD = 200
_TAIL = 2000


class MarkdownStream:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._pieces: list[str] = []
        """The line that is being written."""
        self._held: list[str] = []
        """Code or table rows, which can only be drawn together."""
        self._fence = ""
        self._language = ""
        self._begun = False
        self._gap = True

    def feed(self, text: str) -> None:
        *ends, rest = text.split("\n")
        for end in ends:
            line, self._pieces = "".join([*self._pieces, end]), []
            self._take(printable(line.removesuffix("\r")).expandtabs(4))
        if rest:
            self._pieces.append(rest)

    def close(self) -> None:
        if self._pieces:
            self.feed("\n")
        self._release()
        if self._begun:
            self._console.print()
        self._fence, self._begun, self._gap = "", False, True

    def unfinished(self, rows: int) -> list[Text]:
        """The end of what has not been printed yet."""
        line = printable("".join(self._pieces[-_TAIL:])[-_TAIL:])
        lines = [*(each[:_TAIL] for each in self._held[-rows:]), *([line] if line else [])]
        if self._fence:
            return self._code(lines) if lines else []
        return [self._inline(each) for each in lines]

    def _take(self, line: str) -> None:
        fence = _FENCE.fullmatch(line.strip())
        if self._fence:
            if fence and fence[1].startswith(self._fence) and not fence[2]:
                self._release()
                self._fence, self._gap = "", True
            else:
                self._hold(line)
        elif line.lstrip().startswith("|"):
            self._hold(line)
        else:
            self._release()
            if fence:
                self._fence, self._language, self._gap = fence[1], fence[2], True
            elif line.strip():
                self._print(*self._prose(line))
            else:
                self._gap = True

    def _hold(self, line: str) -> None:
        self._held.append(line)
        if len(self._held) >= _MOST_HELD:
            self._release()

    def _release(self) -> None:
        lines, self._held = self._held, []
        if lines and self._fence:
            self._print(*self._code(lines))
        elif lines:
            self._print(*self._table(lines))

    def _print(self, *blocks: Text | Table) -> None:
        if self._gap:
            self._console.print()
        self._begun, self._gap = True, False
        for block in blocks:
            self._console.print(block, soft_wrap=isinstance(block, Text))

    def _code(self, lines: list[str]) -> list[Text]:
        """Neither indented nor wrapped, so that it can be copied."""
        code = Syntax("", self._language or "text", theme="ansi_dark").highlight("\n".join(lines))
        return list(code.split())

    def _table(self, lines: list[str]) -> list[Text | Table]:
        cells = [re.split(r"(?<!\\)\|", line.strip().strip("|")) for line in lines]
        ruled = len(lines) > 1 and _TABLE_RULE.fullmatch(lines[1])
        if not ruled or {*map(len, cells)} != {len(cells[0])} or 8 * len(cells[0]) > self._console.width:
            return [plain(line) for line in lines]
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for title in cells[0]:
            table.add_column(self._inline(title.strip()), overflow="fold")
        for row in cells[2:]:
            table.add_row(*(self._inline(cell.strip()) for cell in row))
        return [table]

    def _prose(self, line: str) -> Iterator[Text]:
        if heading := _HEADING.fullmatch(line):
            lead, body = "", self._inline(heading[1], "bold")
        else:
            lead = item[0] if (item := _ITEM.match(line)) else ""
            body = self._inline(line[len(lead) :])
        lead = re.sub(r"[-*+]", "•", lead).replace(">", "│")
        for number, row in enumerate(body.wrap(self._console, max(self._console.width - len(lead), 20))):
            row.rstrip()
            yield Text(re.sub("[^│]", " ", lead) if number else lead) + row

    def _inline(self, line: str, style: str = "") -> Text:
        text, end = Text(style=style), 0
        coloured = self._console.color_system and not self._console.no_color
        for mark in _INLINE.finditer(line):
            text.append(line[end : mark.start()])
            end = mark.end()
            if mark["code"]:
                text.append(mark["code"] if coloured else mark[0], "cyan")
            elif mark["label"]:
                text.append(self._inline(mark["label"], "underline")).append(f" ({mark['target']})")
            else:
                text.append(self._inline(mark["bold"] or mark["italic"], mark.lastgroup or ""))
        return text.append(line[end:])
