"""Times `updown` of ImageCaptioning.pytorch, and prints JSON. It needs PyTorch, and not lil-tf.

python updown_peer.py CHECKOUT WORKLOAD.npz PRECISION
"""

import importlib
import json
import statistics
import sys
import time
import timeit
import types
from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
import torch

_PHOTOS_PER_BATCH = 26  # With five captions each: the nearest to our batch of 128.
_WARM_UP = 2


def _load(checkout: str, workload: Any) -> tuple[Any, Any]:
    sys.path.insert(0, checkout)
    # The package's __init__ imports every other model, and their dependencies with them.
    package = sys.modules["captioning.models"] = types.ModuleType("captioning.models")
    package.__path__ = [f"{checkout}/captioning/models"]
    size, words = workload["image"].shape[1], int(workload["vocabulary_size"]) - 1
    options = Namespace(
        vocab_size=words,
        vocab={str(index): f"w{index}" for index in range(1, words + 1)},
        input_encoding_size=512,
        rnn_size=512,
        att_hid_size=512,
        num_layers=1,
        drop_prob_lm=0.5,
        max_length=int(workload["steps"]),
        fc_feat_size=size,
        att_feat_size=size,
    )
    model = importlib.import_module("captioning.models.AttModel").UpDownModel(options)
    return model, torch.nn.NLLLoss(reduction="none")


def _measure(checkout: str, path: str, precision: str) -> dict[str, float]:
    workload = dict(np.load(path))
    torch.set_num_threads(int(workload["threads"]))
    model, criterion = _load(checkout, workload)
    autocast = partial(torch.autocast, "cpu", torch.bfloat16, enabled=precision == "bfloat16")
    image, objects, targets = (torch.tensor(workload[k]) for k in ("image", "objects", "targets"))
    # It cannot attend to no objects, so a photo without any gets one of zeros.
    mask = (
        torch.arange(objects.shape[1]) < torch.tensor(workload["count"]).clamp(1)[:, None]
    ).float()

    optimizer, times = torch.optim.Adam(model.parameters()), []
    for rows in torch.arange(len(image)).split(_PHOTOS_PER_BATCH)[:-1]:
        start = time.perf_counter()
        wanted = targets[rows].flatten(0, 1).long()
        wanted = wanted[:, : int((wanted > 0).sum(1).max()) + 1]
        previous = torch.nn.functional.pad(wanted[:, :-1], (1, 0))
        counted = torch.nn.functional.pad(wanted[:, :-1] > 0, (1, 0), value=True)
        with autocast():
            log_probs = model(image[rows], objects[rows], previous, mask[rows])
        losses = criterion(log_probs.flatten(0, 1), wanted.flatten())
        optimizer.zero_grad()
        losses[counted.flatten()].mean().backward()
        torch.nn.utils.clip_grad_value_(model.parameters(), 0.1)
        optimizer.step()
        times.append((time.perf_counter() - start) / len(wanted))

    def seconds(rows: slice, repeat: int) -> float:
        options = {"beam_size": 3, "sample_n": 1}
        work = partial(model, image[rows], objects[rows], mask[rows], opt=options, mode="sample")
        with torch.no_grad(), autocast():
            return statistics.median(timeit.repeat(work, number=1, repeat=repeat))

    model.eval()
    photos = int(workload["photos"])
    return {
        "captions_per_second": 1 / statistics.mean(times[_WARM_UP:]),
        "photos_per_second": photos / seconds(slice(photos), repeat=5),
        "one_photo_ms": 1000 * statistics.mean(seconds(slice(n, n + 1), 3) for n in range(10)),
    }


if __name__ == "__main__":
    print(json.dumps(_measure(*sys.argv[1:])))
