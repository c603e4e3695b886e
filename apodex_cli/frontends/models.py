"""What `apodex models` shows and asks."""

import sys
from contextlib import ExitStack
from pathlib import Path

import typer

from apodex_cli.app.model import memory_for_models
from apodex_cli.frontends.progress import progress_bars
from apodex_cli.frontends.safe import one_line, open_console
from apodex_cli.session import folders
from apodex_cli.session.status import EXIT_CODES, Status, UsageError
from inference.weight_files import prune
from quant.catalogue import CATALOGUE, CatalogueEntry, find_source
from quant.choice import fits, pull_best
from quant.errors import ModelError
from quant.external.model import ExternalModel
from quant.external.search import search
from quant.footprint import Footprint, read_footprint
from quant.importing import find_models
from quant.memory import Memory
from quant.plan import PAGING_BYTES_A_SECOND, MemoryRequest, paging_offer, paging_speed, plan_paging
from quant.progress import Progress
from quant.projectors import held_projector
from quant.store import ModelStore, StoredModel
from quant.units import gb

_WIDEST = 4096
_BY_PAGING = "by paging"
_SEES = "sees images"


def print_models() -> None:
    store, memory = _store(), memory_for_models()
    stored = store.list()
    held = [(model.name, model.size_bytes, *_stored_fit(model, memory)) for model in stored]
    held += [
        (each.name, each.size_bytes, "unfinished", "pull it again to resume, or rm it")
        if each.unfinished
        else (each.name, each.size_bytes, "unusable", "damaged, or stored by a newer apodex")
        for each in store.leftovers()
    ]
    offered = [
        (entry.name, entry.download_bytes, *_fit(entry.footprint, memory, entry.summary))
        for entry in CATALOGUE
        if all(entry.name != model.name for model in stored)
    ]
    sections, holdings = {f"Stored in {store.folder}": held}, search()
    for each in holdings.models:
        if fit := _external_fit(each, memory):
            sections.setdefault(f"Held by {each.holder}", []).append((each.name, each.size_bytes, *fit))
    sections["To pull, with the download's size"] = offered
    for title, rows in sections.items():
        if rows:
            print(_line(f"{title}:"))
        width = max((len(_line(row[0])) for row in rows), default=0)
        for name, size, state, remark in rows:
            print(f"  {_line(name):{width}}  {gb(size):>8}  {state:10}  {_line(remark)}".rstrip())
    for warning in holdings.warnings():
        print(_line(warning))
    print(
        f"{gb(memory.available)} of memory is available, and {gb(memory.room)} of it is left for other work."
    )
    if memory.gpu:
        print(f"{gb(memory.gpu)} is free on the GPU.")
    if any(state == _BY_PAGING for rows in sections.values() for _, _, state, _ in rows):
        print(
            f'A model that runs "{_BY_PAGING}" needs the setting paging = true. It reads its experts from '
            f"disk, and its speed is for one that reads {gb(PAGING_BYTES_A_SECOND)} a second."
        )


def pull(wanted: str | None, name: str | None) -> None:
    if wanted is None and name is not None:
        raise UsageError("--name needs a model to pull. Give one from `apodex models list`.")
    store, console = _store(), open_console(stderr=True)
    with ExitStack() as bars:
        show = bars.enter_context(progress_bars(console))

        def on_progress(update: Progress) -> None:
            show(update)

        def accept(question: str) -> bool:
            nonlocal show
            if not (sys.stdin.isatty() and sys.stderr.isatty()):
                return True
            # Bars that are being drawn would overwrite the question.
            bars.close()
            show = bars.enter_context(progress_bars(console))
            return typer.confirm(question, default=True, err=True)

        if wanted is None:
            model = pull_best(
                store, memory_for_models(), on_progress, lambda text: console.print(_line(text)), accept
            )
        else:
            source = find_source(wanted)
            if isinstance(source, CatalogueEntry) and (misfit := _misfit(source.footprint)):
                console.print(_line(f"{source.name} {misfit}"))
            model = store.pull(wanted, on_progress, name)
    _print_ready(model)


def import_models(path: Path, name: str | None) -> int:
    """One model's fault does not stop the others. Returns the exit code."""
    found, exit_code = find_models(path), 0
    if name is not None and len(found) > 1:
        raise UsageError(f"--name is for one model, and {path} holds {len(found)}. Give the path of one.")
    for each in found:
        try:
            with progress_bars(open_console(stderr=True)) as on_progress:
                model = _store().import_model(each, on_progress, name)
            _print_ready(model)
            if model.projector_fault:
                exit_code = EXIT_CODES[Status.SETUP]
        except ModelError as error:
            print(_line(str(error)), file=sys.stderr)
            exit_code = EXIT_CODES[Status.SETUP]
    return exit_code


def remove(name: str) -> None:
    freed = _store().remove(name) + prune(folders.weights_folder())
    print(_line(f"Removed {name}, which frees {gb(freed)}."))


def _store() -> ModelStore:
    return ModelStore(folders.models_folder())


def _print_ready(model: StoredModel) -> None:
    print(_line(f"{model.name} is ready: {model.path}"))
    if model.projector:
        print("It sees images.")
    if model.projector_fault:
        print(_line(f"It reads only text, as it got no projector. {model.projector_fault}"), file=sys.stderr)
    if misfit := _misfit(read_footprint(model.path)):
        print(f"It {misfit}")


def _misfit(model: Footprint) -> str | None:
    if fits(model, memory := memory_for_models()):
        return None
    offer = paging_offer(model, memory, MemoryRequest())
    return f"does not fit the memory that is available now.{offer or ' `apodex doctor` has the figures.'}"


def _stored_fit(model: StoredModel, memory: Memory) -> tuple[str, str]:
    try:
        return _fit(
            read_footprint(model.path),
            memory,
            f"{model.source}; {_SEES}" if model.projector else model.source,
        )
    except ModelError:
        return "unusable", model.source


def _external_fit(model: ExternalModel, memory: Memory) -> tuple[str, str] | None:
    if obstacle := model.obstacle():
        return (obstacle.state, obstacle.reason) if obstacle.state else None
    if model.is_checkpoint:
        return "to convert", "safetensors: its first run stores a GGUF copy"
    try:
        return _fit(read_footprint(model.path), memory, _SEES if held_projector(model) else "")
    except ModelError as error:
        return "unusable", str(error)


def _fit(model: Footprint, memory: Memory, remark: str) -> tuple[str, str]:
    """The state and the remark of the model's row."""
    if fits(model, memory):
        return "fits", remark
    if plan := plan_paging(model, memory, MemoryRequest()):
        return _BY_PAGING, f"{remark}; at most {paging_speed(model, plan):.1f} tokens a second".removeprefix(
            "; "
        )
    return "too large", remark


def _line(text: str) -> str:
    return one_line(text, _WIDEST)
