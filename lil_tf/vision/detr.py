"""The object detector: DETR (Carion et al. 2020), in place of the paper's Fast R-CNN."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.limits import MAX_OBJECTS
from lil_tf.vision.layers import (
    Convolution,
    Dense,
    LayerNorm,
    attend,
    frozen,
    resize,
    split_heads,
    standardise,
)
from lil_tf.vision.pretrained import Weights, load_weights, under

_SIDE = 384
_GRID = _SIDE // 32
_WIDTH = 256
_HEADS = 8
_LAYERS = 6
_EPSILON = 1e-5
_MIN_SCORE = 0.5  # The paper's τ.


class Detections(NamedTuple):
    """Best score first."""

    boxes: tf.Tensor  # [K, 4]: left, top, right, bottom in 0..1
    scores: tf.Tensor  # [K]
    labels: tf.Tensor  # [K]


class Detector(tf.Module):
    """uint8 [height, width, 3] -> at most MAX_OBJECTS detections."""

    def __init__(self, dtype: tf.DType) -> None:
        super().__init__()
        weights = load_weights("facebook/detr-resnet-50")
        model = under(weights, "model")
        self._dtype = dtype
        self._resnet = _ResNet50(under(model, "backbone.conv_encoder.model"), dtype)
        self._projection = Dense(
            model["input_projection.weight"][:, :, 0, 0], model["input_projection.bias"], dtype
        )
        self._positions = frozen(_sine_positions(), dtype)
        self._queries = frozen(model["query_position_embeddings.weight"], dtype)
        self._encoder, self._decoder = (
            [_Layer(under(model, f"{stack}.layers.{index}"), dtype) for index in range(_LAYERS)]
            for stack in ("encoder", "decoder")
        )
        self._norm = _norm(model, "decoder.layernorm")
        # The heads are small, and bfloat16 would round a box to 1/256 of the photo.
        self._classes = _dense(weights, "class_labels_classifier", tf.float32)
        self._box = [_dense(weights, f"bbox_predictor.layers.{i}", tf.float32) for i in range(3)]

    def __call__(self, photo: tf.Tensor) -> Detections:
        logits, boxes = self.propose(photo)
        probabilities = tf.nn.softmax(logits)[:, :-1]  # The last class is "no object".
        scores, best = tf.math.top_k(tf.reduce_max(probabilities, -1), MAX_OBJECTS)
        count = tf.reduce_sum(tf.cast(scores > _MIN_SCORE, tf.int32))
        centres, sizes = tf.split(tf.gather(boxes, best[:count]), 2, -1)
        corners = tf.concat([centres - sizes / 2, centres + sizes / 2], -1)
        labels = tf.gather(tf.argmax(probabilities, -1, tf.int32), best[:count])
        return Detections(tf.clip_by_value(corners, 0.0, 1.0), scores[:count], labels)

    def propose(self, photo: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """All 100 proposals: class logits [100, 92], and centre and size [100, 4]."""
        grid = self._resnet(tf.cast(standardise(resize(photo, _SIDE)), self._dtype))
        memory = self._projection(tf.reshape(grid, [_GRID * _GRID, -1]))
        for layer in self._encoder:
            memory = layer.feed_forward(layer.attend_to_self(memory, self._positions))
        placed = memory + self._positions
        tokens = tf.zeros(self._queries.shape, self._dtype)
        for layer in self._decoder:
            tokens = layer.attend_to_self(tokens, self._queries)
            tokens = layer.feed_forward(
                layer.attend_to_photo(tokens, self._queries, placed, memory)
            )
        tokens = self._norm(tf.cast(tokens, tf.float32))
        first, second, last = self._box
        boxes = tf.sigmoid(last(tf.nn.relu(second(tf.nn.relu(first(tokens))))))
        return self._classes(tokens), boxes


class _ResNet50(tf.Module):
    def __init__(self, weights: Weights, dtype: tf.DType) -> None:
        super().__init__()
        self._stem = _folded(weights, "conv1", "bn1", dtype, stride=2)
        self._blocks = [
            _Bottleneck(
                under(weights, f"layer{stage}.{index}"), dtype, 2 if stage > 1 and not index else 1
            )
            for stage, depth in enumerate([3, 4, 6, 3], start=1)
            for index in range(depth)
        ]

    def __call__(self, pixels: tf.Tensor) -> tf.Tensor:
        # After a ReLU, padding with zeros cannot change a maximum.
        grid = tf.pad(tf.nn.relu(self._stem(pixels)), [[0, 0], [1, 0], [1, 0], [0, 0]])
        grid = tf.nn.max_pool2d(grid, 3, 2, "VALID")
        for block in self._blocks:
            grid = block(grid)
        return grid


class _Bottleneck(tf.Module):
    def __init__(self, weights: Weights, dtype: tf.DType, stride: int) -> None:
        super().__init__()
        self._narrow = _folded(weights, "conv1", "bn1", dtype)
        self._mix = _folded(weights, "conv2", "bn2", dtype, stride)
        self._widen = _folded(weights, "conv3", "bn3", dtype)
        self._shortcut = None
        if "downsample.0.weight" in weights:
            self._shortcut = _folded(weights, "downsample.0", "downsample.1", dtype, stride)

    def __call__(self, grid: tf.Tensor) -> tf.Tensor:
        change = self._widen(tf.nn.relu(self._mix(tf.nn.relu(self._narrow(grid)))))
        return tf.nn.relu(change + (self._shortcut(grid) if self._shortcut else grid))


class _Layer(tf.Module):
    """A transformer layer. Only those of the decoder can attend to the photo."""

    def __init__(self, weights: Weights, dtype: tf.DType) -> None:
        super().__init__()
        self._own = _Attention(weights, "self_attn", dtype)
        if "encoder_attn.q_proj.weight" in weights:
            self._photo = _Attention(weights, "encoder_attn", dtype)
        self._expand = _dense(weights, "fc1", dtype)
        self._contract = _dense(weights, "fc2", dtype)
        self._norm = _norm(weights, "final_layer_norm")

    def attend_to_self(self, tokens: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        placed = tokens + positions
        return self._own(tokens, placed, placed, tokens)

    def attend_to_photo(
        self, tokens: tf.Tensor, positions: tf.Tensor, keys: tf.Tensor, values: tf.Tensor
    ) -> tf.Tensor:
        return self._photo(tokens, tokens + positions, keys, values)

    def feed_forward(self, tokens: tf.Tensor) -> tf.Tensor:
        return self._norm(self._contract(tf.nn.relu(self._expand(tokens))) + tokens)


class _Attention(tf.Module):
    def __init__(self, weights: Weights, name: str, dtype: tf.DType) -> None:
        super().__init__()
        self._query = _dense(weights, f"{name}.q_proj", dtype, (_WIDTH / _HEADS) ** -0.5)
        self._key = _dense(weights, f"{name}.k_proj", dtype)
        self._value = _dense(weights, f"{name}.v_proj", dtype)
        self._output = _dense(weights, f"{name}.out_proj", dtype)
        self._norm = _norm(weights, f"{name}_layer_norm")

    def __call__(
        self, tokens: tf.Tensor, queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor
    ) -> tf.Tensor:
        projections = self._query(queries), self._key(keys), self._value(values)
        mixed = attend(*(split_heads(projection, _HEADS) for projection in projections))
        return self._norm(self._output(mixed) + tokens)


def _dense(weights: Weights, name: str, dtype: tf.DType, scale: float = 1.0) -> Dense:
    return Dense(weights[f"{name}.weight"] * scale, weights[f"{name}.bias"] * scale, dtype)


def _norm(weights: Weights, name: str) -> LayerNorm:
    return LayerNorm(weights[f"{name}.weight"], weights[f"{name}.bias"], _EPSILON)


def _folded(
    weights: Weights, convolution: str, norm: str, dtype: tf.DType, stride: int = 1
) -> Convolution:
    """A convolution and the batch normalisation after it, as one convolution."""
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _EPSILON)
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    kernel = weights[f"{convolution}.weight"].transpose(2, 3, 1, 0) * scale
    return Convolution(kernel, bias, dtype, stride)


def _sine_positions() -> np.ndarray:
    """[cells, width]: the first half encodes a cell's row and the second its column."""
    places = np.arange(1, _GRID + 1) / _GRID * 2 * np.pi
    angles = places[:, None] / 10_000 ** np.linspace(0, 1, _WIDTH // 4, endpoint=False)
    waves = np.stack([np.sin(angles), np.cos(angles)], -1).reshape(_GRID, -1)
    return np.concatenate([np.repeat(waves, _GRID, 0), np.tile(waves, (_GRID, 1))], -1)
