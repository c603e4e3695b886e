"""Reads a question file of FrontierAgent's."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from apodex_cli.evals.benchmarks import Benchmark
from apodex_cli.evals.judges.answers import EXTERNAL, METHODS, AnswerJudge
from apodex_cli.evals.reading import first_fault, read_text
from apodex_cli.evals.scene import Scene
from apodex_cli.evals.task import Task
from apodex_cli.session.status import UsageError


class _Row(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)

    task_id: str = Field(min_length=1, validation_alias=AliasChoices("task_id", "id"))
    task_question: str = Field(min_length=1, validation_alias=AliasChoices("task_question", "query"))
    ground_truth: Any = None
    file_name: str | None = None
    reference_files: str | None = None
    """Further attachments, with | between them."""

    @property
    def truth(self) -> str:
        if self.ground_truth is None or isinstance(self.ground_truth, str):
            return self.ground_truth or ""
        return json.dumps(self.ground_truth, ensure_ascii=False)


def read_questions(folder: Path, benchmark: Benchmark) -> list[Task]:
    path, tasks = folder / benchmark.file, {}
    for place, record in _records(path):
        try:
            task = _task(record, folder, benchmark)
        except ValueError as error:
            raise UsageError(f"Bad {place} of {path}: {first_fault(error)}.") from None
        if task.name in tasks:
            raise UsageError(f"Bad {place} of {path}: the task_id {task.name!r} is taken. Give each its own.")
        tasks[task.name] = task
    return list(tasks.values())


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    text, place = read_text(path), "the text"
    try:
        if text.lstrip().startswith("["):
            yield from ((f"entry {number}", record) for number, record in enumerate(json.loads(text), 1))
            return
        for number, line in enumerate(text.split("\n"), 1):
            place = f"line {number}"
            if line.strip():
                yield place, json.loads(line)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"In {path}, {place} is not JSON: {getattr(error, 'msg', error)}.") from None


def _task(record: Any, folder: Path, benchmark: Benchmark) -> Task:
    row, method = _Row.model_validate(record), METHODS[benchmark.judge]
    if not row.truth.strip() and benchmark.judge != EXTERNAL:
        raise ValueError("it has no ground_truth")
    try:
        grade = method.build(row.task_question, row.truth)
    except ValueError as error:
        raise ValueError(
            f"its ground_truth does not suit the judge {benchmark.judge} ({first_fault(error)})"
        ) from None
    attached = [benchmark.corpus, row.file_name, *(row.reference_files or "").split("|")]
    paths = [_inside(folder, name.strip(), benchmark) for name in attached if name and name.strip()]
    inputs: dict[str, Path] = {}
    for path in dict.fromkeys(paths):
        inputs[f"{len(inputs)}-{path.name}" if path.name in inputs else path.name] = path
    fields = defaultdict(str, record)
    files = [_inside(folder, name.format_map(fields), benchmark) for name in benchmark.files]
    absent = [path for path in (*paths, *files[:1]) if not path.exists()]
    return Task(
        name=row.task_id,
        instruction=f"{row.task_question}\n\n{method.request}".strip(),
        scene=Scene(files=tuple(filter(Path.exists, files)), inputs=inputs),
        judge=AnswerJudge(benchmark.judge, grade),
        fingerprint=hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()[:16],
        obstacle=f"{absent[0]} is missing from the data set." if absent else None,
    )


def _inside(folder: Path, name: str, benchmark: Benchmark) -> Path:
    """A data set comes from elsewhere, and must hand the agent neither the user's files nor the answers."""
    path = folder / name
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise ValueError(f"the attachment {name!r} lies outside the data set's folder")
    if (folder / benchmark.file).resolve().is_relative_to(path.resolve()):
        raise ValueError(f"the attachment {name!r} would show the ground truth")
    return path
