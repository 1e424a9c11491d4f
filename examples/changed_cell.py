"""Trains an inner LSTM with other equations: its forget gate is one minus its input gate."""

from pathlib import Path
from tempfile import TemporaryDirectory

import keras
import numpy as np
import tensorflow as tf

import lil_tf


@keras.saving.register_keras_serializable(package="example")
class CoupledGates(lil_tf.InnerLSTM):
    def update(self, gates: tf.Tensor, cell: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        input_gate, _, output_gate, candidate = tf.split(gates, 4, axis=-1)
        cell += tf.sigmoid(input_gate) * (tf.tanh(candidate) - cell)
        return tf.sigmoid(output_gate) * tf.tanh(cell), cell


with TemporaryDirectory() as folder:
    features, records, run = (Path(folder, name) for name in ("features.npz", "records", "run"))
    # Two made-up photos that differ only in their one object, so the inner cell must do the work.
    captions = {"dog": "A dog.", "cat": "A cat."}
    np.savez(
        features, names=[*captions], image=np.zeros((2, 2)), objects=np.eye(2), object_count=[1, 1]
    )
    lil_tf.prepare(captions=captions, features=features, out=records)
    lil_tf.fit(
        data=records,
        out=run,
        inner_cell=CoupledGates,
        hidden_size=32,
        learning_rate=0.02,
        max_steps=100,
    )
    results = lil_tf.predict(run=run, data=records, split="train")
    written = {result["image_id"]: result["caption"] for result in results}
    print(written["dog"], written["cat"], sep="\n")
