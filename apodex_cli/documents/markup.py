"""Reads Markdown into blocks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import unquote

from apodex_cli.documents.blocks import (
    CHARTS,
    Block,
    Break,
    Chart,
    Code,
    Heading,
    Notes,
    Paragraph,
    Picture,
    Run,
    Table,
    Text,
    Unwritable,
    plain,
    safe_link,
    squared,
)

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

BULLET = "•"
CHART = "chart:"
_PLAIN = Run("")


def parse(markdown: str) -> list[Block]:
    """A chart is still a picture here, since the table above it may have to be read from a file."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable(["table", "strikethrough"])
    source = markdown.removeprefix("\ufeff")
    tokens = parser.parse(source)
    lines = re.split(r"\r\n?|\n", source)
    for token in tokens:
        if token.type == "table_open" and token.map:
            _refuse_lost_cells(lines[slice(*token.map)])
    return [*_blocks(SyntaxTreeNode(tokens).children, Paragraph(""))]


def with_charts(blocks: Sequence[Block]) -> list[Block]:
    """`![title](chart:kind)` draws the table above it, or else the first."""
    table = next((each for each in blocks if isinstance(each, Table)), None)
    done: list[Block] = []
    for block in blocks:
        if isinstance(block, Table):
            table = block
        elif isinstance(block, Picture) and block.path.startswith(CHART):
            if not table or (kind := block.path.removeprefix(CHART)) not in CHARTS:
                raise Unwritable(f"A chart is ![title](chart:{'|'.join(CHARTS)}), under a table of its data.")
            block = Chart(table, kind, block.caption)
        done.append(block)
    return done


def _refuse_lost_cells(lines: Sequence[str]) -> None:
    """Markdown drops the cells that a row has beyond the header's."""

    def width(line: str) -> int:
        return len(re.split(r"(?<!\\)\|", line.lstrip("> \t").removeprefix("|").rstrip("| \t")))

    if wide := next((line for line in lines[2:] if width(line) > width(lines[1])), None):
        raise Unwritable(f"This row has more cells than its header. Write \\| for a bar: {wide[:200]}")


def _blocks(nodes: Sequence[SyntaxTreeNode], style: Paragraph) -> Iterator[Block]:
    for node in nodes:
        if node.type in ("heading", "paragraph"):
            pieces = [*_pieces(node.children[0], _PLAIN)]
            text = tuple(each for each in pieces if isinstance(each, Run))
            if plain(text).strip():
                yield Heading(text, int(node.tag[1])) if node.type == "heading" else replace(style, text=text)
            yield from (each for each in pieces if isinstance(each, Picture))
        elif node.type in ("bullet_list", "ordered_list"):
            for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                marker = BULLET if node.type == "bullet_list" else f"{number}."
                yield from _blocks(item.children, replace(style, depth=style.depth + 1, marker=marker))
        elif node.type == "blockquote":
            yield from _blocks(node.children, replace(style, quoted=True))
        elif node.type in ("fence", "code_block"):
            code = node.content.rstrip("\n").expandtabs(4)
            yield Notes(code) if node.info.strip() == "notes" else Code(code)
        elif node.type == "table":
            rows = (row for part in node.children for row in part.children)
            yield squared([[_cell(cell.children[0]) for cell in row.children] for row in rows])
        elif node.type == "hr":
            yield Break()
        style = replace(style, marker="")


def _cell(inline: SyntaxTreeNode) -> Text:
    pieces = [*_pieces(inline, _PLAIN)]
    if any(isinstance(each, Picture) for each in pieces):
        raise Unwritable("A picture or a chart cannot be in a table. Leave an empty line above it.")
    return tuple(each for each in pieces if isinstance(each, Run))


def _pieces(node: SyntaxTreeNode, style: Run) -> Iterator[Run | Picture]:
    for child in node.children:
        match child.type:
            case "image":
                yield Picture(unquote(str(child.attrs["src"])), child.content)
            case "softbreak" | "hardbreak":
                yield replace(style, text=" " if child.type == "softbreak" else "\n")
            case "strong":
                yield from _pieces(child, replace(style, bold=True))
            case "em":
                yield from _pieces(child, replace(style, italic=True))
            case "s":
                yield from _pieces(child, replace(style, strike=True))
            case "link":
                yield from _pieces(child, replace(style, link=safe_link(str(child.attrs["href"]))))
            case "code_inline":
                yield replace(style, text=child.content, code=True)
            case _ if child.content:
                yield replace(style, text=re.sub(r"<br ?/?>", "\n", child.content))
