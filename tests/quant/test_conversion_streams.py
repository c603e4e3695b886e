import shutil
import tracemalloc
from types import SimpleNamespace

import gguf
import pytest

from quant.convert import Conversion
from quant.errors import ModelError
from quant.store import ModelStore
from tests.quant.checkpoints import SHORT_VOCABULARY, load_arrays, save_smollm3
from tests.quant.engine import converted, relative_error
from tests.tiny_hybrid import save_tiny_hybrid


def test_no_whole_tensor_is_held_in_memory(short_tokenizer, tmp_path, monkeypatch):
    monkeypatch.setattr("quant.writing.PIECE_VALUES", 2**14)
    sizes = {"vocab_size": 2**15, "num_experts": 128, "num_hidden_layers": 1}
    conversion = Conversion(
        save_tiny_hybrid(tmp_path / "moe", short_tokenizer, None, **sizes), "model", "Q8_0"
    )
    stack_bytes = 128 * 128 * 256
    tracemalloc.start()
    try:
        conversion.write(tmp_path / "model.gguf", lambda _: None)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < stack_bytes


def test_disk_for_the_result_is_enough_and_is_checked_first(tiny, tmp_path, monkeypatch):
    size = converted(tiny, tmp_path, "Q8_0").stat().st_size
    store, reports = ModelStore(tmp_path / "store"), []
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size // 2))
    with pytest.raises(ModelError, match="free disk"):
        store.resolve(str(tiny), reports.append)
    assert not any(report.done for report in reports)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size))
    store.resolve(str(tiny), reports.append)
    done = [report.done for report in reports]
    assert done == sorted(done)
    assert done[-1] == reports[-1].total > size / 2


def test_four_bits_spare_the_head_and_rows_that_fill_no_block(short_tokenizer, tmp_path):
    sizes = {"vocab_size": SHORT_VOCABULARY, "hidden_size": 256, "intermediate_size": 48}
    checkpoint = save_smollm3(
        tmp_path / "tiny", short_tokenizer, num_hidden_layers=1, tie_word_embeddings=False, **sizes
    )
    model = converted(checkpoint, tmp_path, "Q4_0")
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(model).tensors}
    names = ("token_embd", "output", "blk.0.ffn_up", "blk.0.ffn_down", "blk.0.ffn_norm")
    encodings = [tensors[f"{name}.weight"].tensor_type.name for name in names]
    assert encodings == ["Q4_0", "Q6_K", "Q4_0", "F16", "F32"]
    published = load_arrays(checkpoint)
    for name, source, tolerance in [("token_embd", "model.embed_tokens", 0.1), ("output", "lm_head", 0.025)]:
        tensor = tensors[f"{name}.weight"]
        values = gguf.dequantize(tensor.data, tensor.tensor_type)
        assert relative_error(values, published[f"{source}.weight"].astype(float)) < tolerance
