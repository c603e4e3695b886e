"""Pulling, importing and removing models that need no conversion."""

import hashlib
import json
import os
import shutil
from types import SimpleNamespace

import gguf
import numpy as np
import pytest

from quant.errors import ModelError
from quant.footprint import read_footprint
from quant.importing import find_models
from quant.store import ModelStore
from quant.workshop import claim
from tests.quant.checkpoints import edit
from tests.quant.engine import logits
from tests.quant.ggufs import finish, hollow, split
from tests.quant.mirror import serve


def ignore(_):
    pass


def interrupt(_):
    raise KeyboardInterrupt


@pytest.fixture
def store(tmp_path):
    return ModelStore(tmp_path / "store")


@pytest.fixture
def stick(tmp_path):
    (tmp_path / "stick").mkdir()
    return tmp_path / "stick"


@pytest.fixture
def hub(stick):
    with serve(stick) as mirror:
        yield mirror


@pytest.fixture(scope="module")
def parts(small_gguf, tmp_path_factory):
    return split(small_gguf, tmp_path_factory.mktemp("split") / "Q8_0")


def test_a_split_model_is_pulled_by_any_part_then_carried_to_another_store(
    parts, small_gguf, store, tmp_path
):
    with serve(parts[0].parent.parent):
        pulled = store.pull(f"owner/repo:Q8_0/{parts[1].name}", ignore)
    assert (pulled.name, pulled.size_bytes) == ("model-q8-0", sum(part.stat().st_size for part in parts))
    (found,) = find_models(store.folder)
    carried = ModelStore(tmp_path / "other").import_model(found, ignore)
    shutil.rmtree(store.folder)
    assert (carried.name, carried.source) == (pulled.name, pulled.source)
    assert np.array_equal(logits(carried.path, [5, 6]), logits(small_gguf, [5, 6]))
    assert read_footprint(carried.path) == read_footprint(small_gguf)


def test_a_split_model_needs_every_part(parts, store, stick, hub):
    for part in parts[:2]:
        os.link(part, stick / part.name)
    with pytest.raises(ModelError, match=r"00003-of-00003.gguf is missing"):
        store.import_model(*find_models(stick), ignore)
    with pytest.raises(ModelError, match=r"has no file .*00003-of-00003"):
        store.pull(f"owner/repo:{parts[0].name}", ignore)
    assert hub.weight_offsets == []
    os.link(parts[2], stick / parts[2].name)
    model = store.import_model(stick / parts[2].name, ignore)
    min(model.path.parent.glob("*00002-of*")).unlink()
    assert store.list() == []


@pytest.mark.parametrize(
    "wanted", ["a/b/c", "a/b:", "a/b:README.md", "a/b:../x.gguf", "../b:x.gguf", "a/b--c:x.gguf"]
)
def test_a_bad_reference_is_refused_without_a_request(wanted, store, hub):
    with pytest.raises(ModelError, match=r"owner/repo:file|spelling"):
        store.pull(wanted, ignore)
    assert hub.requests == []


def test_a_download_that_is_no_gguf_is_not_stored(store, stick, hub):
    (stick / "m.gguf").write_text("<html>")
    with pytest.raises(ModelError, match="not a GGUF"):
        store.pull("a/b:m.gguf", ignore)
    assert store.list() == []


def test_a_stored_model_is_never_replaced_by_another_of_its_name(store, stick, hub):
    first = store.import_model(hollow(stick / "m.gguf"), ignore)
    kept = first.path.read_bytes()
    assert store.import_model(stick / "m.gguf", ignore) == first
    hollow(stick / "m.gguf", fill=1)
    with pytest.raises(ModelError, match="--name"):
        store.import_model(stick / "m.gguf", ignore)
    with pytest.raises(ModelError, match="--name"):
        store.pull("a/b:m.gguf", ignore)
    with pytest.raises(ModelError, match="cannot name a model"):
        store.pull("a/b:m.gguf", ignore, "../m")
    assert store.pull("a/b:m.gguf", ignore, "second").path.read_bytes() != kept
    assert first.path.read_bytes() == kept
    assert store.resolve("a/b:m.gguf", ignore).name == "second.gguf"
    assert store.resolve(str(stick / "m.gguf"), ignore) == stick / "m.gguf"


def test_an_imported_file_of_the_catalogue_counts_as_its_entry(store, stick, hub):
    model = store.import_model(hollow(stick / "apodex_Apodex-1.1-mini-Q4_K_M.gguf"), ignore)
    assert store.pull("apodex-1.1-mini", ignore) == model
    assert hub.weight_offsets == []


def test_a_flipped_bit_on_the_stick_is_found(store, stick, tmp_path):
    original = hollow(tmp_path / "m.gguf")
    carried = ModelStore(stick).import_model(original, ignore).path
    (part,) = json.loads(carried.with_name("manifest.json").read_text())["parts"]
    assert part["sha256"] == hashlib.sha256(original.read_bytes()).hexdigest()
    carried.write_bytes(original.read_bytes()[:-1] + b"\1")
    with pytest.raises(ModelError, match="checksum"):
        store.import_model(carried.parent, ignore)
    assert store.list() == store.leftovers() == []


def test_a_manifest_cannot_lead_out_of_its_folder(store, stick, tmp_path):
    folder = ModelStore(stick).import_model(hollow(tmp_path / "m.gguf"), ignore).path.parent
    edit(folder / "manifest.json", file="../../m.gguf", parts=[])
    with pytest.raises(ModelError, match="manifest"):
        store.import_model(folder, ignore)


def test_a_cut_file_an_interrupt_and_a_full_disk_leave_nothing(store, stick, monkeypatch):
    path = hollow(stick / "m.gguf")
    with pytest.raises(KeyboardInterrupt):
        store.import_model(path, interrupt)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(ModelError, match="free disk"):
        store.import_model(path, ignore)
    os.truncate(path, path.stat().st_size - 1)
    with pytest.raises(ModelError, match="truncated"):
        store.import_model(path, ignore)
    assert store.list() == store.leftovers() == []


def test_an_imported_checkpoint_outlives_its_folder(tiny, store):
    assert find_models(tiny) == [tiny]
    model = store.import_model(tiny, ignore)
    assert store.import_model(tiny, interrupt) == model
    shutil.rmtree(tiny)
    assert logits(store.resolve("tiny-model", ignore), [5]).shape == (1, 49184)


def test_rm_frees_an_unfinished_download_and_a_damaged_model(store, stick, hub):
    damaged = store.import_model(hollow(stick / "m.gguf"), ignore, "damaged")
    os.truncate(damaged.path, 10)
    with pytest.raises(KeyboardInterrupt):
        store.pull("a/b:m.gguf", interrupt)
    assert [(each.name, each.unfinished) for each in store.leftovers()] == [("damaged", False), ("m", True)]
    assert store.remove("m") == 2**20
    store.remove("damaged")
    assert {path.suffix for path in store.folder.rglob("*") if path.is_file()} <= {".lock"}


def test_rm_touches_nothing_outside_the_store(store, stick):
    original = hollow(stick / "m.gguf")
    model = store.import_model(original, ignore)
    (store.folder / "linked").symlink_to(stick)
    (model.path.parent / "inner").symlink_to(stick)
    for name in ("", ".", "..", "../stick", str(stick), str(original), ".work", "*", "m/"):
        with pytest.raises(ModelError, match="not in the store"):
            store.remove(name)
    with claim(store.folder, "m"), pytest.raises(ModelError, match="Another apodex"):
        store.remove("m")
    assert store.list() == [model]
    store.remove("linked")
    store.remove("m")
    assert store.list() == []
    assert list(stick.iterdir()) == [original]


@pytest.mark.parametrize("file", ["m.gguf", "model.safetensors", "manifest.json"])
def test_a_users_own_folder_in_the_store_is_never_overwritten_or_removed(file, store, stick, hub):
    own = store.folder / "m" / file
    own.parent.mkdir(parents=True)
    own.write_text("{}")
    assert store.leftovers() == []
    with pytest.raises(ModelError, match="did not store"):
        store.import_model(hollow(stick / "m.gguf"), ignore)
    with pytest.raises(ModelError, match="did not store"):
        store.pull("a/b:m.gguf", ignore)
    with pytest.raises(ModelError, match="not in the store"):
        store.remove("m")
    assert own.read_text() == "{}"
    assert hub.requests == []


def test_rm_keeps_what_a_user_put_beside_a_model(store, stick):
    folder = store.import_model(hollow(stick / "m.gguf"), ignore).path.parent
    (folder / "tuned.gguf").write_text("mine")
    store.remove("m")
    assert list(folder.iterdir()) == [folder / "tuned.gguf"]


@pytest.mark.parametrize("kind", ["imatrix", "adapter", "mmproj"])
def test_a_file_that_only_accompanies_a_model_is_not_stored(kind, store, stick, hub):
    writer = gguf.GGUFWriter(stick / "apodex.gguf", "qwen35moe")
    writer.add_type(kind)
    writer.add_tensor("blk.0.values", np.ones(8, np.float32))
    finish(writer)
    with pytest.raises(ModelError, match="only accompanies"):
        store.import_model(stick / "apodex.gguf", ignore)
    with pytest.raises(ModelError, match="only accompanies"):
        store.pull("a/b:apodex.gguf", ignore)
    assert store.list() == []
