"""What an export takes and returns. docs/serving.md lists every tensor.

Each input and output has one row for each photo and a fixed size in every other axis, which is
what TF Serving needs to merge and split batches.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from lil_tf.exporting import rows
from lil_tf.features import Features
from lil_tf.inference.decoder import feature_specs
from lil_tf.inference.search import Options, search
from lil_tf.limits import MAX_BEAM_WIDTH, MAX_OBJECTS
from lil_tf.models.runs import Run
from lil_tf.settings import Decoding
from lil_tf.vision.labels import LABELS
from lil_tf.vision.networks import Networks

_Tensors = dict[str, tf.Tensor]

_BASIC_INPUTS = ("image", "objects", "object_count")
_BASIC_OUTPUTS = ("caption", "log_prob", "error")
_CHEAPEST = Decoding(beam_width=1, max_length=1)


def make_signatures(run: Run, encoder: Networks | None) -> dict[str, Any]:
    """Concrete functions by name. They share one trace of the search and one of the encoder."""
    input_specs = Features(*map(_with_fixed_slots, feature_specs(run.feature_size)))
    option_specs = Options(
        *(tf.TensorSpec([None], value.dtype) for value in Options.of(Decoding(), 1))
    )
    error_spec = tf.TensorSpec([None], tf.string)

    @tf.function(input_signature=[input_specs, option_specs, error_spec], autograph=False)
    def describe_rows(features: Features, options: Options, errors: tf.Tensor) -> _Tensors:
        return _describe(run, features, options, errors)

    def describe_features(**inputs: tf.Tensor) -> _Tensors:
        slots = tf.zeros_like(inputs["objects"][..., 0])
        unknown = {
            "boxes": tf.stack([slots] * 4, axis=2),
            "scores": slots,
            "labels": tf.cast(slots, tf.int32),
        }
        features = Features(*((unknown | inputs)[name] for name in Features._fields))
        errors = tf.zeros_like(features.object_count, tf.string)
        return describe_rows(features, _options(inputs, tf.size(errors)), errors)

    def describe(image_bytes: tf.Tensor, **inputs: tf.Tensor) -> _Tensors:
        assert encoder
        features, errors = encoder.encode(image_bytes)
        return describe_rows(features, _options(inputs, tf.size(errors)), errors)

    features, options = input_specs._asdict(), option_specs._asdict()
    basic_features = {name: features[name] for name in _BASIC_INPUTS}
    from_features = _trace(describe_features, basic_features, _BASIC_OUTPUTS)
    signatures = {
        "serving_default": from_features,
        "from_features": from_features,
        "describe_features": _trace(describe_features, features | options),
    }
    if encoder:
        photos = {"image_bytes": tf.TensorSpec([None], tf.string)}
        signatures["serving_default"] = _trace(describe, photos, _BASIC_OUTPUTS)
        signatures["describe"] = _trace(describe, photos | options)
    return signatures


def _describe(run: Run, features: Features, options: Options, errors: tf.Tensor) -> _Tensors:
    features = rows.clear_unused_slots(features)
    broken_rules = rows.find_errors(features, options, run.architecture.length_classes)
    errors = tf.where(tf.equal(errors, ""), broken_rules, errors)
    good = tf.equal(errors, "")
    features = Features(*(rows.keep(good, values) for values in features))
    cheapest = Options.of(_CHEAPEST, tf.size(good))
    options = Options(*(rows.keep(good, *pair) for pair in zip(options, cheapest, strict=True)))

    found = search(run.model, features, options)
    computed = (found.count > 0) & tf.reduce_all(tf.math.is_finite(found.log_probs), axis=1)
    reason = "no caption could be found: the features are too large, or the options too strict"
    errors = tf.where(good & ~computed, reason, errors)

    captions = _widened(run.vocabulary.spell(found.ids))
    log_probs = _widened(found.log_probs)
    outputs = {
        "caption": captions[:, 0],
        "log_prob": log_probs[:, 0],
        "captions": captions,
        "log_probs": log_probs,
        "caption_count": found.count,
        "object_count": features.object_count,
        "boxes": features.boxes,
        "scores": features.scores,
        "labels": features.labels,
        "label_names": tf.gather(LABELS, features.labels),
    }
    answered = {name: rows.keep(good & computed, values) for name, values in outputs.items()}
    return answered | {"error": errors}


def _widened(beams: tf.Tensor) -> tf.Tensor:
    """[B, W] -> [B, MAX_BEAM_WIDTH], or one caller would see how wide another's beam is."""
    padding = [[0, 0], [0, MAX_BEAM_WIDTH - tf.shape(beams)[1]]]
    padded = tf.pad(beams, padding, constant_values=tf.zeros([], beams.dtype))
    return tf.ensure_shape(padded, [None, MAX_BEAM_WIDTH])


def _options(inputs: _Tensors, batch_size: tf.Tensor) -> Options:
    given = {name: inputs[name] for name in Options._fields if name in inputs}
    return Options.of(Decoding(), batch_size)._replace(**given)


def _with_fixed_slots(spec: tf.TensorSpec) -> tf.TensorSpec:
    return tf.TensorSpec([None, *(size or MAX_OBJECTS for size in spec.shape[1:])], spec.dtype)


def _trace(
    function: Callable[..., _Tensors], specs: dict[str, tf.TensorSpec], kept: tuple[str, ...] = ()
) -> Any:
    def signature(**inputs: tf.Tensor) -> _Tensors:
        outputs = function(**inputs)
        return {name: outputs[name] for name in kept or outputs}

    named = {name: tf.TensorSpec.from_spec(spec, name) for name, spec in specs.items()}
    return tf.function(signature, autograph=False).get_concrete_function(**named)
