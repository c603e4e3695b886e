"""Downloads a model from Hugging Face, resuming where it stopped and verifying every file.

huggingface_hub supplies the listing, the token and the connection. Its own download function is not used,
because it throws a partial file away when it is interrupted.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from huggingface_hub import HfApi, RepoFile, constants, get_session, hf_hub_url
from huggingface_hub.errors import HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import build_hf_headers, httpx  # type: ignore[attr-defined]
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_chain, wait_fixed

from quant.catalogue import CHECKPOINT_SUFFIXES
from quant.digest import chunks, sha256_of
from quant.errors import ModelError
from quant.names import is_language_model, parts_of, projectors_among
from quant.progress import OnProgress, Progress

RETRY_PAUSES = (0.0, 1.0, 4.0)


class Refused(ModelError):
    """The hub answered, and will not give the model. Trying again does not help."""

    def __init__(self, what: str, remedy: str, *, whole_repository: bool) -> None:
        super().__init__(f"{what} {remedy}")
        self.what = what
        self.whole_repository = whole_repository


@dataclass(frozen=True)
class RemoteFile:
    name: str
    url: str
    size: int
    digest: str
    """SHA-256 for a large file; git's blob id for a small one."""

    def partial(self, folder: Path) -> Path:
        # Named for the content, so that bytes of an older revision are never continued.
        return folder / f"{hashlib.sha256(self.digest.encode()).hexdigest()[:16]}.partial"

    def matches(self, path: Path, report: Callable[[int], None]) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        hasher = hashlib.sha256() if len(self.digest) == 64 else hashlib.sha1(b"blob %d\0" % self.size)
        done = 0
        for chunk in chunks(path):
            hasher.update(chunk)
            report(done := done + len(chunk))
        return hasher.hexdigest() == self.digest

    def sha256(self, folder: Path) -> str:
        """Of the verified file in `folder`."""
        if len(self.digest) == 64:
            return self.digest
        return sha256_of([folder / self.name], self.name, lambda _: None)[0]


@dataclass(frozen=True)
class Snapshot:
    repository: str
    revision: str
    files: tuple[RemoteFile, ...]

    @property
    def size_bytes(self) -> int:
        return sum(file.size for file in self.files)

    def with_weights(self, shards: Sequence[str]) -> "Snapshot":
        """Without any other safetensors."""
        files = (file for file in self.files if file.name in shards or not file.name.endswith(".safetensors"))
        return replace(self, files=tuple(files))


def find_snapshot(repository: str, gguf: str | None = None, revision: str | None = None) -> Snapshot:
    """A GGUF file with its other parts, in order; or with none named, the repository's checkpoint."""
    revision, listed = _listing(repository, [PurePosixPath(gguf or "").parent], revision)
    if gguf:
        wanted = parts_of(PurePosixPath(gguf))
    else:
        wanted = [path for path in listed if path.suffix in CHECKPOINT_SUFFIXES]
        if not any(path.suffix == ".safetensors" for path in wanted):
            example = next(filter(is_language_model, listed), "FILE.gguf")
            remedy = f"Name a GGUF file, as in {repository}:{example}."
            raise Refused(f"{repository} has no safetensors.", remedy, whole_repository=False)
    for path in wanted:
        if path not in listed:
            remedy = "Check its name on the repository's page."
            raise Refused(f"{repository} has no file {path}.", remedy, whole_repository=False)
    return Snapshot(repository, revision, tuple(listed[path] for path in wanted))


def find_projector(repository: str, gguf: str, revision: str | None) -> Snapshot | None:
    """The best of those that are published with this GGUF file."""
    model = PurePosixPath(gguf)
    revision, listed = _listing(repository, model.parents, revision)
    found = projectors_among(listed, model)
    return Snapshot(repository, revision, (listed[found[0]],)) if found else None


def _listing(
    repository: str, folders: Sequence[PurePosixPath], revision: str | None
) -> tuple[str, dict[PurePosixPath, RemoteFile]]:
    """The commit, and the files that lie directly in these folders."""
    api = HfApi()
    with _explained(repository):
        about = api.model_info(repository, revision=revision, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
        revision = revision or about.sha or "main"
        return revision, {
            PurePosixPath(file.path): RemoteFile(
                PurePosixPath(file.path).name,
                hf_hub_url(repository, file.path, revision=revision),
                file.size,
                file.lfs.sha256 if file.lfs else file.blob_id,
            )
            for folder in folders
            for file in api.list_repo_tree(repository, "/".join(folder.parts) or None, revision=revision)
            if isinstance(file, RepoFile)
        }


def download(snapshot: Snapshot, folder: Path, on_progress: OnProgress) -> None:
    """Makes `folder` hold the snapshot's files and nothing else."""
    folder.mkdir(parents=True, exist_ok=True)
    wanted = {path for file in snapshot.files for path in (folder / file.name, file.partial(folder))}
    for stale in set(folder.iterdir()) - wanted:
        stale.unlink()
    finished = 0

    def fetched(part: int) -> None:
        on_progress(Progress(f"Downloading {snapshot.repository}", finished + part, snapshot.size_bytes))

    def verified(part: int) -> None:
        on_progress(Progress(f"Verifying {snapshot.repository}", finished + part, snapshot.size_bytes))

    for file in snapshot.files:
        if not file.matches(folder / file.name, verified):
            partial = file.partial(folder)
            with _explained(snapshot.repository):
                _fetch(file, partial, fetched)
            if not file.matches(partial, verified):
                partial.unlink()
                raise ModelError(f"{file.name} arrived damaged: its checksum is wrong. Pull the model again.")
            partial.replace(folder / file.name)
        fetched(file.size)
        finished += file.size


def _fetch(file: RemoteFile, partial: Path, report: Callable[[int], None]) -> None:
    """A connection that drops counts as a failure only if it got no further than those before it."""
    partial.touch()
    retrying = Retrying(
        retry=retry_if_exception_type(httpx.TransportError),
        stop=stop_after_attempt(1 + len(RETRY_PAUSES)),
        wait=wait_chain(*map(wait_fixed, RETRY_PAUSES)),
        reraise=True,
    )

    def ends(furthest: int) -> bool:
        try:
            _continue(file, partial, report)
        except httpx.TransportError:
            if partial.stat().st_size <= furthest:
                raise
            return False
        return True

    while (furthest := partial.stat().st_size) < file.size:
        if retrying(ends, furthest):
            break


def _continue(file: RemoteFile, partial: Path, report: Callable[[int], None]) -> None:
    have = partial.stat().st_size
    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    if have:
        headers["Range"] = f"bytes={have}-"
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
    with get_session().stream("GET", file.url, headers=headers, timeout=timeout) as response:
        response.raise_for_status()
        with partial.open("ab" if response.status_code == 206 else "wb") as sink:
            for chunk in response.iter_bytes(2**20):
                sink.write(chunk)
                if sink.tell() > file.size:
                    return
                report(sink.tell())


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    try:
        yield
    except OfflineModeIsEnabled as error:
        raise ModelError(f"HF_HUB_OFFLINE forbids fetching {repository}. Unset it and pull again.") from error
    except HFValidationError as error:
        raise ModelError(f"{repository} cannot be a repository's name. Check its spelling.") from error
    except httpx.HTTPError as error:
        # The error's own text may hold a signed URL, so only its status or kind is shown.
        response = getattr(error, "response", None)
        reason = type(error).__name__ if response is None else f"HTTP {response.status_code}"
        if response is not None and response.status_code in (401, 403, 404):
            raise Refused(
                f"Hugging Face refuses {repository} ({reason}).",
                "Check its name, HF_TOKEN and your access to it, or use `apodex models import`.",
                whole_repository=True,
            ) from error
        raise ModelError(
            f"Cannot fetch {repository} from Hugging Face ({reason}). "
            "Check the connection and pull again; the download resumes."
        ) from error
