"""Names the GGUF files of a Hugging Face repository, as `models pull` and llama.cpp's `-hf` do."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from quant.external.model import ExternalModel
from quant.names import is_language_model, parts_of, projectors_among, type_in_name


def gguf_models(
    holder: str, repository: str, files: Mapping[PurePosixPath, Path], nicknames: Sequence[str] = ()
) -> Iterator[ExternalModel]:
    """`files` are by their names in the repository. `nicknames` also stand for it."""
    firsts: dict[PurePosixPath, Path] = {}
    for file, path in files.items():
        if is_language_model(file):
            firsts.setdefault(parts_of(file)[0], parts_of(path)[0])
    types = {file: type_in_name(file) for file in firsts}
    counts = Counter(kind.casefold() for kind in types.values())
    for file, kind in types.items():
        aliases = [f"{repository}:{file}", f"{repository}/{file}", repository, *nicknames]
        if kind:
            aliases += [f"{each}{sign}{kind}" for each in (repository, *nicknames) for sign in ":@"]
        name = f"{repository}:{kind if kind and counts[kind.casefold()] == 1 else file}"
        projectors = tuple(files[each] for each in projectors_among(files, file))
        yield ExternalModel(holder, name, firsts[file], tuple(aliases), projectors=projectors)
