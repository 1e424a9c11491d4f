"""Captions photos with a SmolVLM under Transformers, and prints one JSON object.

Needs torch, transformers and pillow, and nothing of lil-tf.
Usage: python vlm_peer.py PRECISION MODEL TASKS PHOTO...

TASKS is a JSON file of our own texts, under "sentence", "paragraph" or both. Each task is timed
with the cores sharing a batch, as PyTorch has it, and with a batch on each core, as we take photos.
"""

import json
import os
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from PIL import Image, ImageOps
from transformers import AutoModelForImageTextToText, AutoProcessor

_REQUESTS = {
    "sentence": "Describe this image in one short sentence.",
    "paragraph": "Describe this image in one paragraph.",
}
_BATCH = 4


def main(precision: str, name: str, tasks: dict[str, list[str]], paths: Sequence[str]) -> None:
    name = f"HuggingFaceTB/{name}-Instruct"
    # By default it also cuts each photo into up to 16 tiles, which is some ten times slower.
    processor = AutoProcessor.from_pretrained(name, do_image_splitting=False, padding_side="left")
    model = AutoModelForImageTextToText.from_pretrained(name, dtype=getattr(torch, precision))

    @torch.inference_mode()
    def write(paths: Sequence[str], request: str, **stop: Any) -> list[str]:
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": request}]}
        prompt = processor.apply_chat_template([turn], add_generation_prompt=True)
        photos = [[ImageOps.exif_transpose(Image.open(path)).convert("RGB")] for path in paths]
        inputs = processor(text=[prompt] * len(paths), images=photos, return_tensors="pt")
        ids = model.generate(**inputs.to(model.dtype), do_sample=False, **stop)
        texts = processor.batch_decode(
            ids[:, inputs.input_ids.shape[1] :], skip_special_tokens=True
        )
        return [text.strip() for text in texts]

    write(paths[:1], _REQUESTS["sentence"], max_new_tokens=4)
    batches, figures = [paths[at : at + _BATCH] for at in range(0, len(paths), _BATCH)], {}
    cores = len(os.sched_getaffinity(0))
    for task, ours in tasks.items():
        stop = {"stop_strings": ["."], "tokenizer": processor.tokenizer, "max_new_tokens": 40}
        if task == "paragraph":
            tokens = round(fmean(map(len, processor.tokenizer(ours).input_ids)))
            stop = {"min_new_tokens": tokens, "max_new_tokens": tokens}
        work, rates = partial(write, request=_REQUESTS[task], **stop), {}
        for way, threads, each in ("shared", 1, cores), ("apart", cores, 1):
            with ThreadPoolExecutor(threads, "", torch.set_num_threads, (each,)) as pool:
                start = time.perf_counter()
                captions = [text for texts in pool.map(work, batches) for text in texts]
                rates[way] = len(paths) / (time.perf_counter() - start)
        figures[task] = {"photos_per_second": max(rates.values()), "captions": captions, **rates}
    print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], json.loads(Path(sys.argv[3]).read_text()), sys.argv[4:])
