import shutil

import pytest

from tests.quant.checkpoints import save_short_tokenizer, save_smollm3


@pytest.fixture(scope="session")
def pristine_tiny(tmp_path_factory, small_checkpoint):
    return save_smollm3(tmp_path_factory.mktemp("pristine"), small_checkpoint)


@pytest.fixture(scope="session")
def short_tokenizer(tmp_path_factory, small_checkpoint):
    return save_short_tokenizer(tmp_path_factory.mktemp("tokenizer"), small_checkpoint)


@pytest.fixture
def tiny(pristine_tiny, tmp_path):
    """A tiny random SmolLM3 that the test may spoil."""
    return shutil.copytree(pristine_tiny, tmp_path / "Tiny Model")
