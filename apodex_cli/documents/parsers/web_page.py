"""What a web server sent, after a line of JSON with its URL and its content type."""

import codecs
import json
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urljoin

import trafilatura

from apodex_cli.documents.document import Document, Unreadable, one_line
from apodex_cli.documents.text import decode, decode_start

_MOST_BYTES = 5 << 20
_HEAD_BYTES = 4096
_CHARSET = re.compile(r"""(?i)charset\s*=\s*["']?([\w-]{1,40})""")
_META = re.compile(r"(?i)<meta\b[^>]*>")
_HTML = re.compile(r"(?i)\s*<(?:!doctype html|html|head|body)\b")
_TARGET = re.compile(r"\]\(http\S*")
# Browsers read these names as larger character sets, and pages rely on it.
_WIDER = {
    "iso8859-1": "cp1252",
    "ascii": "cp1252",
    "gb2312": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def parse(path: Path) -> Document:
    with path.open("rb") as file:
        url, content_type = json.loads(file.readline())
        data, cut = file.read(_MOST_BYTES), bool(file.read(1))
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type.startswith(("image/", "audio/", "video/")) or (text := _text(data, content_type)) is None:
        raise Unreadable("is a file that is not text. Save it with download_file.")
    if "html" in media_type or (not media_type.startswith("text/") and _HTML.match(text)):
        document = _page(text, url)
    else:
        document = Document("text")
        _add(document, text)
    if not document.lines:
        raise Unreadable("has no text. It may need JavaScript, which is not run. Use another source.")
    document.flaw = f"only its first {_MOST_BYTES >> 20} MiB are read" * cut
    return document


def _text(data: bytes, content_type: str) -> str | None:
    declared = " ".join([content_type, *_META.findall(data[:_HEAD_BYTES].decode("latin-1"))])
    if (charset := _CHARSET.search(declared)) and not data.startswith(_MARKS):
        with suppress(LookupError, UnicodeError):
            name = codecs.lookup(charset[1]).name
            return None if "\0" in (text := data.decode(_WIDER.get(name, name), "replace")) else text
    decoded = (decode_start if len(data) == _MOST_BYTES else decode)(data)
    return decoded.text if decoded else None


def _page(html: str, url: str) -> Document:
    # A fragment would be taken for no page at all.
    if (tree := trafilatura.load_html(html if _HTML.search(html[:_HEAD_BYTES]) else f"<html>{html}")) is None:
        return Document()
    title = one_line(tree.findtext(".//title") or "")[:200]
    for link in tree.xpath('//a[starts-with(@href, "#")]'):
        link.drop_tag()
    with suppress(ValueError):
        url = urljoin(url, tree.xpath("string(//base/@href)"))
    for base in tree.xpath("//base"):
        base.drop_tag()
    tree.make_links_absolute(url, handle_failures="discard")
    # Not as Markdown, which would put a backslash before each underscore of a name.
    text = trafilatura.extract(tree, include_links=True, favor_recall=True) or ""
    for menu in tree.xpath("//nav"):
        menu.drop_tree()
    # A front page or an index has no main text, and what the extractor takes for one is a small part of it.
    if len(_TARGET.sub("", text)) < len(whole := trafilatura.html2txt(tree)) // 2:
        text += f"\nAll of the page's text:\n{whole}"
    document = Document(title or "HTML")
    _add(document, text)
    return document


def _add(document: Document, text: str) -> None:
    """As one section, without a label."""
    document.add("", [text])
    del document.lines[0]
