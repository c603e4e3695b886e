import json
import os
import subprocess
import sys

import pytest

from quant.errors import ModelError
from quant.store import ModelStore
from tests.quant.checkpoints import edit
from tests.quant.engine import vocabulary


def ignore(_):
    pass


def store_in_format_1(store, name, size=4, version=1):
    """Spelled out, because every later release must open it."""
    (store / name).mkdir(parents=True)
    (store / name / f"{name}.gguf").write_bytes(b"GGUF".ljust(size))
    manifest = {
        "format": version,
        "file": f"{name}.gguf",
        "size_bytes": size,
        "source": "a/b",
        "revision": "c",
    }
    (store / name / "manifest.json").write_text(json.dumps(manifest))
    return store / name / f"{name}.gguf"


def test_models_are_listed_best_first(tmp_path):
    sizes = {"a-small": 5, "b-large": 9, "smollm2-135m": 6, "smollm3-3b": 4, "apodex-mine": 4}
    paths = {name: store_in_format_1(tmp_path, name, size) for name, size in sizes.items()}
    (tmp_path / "notes.txt").touch()
    store = ModelStore(tmp_path)
    assert [model.name for model in store.list()] == [
        "apodex-mine",
        "smollm3-3b",
        "smollm2-135m",
        "b-large",
        "a-small",
    ]
    assert store.resolve("a-small", ignore) == paths["a-small"]


def test_model_of_a_newer_release_is_left_alone(tmp_path):
    path = store_in_format_1(tmp_path, "smollm3-3b", version=3)
    store = ModelStore(tmp_path)
    assert store.list() == []
    with pytest.raises(ModelError, match="newer apodex"):
        store.pull("smollm3-3b", ignore)
    assert path.read_bytes() == b"GGUF"


def test_gguf_file_is_used_where_it_lies(small_gguf, tmp_path, monkeypatch):
    monkeypatch.chdir(small_gguf.parent)
    assert ModelStore(tmp_path / "store").resolve(small_gguf.name, ignore).samefile(small_gguf)
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("smollm2-135m", "apodex models pull smollm2-135m"),
        ("absent.gguf", "neither a stored model nor a file"),
        ("", "neither"),
        ("pipe", "neither"),
        ("a\0b", "neither"),
        (".", "no config.json"),
        pytest.param("x" * 300, "too long", id="long"),
    ],
)
def test_bad_choices_are_explained(given, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ModelError, match=message):
        ModelStore(tmp_path / "store").resolve(given, ignore)


def test_folder_is_converted_once_and_again_when_it_changes(tiny, tmp_path):
    store, before = ModelStore(tmp_path / "store"), sorted(tiny.iterdir())
    path = store.resolve(str(tiny), ignore)
    assert sorted(tiny.iterdir()) == before
    reports = []
    assert store.resolve(str(tiny), reports.append) == path
    assert reports == []
    edit(tiny / "generation_config.json", temperature=0.5)
    with vocabulary(store.resolve(str(tiny), ignore)) as model:
        assert float(model.metadata["general.sampling.temp"]) == 0.5
    assert [model.source for model in store.list()] == [str(tiny)]


def test_resolving_imports_only_what_it_needs(tiny, tmp_path):
    script = """
import sys, pathlib, quant.store
quant.store.ModelStore(pathlib.Path(sys.argv[1])).resolve(sys.argv[2], lambda _: None)
print(*sorted({"numpy", "llama_cpp", "huggingface_hub", "torch"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, tmp_path / "store", tiny]
    assert [subprocess.check_output(command, text=True) for _ in range(2)] == ["llama_cpp numpy\n", "\n"]


def test_a_folder_in_hugging_faces_cache_is_named_for_its_repository(tiny, tmp_path):
    snapshots = tmp_path / "models--apodex--Apodex-1.1-mini-GPTQ-Int4" / "snapshots"
    snapshots.mkdir(parents=True)
    folder, store = tiny.rename(snapshots / "0a1b2c3d"), ModelStore(tmp_path / "store")
    assert store.import_model(folder, ignore).name == "apodex-1.1-mini-gptq-int4"
    assert store.resolve(str(folder), ignore).name.startswith("apodex-1.1-mini-gptq-int4-")
