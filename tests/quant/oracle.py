"""Checkpoints as transformers saves them, and what it makes of one. Only slow tests may import this."""

import torch
import transformers

from tests.quant.checkpoints import TINY, copy_tokenizer


def save_tiny(folder, tokenizer_folder, model_type="smollm3", dtype="bfloat16", shard="1GB", **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **TINY | settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    # Larger than a fresh model's weights, so that attention, norms and biases all move the logits.
    for name, parameter in model.named_parameters():
        torch.nn.init.normal_(parameter, mean=float("norm" in name), std=0.15)
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=shard)
    copy_tokenizer(tokenizer_folder, folder)
    return folder


def expected_logits(checkpoint, tokens):
    sees = "vision_config" in (checkpoint / "config.json").read_text()
    kind = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
    model, report = kind.from_pretrained(checkpoint, dtype=torch.float32, output_loading_info=True)
    assert not report["missing_keys"]
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0].numpy()
