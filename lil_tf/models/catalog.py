"""Builds the model that an architecture names, and moves weights in and out by name."""

import hashlib

import keras
import numpy as np
import tensorflow as tf

from lil_tf.models.base import CaptionModel
from lil_tf.models.baselines import NIC, MultimodalRNN, NeuralTalk, SoftAttention
from lil_tf.models.lstm_in_lstm import LSTMInLSTMModel
from lil_tf.settings import Architecture

Weights = dict[str, np.ndarray]

_MODELS: dict[str, type[CaptionModel]] = {
    "lil": LSTMInLSTMModel,
    "nic": NIC,
    "neuraltalk": NeuralTalk,
    "mrnn": MultimodalRNN,
    "attention": SoftAttention,
}


def build_model(
    architecture: Architecture,
    vocabulary_size: int,
    feature_size: int,
    max_length: int,
    dtype: str = "float32",
    kinds: int = 1,
) -> CaptionModel:
    model_class = _MODELS[architecture.model]
    return model_class(architecture, vocabulary_size, feature_size, max_length, dtype, kinds)


def named_variables(model: CaptionModel) -> dict[str, keras.Variable]:
    """These names are part of the run format."""
    owners = {id(weight): f"{layer.name}." for layer in model.layers for weight in layer.weights}
    return {owners.get(id(weight), "") + weight.name: weight for weight in model.weights}


def get_weights(model: CaptionModel) -> Weights:
    return {name: variable.numpy() for name, variable in named_variables(model).items()}


def weights_digest(weights: Weights) -> str:
    """Names a model by its content, which stays the same when its folder moves."""
    content = b"".join(weights[name].tobytes() for name in sorted(weights))
    return hashlib.sha256(content).hexdigest()[:16]


def set_weights(model: CaptionModel, weights: Weights) -> None:
    for name, variable in named_variables(model).items():
        variable.assign(tf.cast(weights[name], variable.dtype))
