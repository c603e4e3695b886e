import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest

from quant.errors import ModelError
from quant.store import ModelStore
from tests.quant.engine import logits
from tests.quant.mirror import serve

NAME = "smollm2-135m"


@pytest.fixture
def hub(tiny):
    with serve(tiny) as mirror:
        yield mirror


@pytest.fixture
def store(tmp_path):
    return ModelStore(tmp_path / "store")


def ignore(_):
    pass


def interrupt_while(stage):
    def on_progress(progress):
        if progress.label.startswith(stage) and progress.done > (progress.total or 0) / 3:
            raise KeyboardInterrupt

    return on_progress


def interrupted_download(store):
    with pytest.raises(KeyboardInterrupt):
        store.pull(NAME, interrupt_while("Downloading"))


def test_pull_leaves_only_the_model_and_prints_nothing(hub, store, tmp_path, capfd):
    reports = []
    model = store.pull("smollm3-3b", reports.append)
    assert capfd.readouterr() == ("", "")
    assert store.list() == [model]
    assert (model.source, model.size_bytes) == ("HuggingFaceTB/SmolLM3-3B", model.path.stat().st_size)
    left = {
        path.name for path in (tmp_path / "store").rglob("*") if path.is_file() and path.suffix != ".lock"
    }
    assert left == {"smollm3-3b.gguf", "manifest.json"}
    last = {report.label.split()[0]: report.done == report.total for report in reports}
    assert last["Downloading"] and last["Verifying"] and last["Converting"] and last["Checksumming"]
    assert logits(model.path, [5, 6]).shape == (2, 49184)


def test_stored_model_needs_no_network_unless_it_is_damaged(hub, store):
    model = store.pull(NAME, ignore)
    hub.requests.clear()
    assert store.pull(NAME, ignore) == model
    assert hub.requests == []
    os.truncate(model.path, 1000)
    with pytest.raises(ModelError, match=f"apodex models pull {NAME}"):
        store.resolve(NAME, ignore)
    assert store.pull(NAME, ignore).path.stat().st_size == model.size_bytes


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_interrupted_download_resumes(honours_ranges, hub, store):
    hub.honours_ranges = honours_ranges
    interrupted_download(store)
    assert store.list() == []
    assert store.pull(NAME, ignore).name == NAME
    first, second = hub.weight_offsets
    assert first == 0 < second


def test_bytes_of_an_older_revision_are_not_continued(hub, store, tiny):
    interrupted_download(store)
    weights = tiny / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-2] + b"\0\0")
    store.pull(NAME, ignore)
    assert hub.weight_offsets == [0, 0]


@pytest.mark.parametrize("stage", ["Converting", "Checksumming"])
def test_interrupted_build_leaves_no_model_and_keeps_the_download(stage, hub, store, tmp_path):
    children = psutil.Process().children()
    with pytest.raises(KeyboardInterrupt):
        store.pull(NAME, interrupt_while(stage))
    assert not list((tmp_path / "store").rglob("*.gguf"))
    assert psutil.Process().children() == children
    assert store.pull(NAME, ignore).name == NAME
    assert hub.weight_offsets == [0]


def test_dropped_connections_are_continued(hub, store):
    hub.drops_after = 2**20
    store.pull(NAME, ignore)
    assert hub.weight_offsets == [part * 2**20 for part in range(7)]


def test_dead_connection_is_given_up(hub, store, monkeypatch):
    monkeypatch.setattr("quant.hub.RETRY_PAUSES", (0, 0))
    hub.drops_after = 0
    with pytest.raises(ModelError, match="the download resumes"):
        store.pull(NAME, ignore)
    assert sum(path.endswith("/config.json") for path in hub.requests) == 3


def test_damaged_download_is_thrown_away(hub, store):
    hub.corrupts = True
    with pytest.raises(ModelError, match="checksum"):
        store.pull(NAME, ignore)
    hub.corrupts = False
    store.pull(NAME, ignore)
    assert hub.weight_offsets == [0, 0]


@pytest.mark.parametrize("status", [401, 403, 404])
def test_refusal_by_the_hub(status, hub, store):
    hub.status = status
    with pytest.raises(ModelError, match=f"HTTP {status}.*HF_TOKEN"):
        store.pull(NAME, ignore)


def test_full_disk_is_refused_before_downloading(hub, store, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=9_000_000))
    with pytest.raises(ModelError, match="free disk"):
        store.pull(NAME, ignore)
    assert hub.weight_offsets == []


def test_second_pull_waits_for_the_first(hub, store):
    waiting = threading.Event()

    def on_progress(progress):
        if progress.label.startswith("Waiting"):
            waiting.set()
        assert waiting.wait(60)

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: store.pull(NAME, on_progress), range(2))
    assert first == second
    assert hub.weight_offsets == [0]


def test_unknown_name_lists_the_catalogue(hub, store):
    with pytest.raises(ModelError, match="smollm3-3b, smollm2-135m"):
        store.pull("../other", ignore)
