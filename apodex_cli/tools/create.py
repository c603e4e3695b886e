"""The create_file tool."""

import re

from apodex_cli.documents.text import Decoded, decode
from apodex_cli.tools.files import TextFile, open_text, save_text, stale, syntax_warning
from apodex_cli.tools.splice import splice
from apodex_cli.tools.tool import Observation, Tool, ToolError
from apodex_cli.tools.workspace import Workspace
from sandbox.errors import MissingFile

# A comment or an ellipsis that stands in for content which the model did not write out.
_ELISION = re.compile(
    r"^[ \t]*(?:#|//|/\*|<!--|--|;|\.\.\.|…|\[|\()[^\w\n]*(?:the |all |keep )*"
    r"(?:(?:rest|remainder|remaining|other|existing|previous|original|everything)\b.*"
    r"(?:unchanged|same|as before|as is|omitted|\.\.\.|…)"
    r"|rest of (?:the )?(?:code|file|class|function)\b|unchanged\b\W*$).*",
    re.IGNORECASE | re.MULTILINE,
)


class CreateFile(Tool):
    name = "create_file"
    description = "Write a whole file, replacing it if it exists."

    path: str
    content: str

    async def run(self, workspace: Workspace, char_budget: int) -> Observation:
        try:
            file = await open_text(workspace, self.path)
        except MissingFile:
            file = TextFile(await workspace.jail.resolve(self.path), None, Decoded(""))
        if file.text:
            self._refuse_blind_overwrite(workspace, file)
        text = splice(file.text, 0, len(file.text), self.content) if file.text else self.content
        workspace.seen.wrote(file.path, None, await save_text(workspace, file, text))
        warning = syntax_warning(file, text)
        return Observation(f"Wrote {file.name}.{warning}", ok=not warning)

    def _refuse_blind_overwrite(self, workspace: Workspace, file: TextFile) -> None:
        sight = workspace.seen.files.get(file.path)
        if not sight or sight.unread:
            raise ToolError(
                f"{file.name} exists, and you have not read all of it. Read it, or edit a part of it."
            )
        if sight.data != file.data:
            earlier = decode(sight.data or b"") or Decoded("")
            raise stale(file, earlier.text)
        for elision in _ELISION.findall(self.content):
            if elision.strip() not in file.text:
                raise ToolError(
                    f"The line {elision.strip()!r} stands in for content, which would be lost. "
                    "Write the file in full, or edit a part of it."
                )
