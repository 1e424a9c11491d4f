"""SigLIP 2's vision tower (Tschannen et al. 2025). It learnt from photos with text."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.features import REGION, PhotoFeatures
from lil_tf.vision import layers, transformer
from lil_tf.vision.int8_block import Int8Block
from lil_tf.vision.layers import Dense, Vectors, frozen, frozen_stack, normalise, through
from lil_tf.vision.merging import merged
from lil_tf.vision.patch_head import PatchHead
from lil_tf.vision.pretrained import Weights
from lil_tf.vision.transformer import EPSILON, HEAD_SIZE, Block

_PATCH = 16
_GRID = 14
LAYERS = 12
_TOKENS_FROM_LAYER = {4: 144, 8: 96}  # Chosen on val. A change needs a new name in the cache.
_MIDDLE = np.full(3, 127.5, np.float32)
_WHOLE = np.array([[0, 0, 1, 1]], np.float32)
# The top, the bottom and the middle: mostly the background, the ground and the subject.
_REGIONS = np.array([[0, 0, 1, 1 / 3], [0, 2 / 3, 1, 1], [0.25, 0.25, 0.75, 0.75]], np.float32)
_LEAST_COVERAGE = 1e-30  # Not 0: a box with no area would give NaN. It now gives the photo.


class SigLip:
    def __init__(self, path: str, dtype: tf.DType) -> None:
        weights = Weights.open(path).under("vision_model")
        embedding = transformer.embedding(weights.under("embeddings.patch_embedding"), _MIDDLE)
        block = partial(read_block, weights)
        self._blocks: Block | list[Int8Block]
        if dtype == tf.int8:
            self._blocks = [Int8Block(*block(index)) for index in range(LAYERS)]
        else:
            self._blocks = frozen_stack(lambda index: Block(*block(index)), LAYERS, dtype)
        self._dtype = dtype = layers.float_type(dtype)
        self._embedding = frozen(embedding, dtype)
        self._positions = frozen(weights["embeddings.position_embedding.weight"], dtype)
        self._head = frozen(_head(weights), tf.float32)

    def __call__(self, photos: Sequence[tf.Tensor], boxes: Sequence[tf.Tensor]) -> list[Vectors]:
        """One head pools a photo [D] and each box [K, D], so that they lie in one space."""
        coverages = (transformer.coverage(tf.concat([_WHOLE, own], 0), _GRID) for own in boxes)
        pooled = map(self._head, self.tokens(photos), coverages)
        return [(vectors[0], vectors[1:]) for vectors in pooled]

    def tokens(self, photos: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Each photo's last patch tokens, normalised: [196, D]"""
        tokens = self._through(range(LAYERS), self._embedded(photos), len(photos))
        return _normalised(tokens, len(photos))

    def _embedded(self, photos: Sequence[tf.Tensor]) -> tf.Tensor:
        pixels = layers.resize(photos, _GRID * _PATCH, _MIDDLE, self._dtype)
        positions = tf.tile(self._positions, [len(photos), 1])
        return self._embedding(transformer.patches(pixels, _GRID)) + positions

    def _through(
        self, span: range, tokens: tf.Tensor, photos: int, key_bias: tf.Tensor | None = None
    ) -> tf.Tensor:
        if isinstance(self._blocks, Block):
            apply = partial(Block.__call__, photos=photos, tanh_gelu=True, key_bias=key_bias)
            return through(self._blocks, apply, tokens, span)
        for index in span:  # Constants cannot be stacked for a loop.
            tokens = self._blocks[index](tokens, photos, key_bias)
        return tokens


class DetectingSigLip(SigLip):
    """Finds the objects on its own tokens. After them come regions, for what has no box."""

    def __init__(self, path: str, dtype: tf.DType) -> None:
        super().__init__(path, dtype)
        self._detector = frozen(PatchHead.load(), tf.float32)

    def features(self, photos: Sequence[tf.Tensor]) -> list[PhotoFeatures]:
        return list(map(self.features_of, self.tokens(photos)))

    def features_of(self, tokens: tf.Tensor) -> PhotoFeatures:
        found, regions = self._detector.detect(tokens), len(_REGIONS)
        boxes = tf.concat([_WHOLE, found.boxes, _REGIONS], 0)
        scores = tf.pad(found.scores, [[0, regions]])
        labels = tf.pad(found.labels, [[0, regions]], constant_values=REGION)
        # Attention finds the subject wherever it looks. A plain mean keeps colours and surfaces.
        attention = tf.pad(tf.ones(tf.size(found.scores) + 1), [[0, regions]])[:, None]
        vectors = self._head(tokens, transformer.coverage(boxes, _GRID), attention)
        return PhotoFeatures(vectors[0], vectors[1:], boxes[1:], scores, labels)


class MergingSigLip(SigLip):
    """For `--fast`, whose one box is the whole photo. Its later layers see fewer tokens."""

    def __call__(self, photos: Sequence[tf.Tensor], boxes: Sequence[tf.Tensor]) -> list[Vectors]:
        count, firsts = len(photos), [*_TOKENS_FROM_LAYER, LAYERS]
        tokens = self._through(range(firsts[0]), self._embedded(photos), count)
        sizes = tf.ones([count, _GRID**2])
        for first, end in pairwise(firsts):
            tokens, sizes = merged(tokens, sizes, _TOKENS_FROM_LAYER[first])
            key_bias = tf.cast(tf.math.log(sizes), self._dtype)  # As if each patch were there.
            tokens = self._through(range(first, end), tokens, count, key_bias)
        pooled = map(self._head, _normalised(tokens, count), tf.split(sizes, count))
        return [(whole[0], whole) for whole in pooled]


def _normalised(tokens: tf.Tensor, photos: int) -> list[tf.Tensor]:
    return tf.split(normalise(tf.cast(tokens, tf.float32), EPSILON), photos)


class _Head(NamedTuple):
    """Attention with one learnt query, which is folded into the keys, then a residual MLP."""

    logits: Any  # [D, heads]
    values: Dense
    output: Dense
    expand: Dense
    contract: Dense

    def __call__(self, tokens: tf.Tensor, coverage: tf.Tensor, attention: Any = 1.0) -> tf.Tensor:
        """tokens [N, D], coverage [K, N], and how much attention counts [K, 1] -> [K, D]"""
        width, heads = self.logits.shape
        logits = tf.matmul(self.logits, tokens, transpose_a=True, transpose_b=True)
        shares = tf.nn.softmax(
            logits[:, None] * attention + tf.math.log(tf.maximum(coverage, _LEAST_COVERAGE))
        )
        mixed = tf.matmul(shares, layers.split_heads(self.values(tokens), heads))
        pooled = self.output(tf.reshape(tf.transpose(mixed, [1, 0, 2]), [-1, width]))
        expanded = self.expand.then_gelu(normalise(pooled, EPSILON), approximate=True)
        return self.contract(expanded) + pooled


def read_block(tower: Weights, index: int) -> tuple[Dense, ...]:
    weights = tower.under(f"encoder.layers.{index}")
    attention = transformer.joined(*(weights.dense(f"self_attn.{part}_proj") for part in "qkv"))
    return (
        weights.norm("layer_norm1").folded_into(attention),
        weights.dense("self_attn.out_proj"),
        weights.norm("layer_norm2").folded_into(weights.dense("mlp.fc1")),
        weights.dense("mlp.fc2"),
    )


def _head(tower: Weights) -> _Head:
    norm, head = tower.norm("post_layernorm"), tower.under("head")
    kernels = np.split(head["attention.in_proj_weight"].T, 3, axis=1)
    query, key, value = map(Dense, kernels, np.split(head["attention.in_proj_bias"], 3))
    probe = (head["probe"][0, 0] @ query.kernel + query.bias) * HEAD_SIZE**-0.5
    # The keys' bias is the same for every token, so the softmax ignores it.
    logits = (norm.folded_into(key).kernel * probe).reshape(len(probe), -1, HEAD_SIZE).sum(-1)
    return _Head(
        logits,
        norm.folded_into(value),
        head.dense("attention.out_proj"),
        head.norm("layernorm").folded_into(head.dense("mlp.fc1")),
        head.dense("mlp.fc2"),
    )
