"""Checkpoints as transformers saves them, and what it makes of one. Only slow tests may import this."""

import safetensors.torch
import torch
import transformers
from PIL import Image
from transformers.modeling_layers import MtpLayer

from tests.quant.checkpoints import TINY, copy_tokenizer


def save_tiny(folder, tokenizer_folder, model_type="smollm3", dtype="bfloat16", shard="1GB", **settings):
    config = transformers.AutoConfig.for_model(model_type, **TINY | settings)
    return save_random(folder, tokenizer_folder, transformers.AutoModelForCausalLM, config, dtype, shard)


def save_random(folder, tokenizer_folder, kind, config, dtype, shard="1GB"):
    torch.manual_seed(0)
    model = kind.from_config(config)
    # Larger than a fresh model's weights, so that attention, norms and biases all move the logits.
    for name, parameter in model.named_parameters():
        torch.nn.init.normal_(parameter, mean=float("norm" in name), std=0.15)
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=shard)
    copy_tokenizer(tokenizer_folder, folder)
    return folder


def _load(checkpoint):
    sees = "vision_config" in (checkpoint / "config.json").read_text()
    kind = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
    model, report = kind.from_pretrained(checkpoint, dtype=torch.float32, output_loading_info=True)
    assert not report["missing_keys"]
    return model


@torch.no_grad()
def expected_logits(checkpoint, tokens):
    return _load(checkpoint)(torch.tensor([tokens])).logits[0].numpy()


@torch.no_grad()
def expected_guesses(checkpoint, tokens, count):
    """The logits of transformers' MTP layer after the last token, and then after each of its own guesses."""
    model = _load(checkpoint)
    decoder = model.get_decoder()
    last = len(decoder.layers) - 1
    layer = MtpLayer(decoder.config, type(decoder.layers[last]), type(decoder.norm), last)
    # transformers has the layer, but no table of Qwen's names for it.
    names = {"fc": "eh_proj", "pre_fc_norm_embedding": "enorm", "pre_fc_norm_hidden": "hnorm"}
    names |= {"norm": "post_norm", "layers.0": "mtp_block"}
    layer.load_state_dict(
        {
            name.replace(f"mtp.{published}", own): tensor
            for name, tensor in safetensors.torch.load_file(checkpoint / "model.safetensors").items()
            for published, own in names.items()
            if name.startswith(f"mtp.{published}.")
        }
    )
    hidden, tokens, guesses = decoder(torch.tensor([tokens[:-1]])).last_hidden_state, tokens[1:], []
    for _ in range(count):
        embedded, positions = (
            decoder.embed_tokens(torch.tensor([tokens])),
            torch.arange(len(tokens))[None] + 1,
        )
        rotation = decoder.rotary_emb(embedded, positions.expand(3, -1, -1))
        mask = torch.full((1, 1, len(tokens), len(tokens)), -torch.inf).triu(1)
        after = layer(embedded, hidden, rotation, mask, positions, None)[:, -1:]
        guesses.append(model.lm_head(after)[0, 0].numpy())
        hidden, tokens = torch.cat([hidden, after], 1), [*tokens, int(guesses[-1].argmax())]
    return guesses


@torch.no_grad()
def expected_embeddings(checkpoint, processor, pixels):
    """Of an image, a row for each of its tokens."""
    inputs = processor(images=[Image.fromarray(pixels)], return_tensors="pt")
    features = _load(checkpoint).model.get_image_features(**inputs).pooler_output
    return torch.cat([each.reshape(-1, each.shape[-1]) for each in features]).numpy()
