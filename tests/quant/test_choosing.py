import json
import re
import shutil
from types import SimpleNamespace

import pytest

from quant.catalogue import CATALOGUE
from quant.choice import best_stored, pull_best
from quant.errors import ModelError
from quant.memory import Memory
from quant.plan import DoesNotFit, MemoryRequest
from quant.store import ModelStore
from quant.units import GB
from tests.quant.ggufs import hollow
from tests.quant.mirror import serve


@pytest.fixture
def store(tmp_path):
    return ModelStore(tmp_path / "store")


@pytest.fixture
def hub(tmp_path):
    for entry in CATALOGUE:
        if entry.file:
            hollow(tmp_path / "hub" / entry.file)
    with serve(tmp_path / "hub") as mirror:
        yield mirror


@pytest.fixture
def pull(store, hub, monkeypatch):
    def pull(available, disk=100, accept=lambda _: True, on_progress=lambda _: None):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=disk * GB))
        return pull_best(store, Memory(32 * GB, available * GB), on_progress, pull.said.append, accept).name

    pull.said = []
    return pull


def put(store, name, size):
    hollow(store.folder / name / "m.gguf", size)
    manifest = {"format": 1, "file": "m.gguf", "size_bytes": size, "source": "a/b", "revision": "c"}
    (store.folder / name / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("available", "disk", "name"),
    [
        (27, 100, "apodex-1.1-mini"),
        (24, 100, "apodex-1.1-mini-iq4-xs"),
        (27, 18, "apodex-1.1-mini-iq3-m"),
        (12, 100, "qwen3.5-9b"),
        (27, 4, "qwen3.5-4b"),
    ],
)
def test_the_best_that_fits_memory_and_disk_is_announced_and_pulled(available, disk, name, pull):
    assert pull(available, disk) == name
    *passed_over, announcement = pull.said
    assert f"Getting {name} (" in announcement and " GB from " in announcement
    assert bool(passed_over) == (name != "apodex-1.1-mini")


def test_the_coarser_q4_0_is_pulled_only_by_name(pull, store, hub):
    for entry in CATALOGUE:
        if entry.automatic and entry.name.startswith("apodex"):
            (hub.folder / entry.file).unlink()
    assert pull(27) == "qwen3.5-9b"
    assert store.pull("apodex-1.1-mini-q4-0", lambda _: None).source.endswith("mini-Q4_0.gguf")


def test_the_test_model_is_never_pulled_unasked(pull, hub):
    with pytest.raises(ModelError, match="No model of the catalogue fits"):
        pull(3)
    assert hub.requests == []


def test_a_pinned_revision_is_the_one_fetched(pull, hub):
    pull(12)
    asked = {found[1] for path in hub.requests if (found := re.search(r"/(?:resolve|tree)/(\w+)", path))}
    assert asked == {"3885219b6810b007914f3a7950a8d1b469d598a5"}, hub.requests


def test_a_refused_repository_is_asked_once_and_the_next_model_is_offered(pull, hub):
    hub.refused_owners, questions = ("bartowski",), []
    assert pull(27, accept=lambda question: not questions.append(question)) == "qwen3.5-9b"
    assert len(questions) == 1 and "qwen3.5-9b (5.7 GB" in questions[0]
    assert any("refuses bartowski" in line and "403" in line for line in pull.said)
    assert sum("bartowski" in path for path in hub.requests) == 1


def test_a_missing_file_leaves_the_others_of_its_repository(pull, hub):
    (hub.folder / CATALOGUE[0].file).unlink()
    assert pull(27) == "apodex-1.1-mini-iq4-xs"


def test_a_declined_offer_downloads_nothing(pull, hub):
    hub.refused_owners = ("bartowski",)
    with pytest.raises(ModelError, match="No model was downloaded"):
        pull(27, accept=lambda _: False)
    assert hub.weight_offsets == []


@pytest.mark.parametrize(("status", "repositories"), [(500, 1), (401, 4)])
def test_only_a_refusal_leads_to_a_lesser_model(status, repositories, pull, hub):
    hub.status = status
    with pytest.raises(ModelError, match=f"HTTP {status}"):
        pull(27)
    assert len(set(hub.requests)) == repositories


def test_pulling_again_uses_no_network_whatever_memory_is_free_then(pull, hub):
    pull(12)
    hub.requests.clear()
    assert pull(1) == pull(27) == "qwen3.5-9b"
    assert hub.requests == []
    assert pull.said[-1].endswith("apodex models pull apodex-1.1-mini")


def test_an_unfinished_download_is_resumed_although_memory_is_now_short(pull, hub):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pull(27, on_progress=interrupt)
    assert pull(12) == "apodex-1.1-mini"
    assert hub.weight_offsets == [0, 2**20]


def test_a_run_takes_the_best_stored_model_that_fits_but_never_the_test_model(store):
    def best(available):
        return best_stored(store, Memory(32 * GB, available * GB), MemoryRequest())[0].name

    with pytest.raises(ModelError, match="No model is stored"):
        best(30)
    put(store, "smollm2-135m", GB // 10)
    with pytest.raises(ModelError, match="Only the test model"):
        best(30)
    put(store, "apodex-1.1-mini", 22 * GB)
    put(store, "mine", 5 * GB)
    assert (best(30), best(12)) == ("apodex-1.1-mini", "mine")
    with pytest.raises(DoesNotFit, match="mine needs"):
        best(4)


def test_a_pull_says_how_to_page_the_best_model_and_takes_one_that_fits(pull):
    assert pull(12) == "qwen3.5-9b"
    (offer,) = [text for text in pull.said if "paging = true" in text]
    assert "models pull apodex-1.1-mini`" in offer and "tokens a second" in offer
