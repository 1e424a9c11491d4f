"""Gives words their vectors from SigLIP 2's text half. It adds to those that the file has.

This needs the teacher's environment, and downloads the whole of SigLIP 2 (1.5 GB).
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from experiments.teacher.network import DEVICE, DTYPE

_MODEL, _REVISION = "google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
_TOKENS, _END, _WIDTH, _HEADS = 64, 1, 768, 12
_BATCH = 16


class TextHalf:
    def __init__(self) -> None:
        def fetch(name: str) -> str:
            return hf_hub_download(_MODEL, name, revision=_REVISION)

        self._tokenizer = Tokenizer.from_file(fetch("tokenizer.json"))
        self._tokenizer.no_padding()
        with safe_open(fetch("model.safetensors"), "pt") as file:
            self._weights = {
                name.removeprefix("text_model."): file.get_tensor(name).to(DEVICE, DTYPE)
                for name in list(file.keys())
                if name.startswith("text_model.")
            }

    def __call__(self, words: list[str]) -> np.ndarray:
        """It reads the padding too, as it was trained to, and answers at the last position."""
        prompts = [f"this is a photo of {word}." for word in words]
        ids = torch.zeros(len(words), _TOKENS, dtype=torch.long, device=DEVICE)
        rows = self._tokenizer.encode_batch(prompts, add_special_tokens=False)
        for row, own in zip(ids, rows, strict=True):
            row[: len(own.ids) + 1] = torch.tensor([*own.ids, _END])
        x = self._weights["embeddings.token_embedding.weight"][ids].float()
        x += self._weights["embeddings.position_embedding.weight"]
        for layer in (f"encoder.layers.{index}." for index in range(12)):
            normal = self._norm(f"{layer}layer_norm1", x)
            q, k, v = (
                self._dense(f"{layer}self_attn.{part}_proj", normal)
                .unflatten(2, (_HEADS, -1))
                .transpose(1, 2)
                for part in "qkv"
            )
            mixed = (q @ k.transpose(2, 3) / 8).softmax(3) @ v
            x += self._dense(f"{layer}self_attn.out_proj", mixed.transpose(1, 2).flatten(2))
            wide = self._dense(f"{layer}mlp.fc1", self._norm(f"{layer}layer_norm2", x))
            x += self._dense(f"{layer}mlp.fc2", wide * torch.sigmoid(_gelu_gate(wide)))
        return self._dense("head", self._norm("final_layer_norm", x[:, -1])).float().cpu().numpy()

    def _dense(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])

    def _norm(self, name: str, x: Tensor) -> Tensor:
        scale, offset = (self._weights[f"{name}.{part}"].float() for part in ("weight", "bias"))
        return functional.layer_norm(x, (_WIDTH,), scale, offset, 1e-6).to(DTYPE)


def _gelu_gate(x: Tensor) -> Tensor:
    return x * (1.5957691 + 0.0713548 * x * x)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", type=Path, help="a text file with a word on each line")
    parser.add_argument("out", type=Path, help="an .npz file of `words` and raw `vectors`")
    flags = parser.parse_args()
    known = {}
    if flags.out.exists():
        known = dict(zip(*map(np.load(flags.out).get, ("words", "vectors")), strict=True))
    missing = [word for word in flags.words.read_text("utf-8").split() if word not in known]
    if not missing:
        return
    text_half = TextHalf()
    try:
        for first in range(0, len(missing), _BATCH):
            words = missing[first : first + _BATCH]
            known.update(zip(words, text_half(words), strict=True))
    finally:
        np.savez(flags.out, words=list(known), vectors=list(known.values()))


if __name__ == "__main__":
    main()
