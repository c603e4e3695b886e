"""Text files as the file tools open and save them."""

import difflib
from dataclasses import dataclass

from apodex_cli.code.syntax import new_syntax_error, syntax_error
from apodex_cli.documents.lines import bare_lines
from apodex_cli.documents.text import Decoded, decode
from apodex_cli.session.jail_paths import short_name
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.tool import ToolError
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import StaleFile

LARGEST_FILE = 16 << 20
_STALE_DIFF = 1500


@dataclass(frozen=True)
class TextFile:
    path: str
    data: bytes | None
    """None for a file that does not exist yet."""
    decoded: Decoded

    @property
    def text(self) -> str:
        return self.decoded.text

    @property
    def name(self) -> str:
        return short_name(self.path)

    @property
    def caveat(self) -> str | None:
        """What whoever reads the text has to know about it."""
        if not self.decoded.guessed:
            return None
        return f"{self.name} is not UTF-8. Its encoding is guessed to be {self.decoded.encoding}"


def unified_diff(name: str, before: str, after: str) -> str:
    name = name.replace("\n", "\\n")
    return "\n".join(difflib.unified_diff(bare_lines(before), bare_lines(after), name, name, lineterm=""))


async def open_text(workspace: Workspace, path: str) -> TextFile:
    file = await workspace.jail.read(path, limit=LARGEST_FILE)
    if not (decoded := decode(file.data)):
        raise ToolError(f"{path} is not a text file. Use bash to work with it.")
    return TextFile(file.path, file.data, decoded)


async def save_text(workspace: Workspace, file: TextFile, text: str) -> bytes:
    # If the guess is wrong, any character that the file does not have yet would get another encoding's bytes.
    if file.caveat and (new := sorted(each for each in set(text) - set(file.text) if not each.isascii())):
        raise ToolError(
            f"{file.caveat}, so {new[0]!a} cannot be added safely. Write ASCII or an escape, "
            "or, if you know the encoding, make the change with a script."
        )
    try:
        data = file.decoded.encode(text)
    except UnicodeEncodeError as error:
        character = ascii(error.object[error.start])
        raise ToolError(
            f"{file.name} is saved as {file.decoded.encoding}, which cannot hold {character}."
        ) from None
    # Delivering the same result as an earlier run did is no mistake.
    if data == file.data and not file.path.startswith("/outputs/"):
        raise ToolError(f"That would leave {file.name} exactly as it is. Make a real change.")
    try:
        await workspace.write(
            file.path, data, expected=file.data, diff=unified_diff(file.name, file.text, text)
        )
    except StaleFile:
        raise stale(await open_text(workspace, file.path), file.text) from None
    return data


def stale(file: TextFile, earlier: str) -> ToolError:
    diff = clip(unified_diff(file.name, earlier, file.text), _STALE_DIFF)
    return ToolError(
        f"{file.name} has changed since you read it, so it was not written. Read it again.\n{diff}"
    )


def syntax_warning(file: TextFile, text: str) -> str:
    """A warning and no refusal: the project may use a newer language than the parser here knows."""
    if file.data is None and syntax_error(file.path, text) is None:
        # Of a new file, a grammar that knows no macros cannot tell what is an error.
        return ""
    error = new_syntax_error(file.path, file.text, text)
    if error and not syntax_error(file.path, text):
        return f"\nIt may no longer parse: {error}. The parser knows no macros, nor the newest syntax."
    return f"\nIt no longer parses: {error}" if error else ""
