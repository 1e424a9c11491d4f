"""TF Serving's two JSON formats: a list of rows ("instances") or whole tensors ("inputs")."""

import base64
import json
from typing import Any

import numpy as np
import tensorflow as tf

from serving.local.api import check_row_count, fill_tensor
from serving.local.models import Refusal

_JSON_TYPES = {"O": (str, bytes), "f": (int, float), "i": (int,), "b": (bool,)}  # By NumPy kind.


def parse_body(body: bytes) -> dict[str, Any]:
    def decode_base64(value: dict[str, Any]) -> Any:
        if value.keys() == {"b64"} and isinstance(value["b64"], str):
            return base64.b64decode("".join(value["b64"].split()), validate=True)
        return value

    try:
        document = json.loads(body, object_hook=decode_base64)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"JSON Parse error: {error}") from None
    if not isinstance(document, dict):
        raise Refusal("JSON Value: Is not object")
    if not isinstance(document.get("signature_name", ""), str):
        raise Refusal("JSON Value: 'signature_name' key must be a string value.")
    return document


def fill_inputs(request: Any, document: dict[str, Any], expected: Any) -> None:
    """Copies the document's tensors into a PredictRequest. `expected` is a signature's inputs."""
    if "instances" in document and "inputs" in document:
        raise Refusal("JSON Value: expecting only one of 'inputs' or 'instances' keys to exist")
    if "instances" in document:
        columns = _transpose(document["instances"], set(expected))
    elif "inputs" in document:
        columns = document["inputs"]
    else:
        raise Refusal("Missing 'inputs' or 'instances' key")
    if not isinstance(columns, dict):
        if len(expected) > 1:
            raise Refusal(f"Expecting objects with the named inputs {sorted(expected)}")
        columns = dict.fromkeys(expected, columns)
    for name, info in expected.items():
        if name not in columns:
            raise Refusal(f"Missing named input: {name} in 'inputs' object.")
        if isinstance(columns[name], list):
            check_row_count(len(columns[name]))
        array = _to_array(name, columns[name], tf.as_dtype(info.dtype))
        fill_tensor(request.inputs[name], array, info.dtype)


def format_outputs(response: Any, as_rows: bool) -> dict[str, Any]:
    columns = {name: _to_lists(name, tensor) for name, tensor in response.outputs.items()}
    key = "predictions" if as_rows else "outputs"
    if len(columns) == 1:
        return {key: columns.popitem()[1]}
    if not as_rows:
        return {key: columns}
    rows = zip(*columns.values(), strict=True)
    return {key: [dict(zip(columns, row, strict=True)) for row in rows]}


def _transpose(rows: Any, names: set[str]) -> Any:
    if not isinstance(rows, list) or not rows:
        raise Refusal("JSON Value: No values in 'instances' array")
    if not isinstance(rows[0], dict):
        return rows
    for index, row in enumerate(rows):
        if not isinstance(row, dict) or row.keys() != names:
            raise Refusal(
                f"Failed to process element: {index} of 'instances' list. "
                f"keys must be equal to: {','.join(sorted(names))}"
            )
    return {name: [row[name] for row in rows] for name in names}


def _to_array(name: str, values: Any, dtype: tf.DType) -> np.ndarray:
    target = np.dtype(dtype.as_numpy_dtype)
    try:
        array = np.array(values, object)  # Uneven lists stay lists, and fail the check below.
        items = array.ravel().tolist()
        if all(type(item) in _JSON_TYPES[target.kind] for item in items):
            items = [item.encode() if isinstance(item, str) else item for item in items]
            return np.array(items, target).reshape(array.shape)
    except (ValueError, OverflowError):
        pass
    raise Refusal(f"JSON Value: {name} is uneven or is not of expected type: {dtype.name}")


def _to_lists(name: str, tensor: Any) -> Any:
    def spell(value: bytes) -> Any:
        if name.endswith("_bytes"):
            return {"b64": base64.b64encode(value).decode()}
        return value.decode(errors="replace")

    array = tf.make_ndarray(tensor)
    return (np.vectorize(spell, [object])(array) if array.dtype == object else array).tolist()
