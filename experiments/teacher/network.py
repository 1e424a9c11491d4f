"""SmolVLM-500M-Instruct (Apache 2.0) in plain PyTorch, for many photos at once.

Transformers' `generate` would read the photo and the prompt again for each sample.
"""

from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F  # noqa: N812

MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
DTYPE = torch.bfloat16 if DEVICE == "cuda" or "avx512_bf16" in _FLAGS else torch.float32
HAS_INT8 = DEVICE == "cpu" and "avx512_vnni" in _FLAGS
TEXT_LAYERS, KEY_HEADS, HEAD_SIZE = 32, 5, 64
_SHARING = 3  # Query heads to a key head.
_PATCHES_LEFT = {1: 768, 3: 640, 5: 512}  # After these layers, of 1,024.


class Dense:
    """A linear layer. It watches its inputs until `quantise` turns it to 8 bits."""

    def __init__(self, weight: Tensor, bias: Tensor | None, watching: bool) -> None:
        self.weight, self.bias = weight.to(DEVICE, DTYPE), bias
        self.power = torch.zeros(weight.shape[1]) if watching else None
        self.scales: tuple[Tensor, Tensor] | None = None

    def __call__(self, x: Tensor) -> Tensor:
        if self.scales is None:
            if self.power is not None:
                self.power += x.float().abs().mean(0)
            y = F.linear(x.to(DTYPE), self.weight).float()
        else:
            x = x * self.scales[0]
            step = x.abs().amax(1, keepdim=True).clamp_min(1e-8) / 127
            y = torch._int_mm((x / step).round().to(torch.int8), self.weight.T)
            y = y * step * self.scales[1]
        return y if self.bias is None else y + self.bias

    def quantise(self) -> None:
        """Large inputs hand some of their size to the weights (SmoothQuant, Xiao et al. 2023)."""
        assert self.power is not None
        weight = self.weight.float()
        shift = (self.power.clamp_min(self.power.median() / 4) / weight.abs().mean(0)).sqrt()
        weight = weight * shift
        step = weight.abs().amax(1).clamp_min(1e-12) / 127
        self.weight = (weight / step[:, None]).round().to(torch.int8)
        self.scales = 1 / shift, step


def _shares(scores: Tensor, hidden: Tensor | None) -> Tensor:
    exact = scores.float() * HEAD_SIZE**-0.5
    return (exact if hidden is None else exact + hidden).softmax(-1).to(DTYPE)


def _merged(x: Tensor, sizes: Tensor, likeness: Tensor, count: int) -> tuple[Tensor, ...]:
    """Averages the most alike patches until `count` are left (ToMe, Bolya et al. 2023).

    Gives them, how many patches each stands for, and where each of the old ones went.
    """
    likeness = F.normalize(likeness)
    fit, partner = (likeness[::2] @ likeness[1::2].T).max(1)
    leaving = fit.topk(len(x) - count).indices
    target = torch.arange(len(x), device=DEVICE)
    target[2 * leaving] = 2 * partner[leaving] + 1
    went = target.unique(return_inverse=True)[1]
    totals = sizes.new_zeros(count).index_add_(0, went, sizes)
    sums = x.new_zeros(count, x.shape[1]).index_add_(0, went, x * sizes[:, None])
    return sums / totals[:, None], totals, went


def _project_patches(x: Tensor, projections: Dense) -> Tensor:
    """[N, 768] -> [12 heads, 3, N, 64]"""
    heads = projections(F.layer_norm(x, (768,), eps=1e-6)).to(DTYPE).view(-1, 3, 12, HEAD_SIZE)
    return heads.permute(2, 1, 0, 3).contiguous()


def _feed_patches(x: Tensor, mixed: Tensor, layer: list[Dense]) -> Tensor:
    _, output, expand, contract = layer
    x = x + output(mixed)
    wide = expand(F.layer_norm(x, (768,), eps=1e-6))
    return x + contract(wide * torch.sigmoid(1.5957691 * (wide + 0.044715 * wide * wide * wide)))


def _project(x: Tensor, projections: Dense, cos: Tensor, sin: Tensor) -> Tensor:
    """[N, 960] -> [N, 25, 64]: 15 heads of queries, 5 of keys and 5 of values."""
    heads = projections(F.rms_norm(x, (960,), eps=1e-5)).view(-1, 25, HEAD_SIZE)
    first, second, cos, sin = heads[:, :20, :32], heads[:, :20, 32:], cos[:, None], sin[:, None]
    turned = torch.cat([first * cos - second * sin, second * cos + first * sin], 2)
    return torch.cat([turned, heads[:, 20:]], 1).to(DTYPE)


def _feed_forward(x: Tensor, mixed: Tensor, layer: list[Dense]) -> Tensor:
    _, output, expand, contract = layer
    x = x + output(mixed)
    gate, wide = expand(F.rms_norm(x, (960,), eps=1e-5)).chunk(2, 1)
    return x + contract(F.silu(gate) * wide)


def _logits(x: Tensor, head: Dense) -> Tensor:
    return head(F.rms_norm(x, (960,), eps=1e-5))


class Network:
    def __init__(self, int8: bool) -> None:
        tensors = load_file(hf_hub_download(MODEL, "model.safetensors"))
        self._tensors = {name.removeprefix("model."): value for name, value in tensors.items()}
        self._int8, self._shares, self._logits = int8, _shares, _logits
        self._project_patches, self._feed_patches = _project_patches, _feed_patches
        self._project, self._feed_forward = _project, _feed_forward
        self.embedding = self._tensor("text_model.embed_tokens.weight")
        self._positions = self._tensor("vision_model.embeddings.position_embedding.weight")
        self._patches = self._dense(["vision_model.embeddings.patch_embedding"])
        self._last_norm = [
            self._tensor(f"vision_model.post_layernorm.{part}") for part in ("weight", "bias")
        ]
        self._connector = self._dense(["connector.modality_projection.proj"])
        self._head = self._dense(["lm_head"], "text_model.norm")
        attention = [f"self_attn.{part}_proj" for part in "qkv"]
        self._vision = [
            [
                self._dense(attention, "layer_norm1", layer),
                self._dense(["self_attn.out_proj"], under=layer),
                self._dense(["mlp.fc1"], "layer_norm2", layer),
                self._dense(["mlp.fc2"], under=layer),
            ]
            for layer in (f"vision_model.encoder.layers.{index}." for index in range(12))
        ]
        self._text = [
            [
                self._dense(attention, "input_layernorm", layer),
                self._dense(["self_attn.o_proj"], under=layer),
                self._dense(["mlp.gate_proj", "mlp.up_proj"], "post_attention_layernorm", layer),
                self._dense(["mlp.down_proj"], under=layer),
            ]
            for layer in (f"text_model.layers.{index}." for index in range(TEXT_LAYERS))
        ]
        angles = torch.arange(512)[:, None] * 100_000 ** (-torch.arange(32) / 32)
        self._cos, self._sin = angles.cos().to(DEVICE), angles.sin().to(DEVICE)
        self._tensors = {}

    def _tensor(self, name: str) -> Tensor:
        return self._tensors[name].to(DEVICE, torch.float32)

    def _dense(self, names: list[str], norm: str = "", under: str = "") -> Dense:
        """Several layers side by side, with the scale and offset of the norm before them."""
        weight = torch.cat([self._tensor(f"{under}{name}.weight").flatten(1) for name in names])
        bias = None
        if f"{under}{names[0]}.bias" in self._tensors:
            bias = torch.cat([self._tensor(f"{under}{name}.bias") for name in names])
            if norm:
                bias = bias + weight @ self._tensor(f"{under}{norm}.bias")
        if norm:
            weight = weight * self._tensor(f"{under}{norm}.weight")
        return Dense(weight, bias, self._int8)

    def quantise(self) -> None:
        """By the inputs seen so far. It halves the time, once the rounding is compiled in."""
        for layer in [*self._vision, *self._text, [self._head]]:
            for dense in layer:
                dense.quantise()
        self._project_patches = torch.compile(_project_patches, dynamic=False)
        self._feed_patches = torch.compile(_feed_patches, dynamic=False)
        self._shares = torch.compile(_shares, dynamic=True)
        self._project = torch.compile(_project, dynamic=True)
        self._feed_forward = torch.compile(_feed_forward, dynamic=True)
        self._logits = torch.compile(_logits, dynamic=True)

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, hidden: Tensor | None = None) -> Tensor:
        """On a processor, this is three times as fast as PyTorch's fused attention."""
        return self._shares(q @ k.transpose(-1, -2), hidden) @ v

    def see(self, path: Path, merging: bool) -> Tensor:
        """A photo, with no tiling -> [64, 960]"""
        photo = Image.open(path).convert("RGB").resize((512, 512), Image.Resampling.BICUBIC)
        pixels = torch.from_numpy(np.array(photo)).to(DEVICE) / 127.5 - 1
        x = pixels.reshape(32, 16, 32, 16, 3).permute(0, 2, 4, 1, 3).reshape(1024, 768)
        x = self._patches(x) + self._positions
        sizes, homes = torch.ones(1024, device=DEVICE), torch.arange(1024, device=DEVICE)
        for index, layer in enumerate(self._vision):
            heads, weights = self._project_patches(x, layer[0]), sizes.log()
            mixed = torch.cat([self._attend(q, k, v, weights) for q, k, v in heads], 1)
            x = self._feed_patches(x, mixed, layer)
            if merging and index in _PATCHES_LEFT:
                keys = heads[:, 1].float().mean(0)
                x, sizes, went = _merged(x, sizes, keys, _PATCHES_LEFT[index])
                homes = went[homes]
        x = F.layer_norm(x, (768,), *self._last_norm, 1e-6)[homes]
        x = x.reshape(32, 8, 3072).transpose(0, 1).reshape(8, 8, 12288).transpose(0, 1)
        return self._connector(x.reshape(64, 12288))

    def read(
        self, x: Tensor, places: Tensor, live: Tensor, visible: Tensor, cache: Tensor
    ) -> Tensor:
        """Reads N more tokens for each of B photos, and gives the last layer's outputs.

        `live` [B, N] marks the tokens that exist; x [live, 960] and places [live] hold only those.
        `visible` [B, N, S] says which of the first S slots of `cache` [layers, 2, B, 5, slots, 64]
        each may look at. The new tokens take the last N of them.
        """
        (photos, count), end = live.shape, visible.shape[2]
        rows, cos, sin = live.flatten().nonzero()[:, 0], self._cos[places], self._sin[places]
        # For a few new tokens, copying the filled slots costs more than masking the empty ones.
        span = end if count == end else cache.shape[4]
        visible = F.pad(visible, (0, span - end))
        hidden = torch.where(visible, 0.0, -1e9).repeat_interleave(_SHARING, 1)[:, None]
        heads = torch.zeros(photos, count, 25, HEAD_SIZE, device=DEVICE, dtype=DTYPE)
        for layer, (keys, values) in zip(self._text, cache, strict=True):
            heads.flatten(0, 1).index_copy_(0, rows, self._project(x, layer[0], cos, sin))
            keys = keys.view(photos, KEY_HEADS, HEAD_SIZE, -1).mT  # As the product reads them.
            keys[:, :, end - count : end] = heads[:, :, 15:20].transpose(1, 2)
            values[:, :, end - count : end] = heads[:, :, 20:].transpose(1, 2)
            queries = heads[:, :, :15].unflatten(2, (KEY_HEADS, _SHARING)).transpose(1, 2)
            mixed = self._attend(
                queries.flatten(2, 3), keys[:, :, :span], values[:, :, :span], hidden
            )
            mixed = mixed.unflatten(2, (count, _SHARING)).transpose(1, 2).reshape(-1, 960)
            x = self._feed_forward(x, mixed.index_select(0, rows), layer)
        return x

    def logits(self, x: Tensor) -> Tensor:
        return self._logits(x, self._head)
