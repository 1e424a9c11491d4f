"""Translates English lines from stdin into German, with T5-small (Apache 2.0).

This needs the teacher's environment.
"""

import sys

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from experiments.teacher.network import DTYPE

_MODEL = "google-t5/t5-small"
_BATCH = 128


@torch.no_grad()
def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(_MODEL)
    model = AutoModelForSeq2SeqLM.from_pretrained(_MODEL, dtype=DTYPE)
    lines = sys.stdin.read().splitlines()
    ordered = sorted(set(lines), key=lambda line: (len(line), line))
    german: dict[str, str] = {}
    for at in range(0, len(ordered), _BATCH):
        batch = ordered[at : at + _BATCH]
        asked = [f"translate English to German: {line}" for line in batch]
        inputs = tokenizer(asked, padding=True, return_tensors="pt")
        written = model.generate(
            **inputs, max_new_tokens=2 * inputs.input_ids.shape[1], num_beams=1
        )
        texts = tokenizer.batch_decode(written, skip_special_tokens=True)
        german |= dict(zip(batch, texts, strict=True))
    print(*(german[line] for line in lines), sep="\n")


if __name__ == "__main__":
    main()
