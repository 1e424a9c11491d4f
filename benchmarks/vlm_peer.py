"""Captions photos with SmolVLM-256M-Instruct under Transformers, and prints one JSON object.

Needs torch, transformers and pillow, and nothing of lil-tf.
Usage: python vlm_peer.py PRECISION PHOTO...
"""

import json
import sys
import time
from collections.abc import Sequence

import torch
from PIL import Image, ImageOps
from transformers import AutoModelForImageTextToText, AutoProcessor

_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
_REQUEST = "Describe this image in one short sentence."
_BATCH = 4


def main(precision: str, paths: Sequence[str]) -> None:
    # By default it also cuts each photo into up to 16 tiles, which is some ten times slower.
    processor = AutoProcessor.from_pretrained(_MODEL, do_image_splitting=False, padding_side="left")
    model = AutoModelForImageTextToText.from_pretrained(_MODEL, dtype=getattr(torch, precision))
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": _REQUEST}]}
    prompt = processor.apply_chat_template([turn], add_generation_prompt=True)

    @torch.inference_mode()
    def caption(paths: Sequence[str]) -> list[str]:
        photos = [[ImageOps.exif_transpose(Image.open(path)).convert("RGB")] for path in paths]
        inputs = processor(text=[prompt] * len(paths), images=photos, return_tensors="pt")
        stop = {"stop_strings": ["."], "tokenizer": processor.tokenizer, "max_new_tokens": 40}
        ids = model.generate(**inputs.to(model.dtype), do_sample=False, **stop)
        texts = processor.batch_decode(
            ids[:, inputs.input_ids.shape[1] :], skip_special_tokens=True
        )
        return [text.strip() for text in texts]

    caption(paths[:1])
    start = time.perf_counter()
    captions = [
        text for at in range(0, len(paths), _BATCH) for text in caption(paths[at : at + _BATCH])
    ]
    rate = len(paths) / (time.perf_counter() - start)
    print(json.dumps({"photos_per_second": rate, "captions": captions}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
