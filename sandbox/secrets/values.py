"""Finds the values in a secret file's text, and tells credentials from ordinary words."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from sandbox.secrets.names import Kind

_QUOTED = r""""(?P<double>(?:[^"\\]|\\.){0,16384}+)"|'(?P<single>[^']{0,16384}+)'"""
_BARE = r"(?P<bare>\S(?:\S|[ \t]++(?![#\r\n]|\Z)){0,4096}+)"
_LINE = re.compile(
    rf"""(?ms)(?:^|(?<=\s)(?=\#))[ \t\ufeff]*+(?:\[[\w. "-]*\][ \t\r]*$|[\# \t-]*+(?:export[ \t]+)?"""
    rf"""(?:["']?(?P<name>[\w.-]{{1,80}})["']?[ \t]*(?:=|:(?!//))[ \t]*(?:{_QUOTED}|{_BARE})?"""
    r"|(?P<other>[^\r\n]*\S)))"
)
_CREDENTIAL = (
    r"key|token|secret|pass(?!enger|ive|port|thr)|pwd|pw\b|auth(?!or\b|or_|ors)|credential|private|salt|dsn"
    r"|webhook|cookie|signature|(?<![a-z])pat\b"
)
_NAMES_CREDENTIAL = re.compile(f"(?i){_CREDENTIAL}")
_DESCRIBES_ONE = re.compile(
    r"(?i)(path|file|dir|ur[li]|name|user|model|type|algorithm|alg|ttl|expiry|seconds|host|port|domain|realm"
    r"|endpoint|provider|backend|method|mode|header|prefix|length|size|hasher|alias|helper|enabled|version)s?$"
    r"|public|publishable|^signingkey$|keyword|keyboard"
)
_SETTINGS = [
    re.compile(pattern)
    for pattern in (
        rf"""(?<![\w.-])(?=[\w.-]{{0,80}}?(?i:{_CREDENTIAL}))(?P<name>[\w.-]{{1,80}})["']?[ \t]*[=:][ \t]*"""
        rf"""(?![{{\[])(?:{_QUOTED}|{_BARE})""",
        rf"(?<!\S)(?P<name>password|_authToken)[ \t]+(?![=:])(?:{_QUOTED}|(?P<bare>\S+))",
        r"<(?P<name>\w{1,80})>(?P<bare>[^<]{1,4096})</",
        r'key="(?P<name>[^"]{1,80})"\s+value="(?P<bare>[^"]{1,4096})"',
    )
]
_HEADER = re.compile(
    r"""(?i)(?:\b(?:basic|bearer)[ \t]+|extraheader[ \t]*=[ \t]*"?(?!authorization)[\w-]+:[ \t]*)"""
    r"""([^\s"']{6,})|authorization:[ \t]*token[ \t]+([^\s"']+)"""
)
_BUNDLER = re.compile(r'(?m)^BUNDLE_\w*__\w*: "?[^\s:"]+:(?!//)([^\s"]+)')
_URL = re.compile(r"""://(?P<user>[^\s/:@"']{0,512}+)(?::(?P<password>[^\s/"']{1,512}))?@""")
_REFERENCE = re.compile(r"\$\{.*\}|\$[A-Z_]+|\$\(.*|\{\{.*|<.*>|%\(?\w+[%)]s?|[|>][+-]?|\[secret-\d+\]")
_PLAIN = re.compile(r"(?i)true|false|yes|no|on|off|null|none|\d{1,5}|\W*")
_WORD = re.compile(r"[A-Za-z][a-z]{0,10}|[A-Z]{1,11}|[\d.]{1,7}|(?=.{0,9}$)[a-z_ -]+")
_PART = r"(?:[A-Za-z][a-z]{0,13}(?:[A-Z][a-z]{2,13}){0,4}(?:Id)?|[A-Z]{2,14})"
_PHRASE = re.compile(rf"{_PART}(?:(?:\d?[_.:/-]|[,.]? |[,']){_PART}){{0,30}}(?:(?<=[_.-]v)\d)?[.?]?")
_ADDRESS = re.compile(r"(?:\d{1,3}\.){3}\d{1,3}(?::\d{2,5})?|[a-z][a-z\d.-]{0,80}:\d{2,5}")
# Google and Apple issue passwords of four groups of four letters.
_GENERATED = re.compile(r"(?i)[b-df-hj-np-tv-xz]{6}|^(?:[a-z]{4}[ -]){3}[a-z]{4}$")
_WORKFLOW = re.compile(r"(?m)^jobs:\s*?\n(?:[ \t#].*\n|\r?\n){0,100}?[ \t]+(?:runs-on|uses):")
_MANIFEST = re.compile(r"(?m)^apiVersion:")
_ENVELOPE = re.compile(
    r"(?m)^(?:apiVersion|kind|type):.*|^metadata:.*(?:\n[ \t]++(?!.*last-applied).*)*"
    r"""|\{\{-? *+(?:include "[\w.-]+")?[^"'`\n]{0,200}\}\}"""
)
_PEM = re.compile(r"(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\s*(.*?)(?:\s*-----END|\s*\Z)")
RUN = re.compile(r"[A-Za-z0-9/][A-Za-z0-9+/_-]{15,}=*")


class Value(NamedTuple):
    start: int
    end: int
    name: str = ""
    credential: bool = True
    """Otherwise it is secret only because of where it stands."""


def values_in(text: str, kind: Kind) -> list[Value]:
    """They may overlap."""
    found = [Value(*key.span(1)) for key in _PEM.finditer(text)]
    if kind is Kind.KEY:
        if "-----BEGIN " not in text and not text.startswith(("ssh-", "ecdsa-")):
            found += [Value(*line.span()) for line in re.finditer(r"\S(?:[^\r\n]*\S)?", text)]
            found += [Value(*last.span(1)) for last in re.finditer(r"(?m)[:,]([^\s:,]++)\r?$", text)]
    else:
        found += _credentials(text)
    if kind is Kind.VALUES and not _WORKFLOW.search(text):
        found += _outside_envelope(text) if _MANIFEST.search(text) else _assigned(text)
    return [value for value in found if text[value.start : value.end].strip()]


def _outside_envelope(text: str) -> Iterator[Value]:
    """A Kubernetes manifest's type, its metadata and Helm's expressions say nothing of its data."""
    data = _ENVELOPE.sub(lambda found: " " * len(found[0]), text)
    return (value for value in _assigned(text) if data[value.start : value.end].strip())


def _assigned(text: str) -> Iterator[Value]:
    for line in _LINE.finditer(text):
        if (part := line.lastgroup) in (None, "name"):
            continue
        name = line["name"] or ""
        if not _PLAIN.fullmatch(line[part].rstrip(",")):
            yield Value(*line.span(part), name, is_credential(name) and not _REFERENCE.fullmatch(line[part]))
        elif is_credential(name) and line[part].isdigit() and len(line[part]) > 3:
            yield Value(*line.span(part), name)


def _credentials(text: str) -> Iterator[Value]:
    for pattern in _SETTINGS:
        at = 0
        while setting := pattern.search(text, at):
            at = setting.end("name")
            name, part = setting["name"], setting.lastgroup or "bare"
            value = setting[part]
            if is_credential(name) and not (
                _PLAIN.fullmatch(value.rstrip(",")) or _REFERENCE.fullmatch(value)
            ):
                yield Value(*setting.span(part), name)
                at = setting.end()
    yield from (Value(*login.span(1)) for login in _BUNDLER.finditer(text))
    for header in _HEADER.finditer(text):
        if not _REFERENCE.fullmatch(header[group := 1 if header[1] else 2]):
            yield Value(*header.span(group))
    for url in _URL.finditer(text):
        # A token may stand in the user's place.
        if len(url["user"]) >= 20 or is_random(url["user"]):
            yield Value(*url.span("user"))
        elif url["password"] and not _REFERENCE.fullmatch(url["password"]):
            yield Value(*url.span("password"), "URL")


def is_credential(name: str) -> bool:
    return bool(_NAMES_CREDENTIAL.search(name)) and not _DESCRIBES_ONE.search(name)


def is_common(value: str) -> bool:
    """Whether ordinary text could hold it by chance."""
    return len(value) < 6 or bool(_WORD.fullmatch(value))


def is_ordinary(value: str) -> bool:
    """Whether it looks like an identifier, prose or an address, which source code may well hold too."""
    return bool(_ADDRESS.fullmatch(value) or (_PHRASE.fullmatch(value) and not _GENERATED.search(value)))


def is_random(run: str) -> bool:
    """Digits and capitals turn up all through a generated token, and seldom in a name."""
    turns = sum(
        a.isalnum() and b.isalnum() and (a.isdigit() != b.isdigit() or (a.islower() and b.isupper()))
        for a, b in pairwise(run[:200])
    )
    return turns >= max(min(len(run), 200) // 5, 4) and bool(re.search(r"[A-Za-z0-9]{12}", run))
