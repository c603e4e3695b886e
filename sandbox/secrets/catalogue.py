"""A session's secrets: the files that hold them, and what is shown of a file in their place."""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from sandbox.errors import FileError
from sandbox.hostpaths import real
from sandbox.plan import Layout
from sandbox.repository import find_repository
from sandbox.secrets.finding import Candidate, Finder
from sandbox.secrets.masking import Masker
from sandbox.secrets.names import Kind, is_template, kind_of
from sandbox.secrets.numbering import PLACEHOLDER, Numbering
from sandbox.secrets.values import RUN, Value, is_random, values_in

_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_MOST_TYPED = 1 << 20
_MOST_VALUES = 1000
"""Of one file. Each costs a pass over all output, and a file with more is data that has a key's name."""
_FILE_IN_DIFF = re.compile(r"(?m)^(--- .+\n\+\+\+ .+\n)")


@dataclass(frozen=True)
class SecretFile:
    kind: Kind
    data: bytes

    @property
    def is_binary(self) -> bool:
        return _decode(self.data)[0] is None

    def is_blob(self, name: str) -> bool:
        """Whether git would give its content this object name."""
        blob = b"blob %d\0%b" % (len(self.data), self.data)
        return name == hashlib.new("sha1" if len(name) == 40 else "sha256", blob).hexdigest()


class Secrets:
    def __init__(self, layout: Layout, exempt: Iterable[str] = (), conversation: str = "") -> None:
        """`exempt` names files that hold no secret, as a .gitignore would.

        `conversation` is the text of the session so far.
        """
        repository = find_repository(workspace := real(layout.workspace))
        self.numbering = Numbering(layout.scratch / "secret-numbers", conversation)
        self.masker = Masker(self.numbering)
        self.files: dict[Path, SecretFile] = {}
        """Those that hold a secret, as of the last refresh."""
        self._workspace = workspace
        self.top = repository.top
        self._finder = Finder(
            [repository.top, layout.outputs, *layout.inputs, *layout.mounts], repository.git_folder
        )
        self._exempt = GitIgnoreSpec.from_lines(exempt)
        self._shown = set(map(real, layout.inputs))
        self._examined: dict[Candidate, SecretFile | None] = {}
        self._examples: set[str] = set()
        self._typed = ""
        self._public: dict[str, bool] = {}
        variables = "\n".join(f"{name}={value}" for name, value in layout.env.items())
        self.learn(os.fsencode(variables), Kind.SETTINGS)

    def refresh(self) -> None:
        known, self._examined = self._examined, {}
        # A value that a template has too is no secret, so templates come first.
        for candidate in sorted(self._finder.candidates(), key=lambda each: not each.template):
            with suppress(OSError):
                self._examined[candidate] = (
                    known[candidate] if candidate in known else self._examine(candidate)
                )
        self.files = {each.path: file for each, file in self._examined.items() if file}

    def show(self, path: Path) -> None:
        """The user has attached this file."""
        self._shown.add(path)
        self._examined = {each: file for each, file in self._examined.items() if each.path != path}
        self.refresh()

    def typed(self, text: str) -> None:
        """What the model makes up itself, such as a password for a test, is no secret from it."""
        self._typed = f"{self._typed}\0{text}"[-_MOST_TYPED:]

    def learn(self, data: bytes, kind: Kind) -> bool:
        """Whether it holds a secret."""
        if (text := _decode(data)[0]) is None:
            return kind is Kind.KEY
        values = self._secret_values(text, kind)
        ordinary = {text[each.start : each.end] for each in values if not each.credential}
        # A database's password is often its name, or the project's.
        self.masker.learn(
            text, values[:_MOST_VALUES], {*self._workspace.parts, *filter(str.isidentifier, ordinary)}
        )
        return bool(values)

    def learn_versions(self, versions: Iterable[tuple[PurePosixPath, Kind, bytes]]) -> None:
        """Paths start at the top of the repository."""
        for path, kind, data in versions:
            if not self.is_exempt(self.top / path):
                self.learn(data, kind)

    def is_exempt(self, path: Path) -> bool:
        inside = path.is_relative_to(self._workspace)
        return path in self._shown or (inside and self._exempt.match_file(path.relative_to(self._workspace)))

    def known_as(self, path: Path) -> Path:
        """The secret file that a hard link or another spelling leads to, or else the path itself."""
        if path not in self.files:
            with suppress(OSError):
                linked, spelling = path.stat().st_nlink > 1, str(path).casefold()
                for file in self.files:
                    if str(file).casefold() == spelling or (linked and file.samefile(path)):
                        return file
        return path

    def mask_diff(self, diff: str) -> str:
        """A unified diff may show any line of a secret file, even of one that is gone."""
        parts = _FILE_IN_DIFF.split(diff)
        for at in range(1, len(parts), 2):
            paths = [Path(line[4:].strip('"\t')) for line in parts[at].splitlines()]
            kinds = (kind_of(path.name, path.parent.name) for path in paths if not is_template(path.name))
            if kind := next(filter(None, kinds), None):
                parts[at + 1] = "\n".join(
                    line[0] + self.masker.mask(line[1:], self._secret_values(line[1:], kind))
                    if line.startswith(("+", "-", " "))
                    else line
                    for line in re.sub(r"(?m)^(@@ .*? @@).*", r"\1", parts[at + 1]).split("\n")
                )
        return self.masker.mask("".join(parts))

    def placeholders_added(self, diff: str) -> list[str]:
        """Those that a diff, not yet masked, adds without removing them elsewhere."""
        added, removed = ("\n".join(re.findall(rf"(?m)^[{sign}].*\[secret-.*", diff)) for sign in "+-")
        return [each for each in self.numbering.issued(added) if each not in removed]

    def view(self, path: Path | None, data: bytes) -> bytes:
        """A file's content with placeholders. Nothing is left of a secret file that is not text."""
        text, encoding = _decode(data)
        if text is None:
            return b"" if path in self.files else data
        return self._masked(path, text)[0].encode(encoding, _errors(encoding))

    def restored(self, path: Path | None, original: bytes, edited: bytes) -> bytes:
        """An edited view, with the values back. None moves to another file, which git might track."""
        (old, _), (new, encoding) = _decode(original), _decode(edited)
        if new is None:
            return edited
        old = old or ""
        secrets = self._masked(path, old)[1]
        for placeholder in (found[0] for found in PLACEHOLDER.finditer(new)):
            if (placeholder in secrets) == (placeholder in old):
                raise FileError(
                    f"{placeholder} stands for a secret, and cannot be written there. "
                    "Read the file again if it holds that value. "
                    "Otherwise have the program read the value when it runs, or write a dummy."
                )
        new = PLACEHOLDER.sub(lambda found: secrets.get(found[0], found[0]), new)
        return new.encode(encoding, _errors(encoding))

    def _masked(self, path: Path | None, text: str) -> tuple[str, dict[str, str]]:
        if path and self.is_exempt(path):
            return text, {}
        file = self.files.get(path) if path else None
        return self.masker.masked(text, self._secret_values(text, file.kind) if file else ())

    def _secret_values(self, text: str, kind: Kind) -> list[Value]:
        return [each for each in values_in(text, kind) if not self._is_public(text[each.start : each.end])]

    def _is_public(self, value: str) -> bool:
        """Decided when it is first met, or a guess would unmask it."""
        if value not in self._public:
            self._public[value] = value in self._examples or value in self._typed
        return self._public[value]

    def _examine(self, candidate: Candidate) -> SecretFile | None:
        data = candidate.read()
        text = _decode(data)[0] or ""
        if self.is_exempt(candidate.path):
            self.masker.publish(text)
        elif candidate.template:
            values = (text[each.start : each.end] for each in values_in(text, candidate.kind))
            self._examples |= {value for value in values if not any(map(is_random, RUN.findall(value)))}
        elif self.learn(data, candidate.kind):
            return SecretFile(candidate.kind, data)
        return None


def _decode(data: bytes) -> tuple[str | None, str]:
    """The text, if it is one, and the encoding that gives the same bytes back."""
    encoding = next((each for each in _WIDE if data.startswith("\ufeff".encode(each))), "utf-8")
    try:
        text = data.decode(encoding, _errors(encoding))
    except UnicodeError:
        return None, encoding
    return None if "\0" in text else text, encoding


def _errors(encoding: str) -> str:
    return "surrogateescape" if encoding == "utf-8" else "surrogatepass"
