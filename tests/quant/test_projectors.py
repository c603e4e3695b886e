"""A model's projector is found, pulled and carried with it, and no other model's is."""

import json
import os
import shutil

import gguf
import numpy as np
import pytest

from quant.choice import pull_best
from quant.errors import ModelError
from quant.footprint import read_footprint
from quant.importing import find_models
from quant.memory import Memory
from quant.plan import DoesNotFit, MemoryRequest, plan_memory
from quant.projectors import projector_for
from quant.store import ModelStore
from quant.units import GB
from tests.quant.checkpoints import SHORT_VOCABULARY, edit, load_arrays, save_arrays
from tests.quant.ggufs import finish, hollow
from tests.quant.mirror import serve
from tests.quant.other_programs import Home
from tests.tiny_hybrid import save_tiny_hybrid

MODEL = "Seer-4B-Q4_K_M.gguf"
WANTED = f"a/b:{MODEL}"


def ignore(_):
    pass


def projector(path, width=2048, title=None, sees=True):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_vision_encoder(sees)
    writer.add_vision_projection_dim(width)
    writer.add_description(path.name)
    if title:
        writer.add_name(title)
    writer.add_tensor("v.position_embd.weight", np.zeros(2**19, np.float32))
    finish(writer)
    return path


def titled(path, title):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name(title)
    writer.add_embedding_length(2048)
    finish(writer)
    return path


@pytest.fixture
def store(tmp_path):
    return ModelStore(tmp_path / "store")


@pytest.fixture
def folder(tmp_path):
    return hollow(tmp_path / "published" / MODEL).parent


@pytest.fixture
def hub(folder):
    with serve(folder) as mirror:
        yield mirror


@pytest.fixture
def checkpoint(short_tokenizer, tmp_path):
    sizes = {"vocab_size": SHORT_VOCABULARY, "num_hidden_layers": 1, "mtp_num_hidden_layers": 0}
    return save_tiny_hybrid(tmp_path / "seer", short_tokenizer, None, "qwen3_5", **sizes)


def downloads(hub):
    return [path.rpartition("/")[2] for path in hub.requests if path.endswith((".gguf", ".safetensors"))]


def as_an_earlier_release_stored_it(model):
    record = model.path.with_name("manifest.json")
    fields = json.loads(record.read_text())
    del fields["projector"]
    record.write_text(json.dumps(fields | {"format": 1}))
    model.projector.unlink()


@pytest.mark.parametrize(
    ("others", "found"),
    [
        (["mmproj-Seer-4B-f16.gguf", "Other-Q8_0.gguf"], 0),
        (["seer_4b.mmproj-Q8_0.gguf", "mmproj-F16.gguf"], 0),
        (["mmproj-BF16.gguf", "mmproj-F16.gguf", "mmproj-F32.gguf", "Seer-4B-UD-Q8_K_XL.gguf"], 1),
        (["mmproj-model-f16.gguf"], 0),
        (["mmproj-F16.gguf", "Other-Q8_0.gguf"], None),
        (["mmproj-Seer-4B-Thinking-f16.gguf"], None),
        (["._mmproj-F16.gguf", "sub/mmproj-F16.gguf"], None),
    ],
)
def test_a_projector_beside_a_users_file_counts_only_if_it_can_be_no_other_models(others, found, folder):
    paths = [(projector if "mmproj" in name else hollow)(folder / name) for name in others]
    assert projector_for(folder / MODEL) == (None if found is None else paths[found])


def test_headers_say_whose_a_nameless_projector_is(tmp_path):
    seer, nameless = titled(tmp_path / MODEL, "Seer 4B"), projector(tmp_path / "mmproj.gguf", title="Other")
    assert projector_for(seer) is None
    other = titled(tmp_path / "renamed.gguf", "other")
    assert (projector_for(seer), projector_for(other)) == (None, nameless)


def test_a_projector_of_another_width_for_sound_or_damaged_is_passed_over(folder):
    projector(folder / "mmproj-F16.gguf", width=1024)
    projector(folder / "mmproj-BF16.gguf", sees=False)
    (folder / "mmproj-Q8_0.gguf").write_text("<html>")
    assert projector_for(folder / MODEL) is None
    last = projector(folder / "mmproj-F32.gguf")
    assert projector_for(folder / MODEL) == last


def test_other_programs_projectors_are_found_where_they_lie(folder, store, tmp_path, monkeypatch):
    home = Home(tmp_path / "home")
    for name, value in home.variables.items():
        monkeypatch.setenv(name, value)
    studio = hollow(home.folder / ".lmstudio/models/a/Seer-GGUF/Q4_K_M" / MODEL)
    above = projector(studio.parent.with_name("mmproj-F16.gguf"), title="a build folder's name")
    older = home.in_hub("a/cached", "mmproj-F16.gguf", "0ld", source=above)
    home.in_hub("a/cached", MODEL, source=folder / MODEL)
    home.in_hub("a/blind", MODEL, source=folder / MODEL)
    blob = projector(home.ollama / "blobs" / f"sha256-{'1' * 64}")
    ollama = home.in_ollama(place := "registry.ollama.ai/library/seer/latest", make=hollow)
    layers = json.loads((manifest := home.ollama / "manifests" / place).read_text())["layers"]
    edit(
        manifest,
        layers=[*layers, {"mediaType": "application/vnd.ollama.image.projector", "digest": blob.name}],
    )
    cached, blind = (next(home.hub.glob(f"*{name}/snapshots/*/{MODEL}")) for name in ("cached", "blind"))
    assert [projector_for(each) for each in (studio, cached, blind, ollama)] == [above, older, None, blob]


def test_a_projector_counts_in_the_memory_plan(folder):
    model, memory = read_footprint(folder / MODEL), Memory(8 * GB, 8 * GB)
    plain, seeing = (plan_memory("m", model, memory, MemoryRequest(4096, projector=n)) for n in (0, GB))
    assert seeing.in_memory == plain.in_memory + GB
    with pytest.raises(DoesNotFit, match=r"7\.0 GB to see images"):
        plan_memory("m", model, memory, MemoryRequest(projector=7 * GB))


def test_a_projector_is_pulled_carried_to_another_store_and_removed(folder, hub, store, tmp_path):
    best = projector(folder / "mmproj-F16.gguf")
    projector(folder / "mmproj-F32.gguf")
    pulled = store.pull(WANTED, ignore)
    assert downloads(hub) == [MODEL, best.name]
    assert pulled.size_bytes == (folder / MODEL).stat().st_size + best.stat().st_size
    hub.requests.clear()
    assert store.pull(WANTED, ignore) == pulled
    assert hub.requests == []
    carried = ModelStore(tmp_path / "other").import_model(*find_models(store.folder), ignore)
    assert store.remove(pulled.name) > pulled.size_bytes
    assert not pulled.path.parent.exists()
    assert projector_for(carried.path).read_bytes() == best.read_bytes()


@pytest.mark.parametrize(("others", "sees"), [([], True), (["Other-4B-Q4_K_M.gguf"], False)])
def test_a_repositorys_only_model_owns_a_projector_of_any_name(others, sees, folder, hub, store):
    (folder / "Q4").mkdir()
    (folder / MODEL).rename(folder / "Q4" / MODEL)
    projector(folder / "mmproj-other-4b-f16.gguf")
    for name in others:
        hollow(folder / name)
    assert bool(store.pull(f"a/b:Q4/{MODEL}", ignore).projector) == sees


def test_a_second_pull_fetches_only_a_projector_that_is_absent_or_cut_short(folder, hub, store):
    projector(folder / "mmproj-F16.gguf")
    model = store.pull(WANTED, ignore)
    for lose in (lambda: as_an_earlier_release_stored_it(model), lambda: os.truncate(model.projector, 999)):
        lose()
        assert [each.path for each in store.list()] == [model.path]
        assert projector_for(model.path) is None
        hub.requests.clear()
        assert store.pull(WANTED, ignore) == model
        assert downloads(hub) == ["mmproj-F16.gguf"]


def test_a_pull_without_a_name_stays_offline_and_says_how_to_get_the_projector(folder, hub, store):
    model = store.import_model(hollow(folder / "Qwen3.5-4B-Q4_K_M.gguf"), ignore)
    projector(folder / "mmproj-F16.gguf")
    said = []
    assert pull_best(store, Memory(8 * GB, 8 * GB), ignore, said.append, bool) == model
    assert hub.requests == []
    store.pull(said[0].rpartition("apodex models pull ")[2], ignore)
    assert downloads(hub) == ["mmproj-F16.gguf"]
    assert projector_for(model.path)


def test_a_projector_that_breaks_off_leaves_the_model_and_resumes(folder, hub, store, monkeypatch):
    monkeypatch.setattr("quant.hub.RETRY_PAUSES", (0,))
    model = store.pull(WANTED, ignore)
    assert json.loads(model.path.with_name("manifest.json").read_text())["format"] == 1
    projector(folder / "mmproj-F16.gguf")
    hub.drops_after = 2**20

    def go_dead(_):
        hub.drops_after = 0

    again = store.pull(WANTED, go_dead)
    assert again == model
    assert "the download resumes" in again.projector_fault
    hub.drops_after = None
    assert store.pull(WANTED, ignore).projector
    assert hub.weight_offsets[-1] == 2**20


def test_a_published_projector_that_does_not_suit_is_not_kept(folder, hub, store):
    projector(folder / "mmproj-F16.gguf", width=1024)
    model = store.pull(WANTED, ignore)
    assert "not a vision encoder of this model's width" in model.projector_fault
    assert (model.projector, store.leftovers()) == (None, [])


def test_import_takes_the_projector_beside_a_file_and_finds_a_flipped_bit(folder, store, tmp_path):
    original = projector(folder / "Seer-4B.mmproj-f16.gguf").read_bytes()
    model = store.import_model(*find_models(folder), ignore)
    assert model.projector.read_bytes() == original
    model.projector.write_bytes(original[:-1] + b"\1")
    carried = ModelStore(tmp_path / "other").import_model(model.path.parent, ignore)
    assert "checksum" in carried.projector_fault
    assert projector_for(carried.path) is None


def test_a_users_file_in_the_store_is_not_overwritten(folder, store):
    model = store.import_model(folder / MODEL, ignore)
    (mine := model.path.with_name(f"mmproj-{model.path.name}")).write_text("mine")
    projector(folder / "mmproj-F16.gguf")
    assert "did not store" in store.import_model(folder / MODEL, ignore).projector_fault
    assert mine.read_text() == "mine"


def test_a_checkpoint_that_was_pulled_earlier_needs_only_its_towers_shard(checkpoint, store):
    arrays = load_arrays(checkpoint)
    files = {name: "tower.safetensors" if "visual" in name else "text.safetensors" for name in arrays}
    for file in set(files.values()):
        save_arrays(checkpoint, {name: array for name, array in arrays.items() if files[name] == file})
        (checkpoint / "model.safetensors").rename(checkpoint / file)
    (checkpoint / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    (checkpoint / "chat_template.json").write_text(json.dumps({"chat_template": "knows images"}))
    with serve(checkpoint) as hub:
        model = store.pull("owner/Seer-Tiny", ignore)
        assert downloads(hub) == ["text.safetensors", "tower.safetensors"]
        converted = model.projector.read_bytes()
        as_an_earlier_release_stored_it(model)
        hub.requests.clear()
        assert store.pull("owner/Seer-Tiny", ignore).projector.read_bytes() == converted
        assert downloads(hub) == ["tower.safetensors"]
    assert (model.name, store.leftovers()) == ("seer-tiny", [])
    assert b"knows images" in model.path.read_bytes()


def test_a_folder_that_was_converted_earlier_gains_its_tower_at_the_next_run(checkpoint, store):
    path = store.resolve(str(checkpoint), ignore)
    before = path.stat().st_ino
    as_an_earlier_release_stored_it(*store.list())
    assert projector_for(store.resolve(str(checkpoint), ignore))
    assert path.stat().st_ino == before


@pytest.mark.parametrize(("lost", "fault"), [("visual", ""), ("merger.norm.bias", "lacks the tensor")])
def test_a_checkpoint_without_a_whole_tower_still_converts(lost, fault, checkpoint, store):
    save_arrays(
        checkpoint, {name: array for name, array in load_arrays(checkpoint).items() if lost not in name}
    )
    model = store.import_model(checkpoint, ignore)
    assert (store.list(), model.projector) == ([model], None)
    assert fault in model.projector_fault and bool(fault) == bool(model.projector_fault)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"model_type": "mamba"}, "architecture mamba"),
        ({"quantization_config": {"quant_method": "hqq"}}, "hqq"),
    ],
)
def test_a_repository_that_cannot_be_converted_is_refused_before_its_weights(
    changes, named, checkpoint, store
):
    edit(checkpoint / "config.json", **changes)
    with serve(checkpoint) as hub, pytest.raises(ModelError, match=named):
        store.pull("a/b", ignore)
    assert downloads(hub) == []


def test_a_repository_of_ggufs_needs_a_files_name(folder, hub, store):
    shutil.copy(folder / MODEL, folder / "A-mmproj.gguf")
    with pytest.raises(ModelError, match=f"as in {WANTED}"):
        store.pull("a/b", ignore)
