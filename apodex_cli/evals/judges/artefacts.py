"""Judges the deliverables: that they exist, are of the expected kinds, and are well formed."""

from pathlib import Path

from pydantic import BaseModel

from apodex_cli.app.jailing import open_jail, open_library
from apodex_cli.code.syntax import syntax_error
from apodex_cli.documents import kinds
from apodex_cli.documents.library import Library
from apodex_cli.evals.judges.verdict import Grade, JudgeError, Submission, Verdict
from sandbox.errors import FileError

_SECONDS = 600
_LARGEST_TEXT = 16 << 20


class _Expected(BaseModel):
    reference_files: list[str] = []


def deliverables(question: str, truth: str) -> Grade:
    expected = {kinds.suffix(name) for name in _Expected.model_validate_json(truth).reference_files}

    async def grade(submission: Submission) -> Verdict:
        stage = submission.stage
        paths = [
            path for path in sorted(stage.outputs.rglob("*")) if path.is_file() and not path.is_symlink()
        ]
        if not paths:
            return Verdict.of(False, "/outputs holds no file.")
        if missing := expected - {kinds.suffix(path.name) for path in paths}:
            return Verdict.of(False, f"/outputs holds no {' or '.join(sorted(missing))} file.")
        layout = stage.layout("grader")
        library = open_library(await open_jail(layout, stage.settings), layout, stage.settings)
        for path in paths:
            name = f"/outputs/{path.relative_to(stage.outputs)}"
            if flaw := await _flaw(path, name, library):
                return Verdict.of(False, f"{name}: {flaw}")
        return Verdict.of(True)

    return grade


async def _flaw(path: Path, name: str, library: Library) -> str | None:
    size = path.stat().st_size
    if not size:
        return "it is empty."
    if kinds.suffix(name) not in kinds.VERIFIED:
        return syntax_error(name, path.read_text("utf-8-sig", "replace")) if size <= _LARGEST_TEXT else None
    try:
        parsed = (await library.parsed(await library.entries([name]), _SECONDS)).get(
            name, "it is unreadable."
        )
    except FileError as error:
        raise JudgeError(str(error)) from None
    return parsed if isinstance(parsed, str) else parsed.flaw
