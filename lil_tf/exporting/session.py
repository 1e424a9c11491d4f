"""Runs a SavedModel as TF Serving does: as a graph in a session, with no Keras object revived.

A model can work after `tf.saved_model.load` and still fail every request in TF Serving, so the
export's self-check and the local server both load it this way.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  Registers the text ops, which TF Serving has built in.
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from lil_tf import storage

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"

Arrays = Mapping[str, np.ndarray]


class ModelSession:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        # A signature is one call, which the runtime optimises by itself.
        config = tf.compat.v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        with self._session.graph.as_default():
            meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], folder)
        # Copies, so that the rest of the large message can be freed.
        self.signatures = {
            name: type(signature).FromString(signature.SerializeToString())
            for name, signature in meta_graph.signature_def.items()
        }

    def run(
        self,
        signature_name: str,
        inputs: Arrays,
        outputs: Sequence[str] = (),
        timeout: float | None = None,
    ) -> dict[str, np.ndarray]:
        """Returns the named outputs, or all of them. `timeout` is in seconds."""
        signature = self.signatures[signature_name]
        milliseconds = 0 if timeout is None else max(1, int(timeout * 1000))
        return self._session.run(
            {name: signature.outputs[name].name for name in outputs or signature.outputs},
            {signature.inputs[name].name: value for name, value in inputs.items()},
            options=tf.compat.v1.RunOptions(timeout_in_ms=milliseconds),
        )

    def warmup_requests(self) -> Iterator[tuple[str, Arrays]]:
        """The signature and inputs of each request that the model wants run before it serves."""
        path = storage.join(self._folder, WARMUP_FILE)
        if tf.io.gfile.exists(path):
            for record in tf.data.TFRecordDataset(path).as_numpy_iterator():
                request = PredictionLog.FromString(record).predict_log.request
                inputs = {name: tf.make_ndarray(value) for name, value in request.inputs.items()}
                yield request.model_spec.signature_name or "serving_default", inputs
