"""Has the teacher describe photos, three times each. It goes on where it stopped.

A job is {"file_name", "split", "hint", "start"}: what the teacher is told of the photo, and what
its answer must begin with. This needs an environment of its own: see requirements.txt beside it.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import Tensor

from experiments.teacher import network
from experiments.teacher.network import DEVICE, Network

Job = dict[str, Any]

_PROMPT = "Write a paragraph that describes what is visible in the photo."
_HEAD = (
    "<|im_start|>User:<fake_token_around_image><global-img>"
    f"{'<image>' * 64}<fake_token_around_image>"
)
_TEMPERATURES = (0.01, 0.6, 0.7)
_SAMPLES = len(_TEMPERATURES)
# In tokens. Left alone, it writes one sentence or an essay. Past _ENOUGH, a full stop ends it.
_FEWEST, _ENOUGH, _MOST = 34, 54, 70
_OPENERS = "A An Two Three Four Five Several Some Many People"
_BANNED = (
    "image suggesting suggests suggest indicating likely possibly overall reads says here we i"
)
# Told the subject, it would recite what it knows of it: "A geyser is a natural hot spring…".
_OPENING, _DEFINING = 9, (" a", " an", " the", " one", " also", " typically", " known", " used")
_IMAGE, _END = 49190, 49279
_PROMPTS_AT_ONCE = 8
_CALIBRATION_PHOTOS = 3


class Teacher:
    def __init__(self, photos: Path, int8: bool) -> None:
        self.photos, self.network = photos, Network(int8)
        self._tokenizer = Tokenizer.from_file(hf_hub_download(network.MODEL, "tokenizer.json"))
        pieces = self._tokenizer.decode_batch([[token] for token in range(_END + 1)])
        self._banned = torch.tensor([-1e9 * _is_unwanted(p) for p in pieces[:_END]] + [0.0])
        self._banned = self._banned.to(DEVICE)
        openers = {f" {word}" for word in _OPENERS.split()}
        self._no_opener = torch.tensor([p not in openers for p in pieces], device=DEVICE)
        self._full_stop, self._is = pieces.index("."), pieces.index(" is")
        self._defines = torch.tensor([p in _DEFINING for p in pieces], device=DEVICE)

    def describe(self, jobs: list[Job], most: int = _MOST) -> list[Job]:
        """A photo's samples share one row of the cache, and each sees only its own slots."""
        logits, cache, seen = self._read_prompts(jobs)
        free = torch.tensor([not job["start"] for job in jobs], device=DEVICE)
        logits = logits.masked_fill(self._no_opener & free[:, None], -1e9)
        logits, lengths = logits.repeat_interleave(_SAMPLES, 0), seen.sum(1, keepdim=True)
        live = torch.ones(len(jobs), _SAMPLES, dtype=torch.bool, device=DEVICE)
        heat = torch.tensor(_TEMPERATURES, device=DEVICE).expand_as(live)
        own = torch.eye(_SAMPLES, dtype=torch.bool, device=DEVICE).expand(len(jobs), -1, -1)
        visible = seen[:, None].expand(-1, _SAMPLES, -1)
        written = torch.full((*live.shape, most), _END, device=DEVICE)
        for step in range(most):
            logits[:, _END] -= 1e9 * (step < _FEWEST)
            if 0 < step < _OPENING:
                after_is = ((written[:, :, step - 1] == self._is) & free[:, None])[live]
                logits.masked_fill_(after_is[:, None] & self._defines, -1e9)
            written[:, :, step][live] = _sample(logits.add_(self._banned), heat[live])
            tokens = written[:, :, step]
            live = (tokens != _END) & ((tokens != self._full_stop) | (step < _ENOUGH))
            if step == most - 1 or not live.any():
                break
            visible = torch.cat([visible, own], 2)
            x, places = self.network.embedding[tokens[live]], (lengths + step).expand_as(live)[live]
            logits = self.network.logits(self.network.read(x, places, live, visible, cache))
        return [
            {
                "file_name": job["file_name"],
                "texts": [(job["start"] + t).strip() for t in self._tokenizer.decode_batch(rows)],
            }
            for job, rows in zip(jobs, written.tolist(), strict=True)
        ]

    def _read_prompts(self, jobs: list[Job]) -> tuple[Tensor, Tensor, Tensor]:
        """The first token's logits [B, V], the cache, and which of its slots are filled [B, S]."""
        prompts = [
            f"{_HEAD}{job['hint']}{_PROMPT}<end_of_utterance>\nAssistant: {job['start']}".rstrip()
            for job in jobs
        ]
        rows = [row.ids for row in self._tokenizer.encode_batch(prompts, add_special_tokens=False)]
        ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), True, -1).to(DEVICE)
        seen, width = ids >= 0, ids.shape[1]
        shape = len(jobs), network.KEY_HEADS, width + _SAMPLES * _MOST, network.HEAD_SIZE
        cache = torch.zeros(network.TEXT_LAYERS, 2, *shape, device=DEVICE, dtype=network.DTYPE)
        earlier = torch.ones(1, width, width, dtype=torch.bool, device=DEVICE).tril()
        last = []
        for first in range(0, len(jobs), _PROMPTS_AT_ONCE):
            part = slice(first, first + _PROMPTS_AT_ONCE)
            live = seen[part]
            x = self.network.embedding[ids[part][live]]
            x[ids[part][live] == _IMAGE] = torch.cat(list(map(self._see, jobs[part])))
            x = self.network.read(x, live.nonzero()[:, 1], live, earlier, cache[:, :, part])
            last.append(x[live.sum(1).cumsum(0) - 1])
        return self.network.logits(torch.cat(last)), cache, seen

    def _see(self, job: Job) -> Tensor:
        """Merged patches save time on a processor. Where the teacher is a baseline, it sees all."""
        merging = DEVICE == "cpu" and job["split"] == "train"
        return self.network.see(self.photos / job["file_name"], merging)


def _is_unwanted(piece: str) -> bool:
    banned = piece.startswith(" ") and piece[1:].lower() in _BANNED.split()
    return not piece or banned or any(mark in piece for mark in '#*|{}[]<>`_"“”:()\n')


def _sample(logits: Tensor, heat: Tensor) -> Tensor:
    best, tokens = logits.topk(16)
    best.masked_fill_(best < best[:, :1] - 2.3, -1e9)  # At least a tenth as likely as the best.
    return tokens.gather(1, torch.multinomial((best / heat[:, None]).softmax(1), 1))[:, 0]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("photos", "jobs", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--count", type=int, help="do only the first so many jobs")
    parser.add_argument("--batch", type=int, default=768 if DEVICE == "cuda" else 96)
    parser.add_argument("--int8", action=argparse.BooleanOptionalAction, default=network.HAS_INT8)
    flags = parser.parse_args()
    # A kill can cut the last line.
    whole = flags.out.read_bytes().split(b"\n")[:-1] if flags.out.exists() else []
    done = {json.loads(line)["file_name"] for line in whole}
    jobs = list(map(json.loads, flags.jobs.read_text().splitlines()))
    teacher = Teacher(flags.photos, flags.int8)
    if flags.int8:
        teacher.describe(jobs[:_CALIBRATION_PHOTOS], most=1)
        teacher.network.quantise()
    jobs = [job for job in jobs[: flags.count] if job["file_name"] not in done]
    with flags.out.open("a") as out:
        out.truncate(sum(len(line) + 1 for line in whole))
        for first in range(0, len(jobs), flags.batch):
            began, rows = time.process_time(), teacher.describe(jobs[first : first + flags.batch])
            out.writelines(json.dumps(row) + "\n" for row in rows)
            out.flush()
            cost = (time.process_time() - began) / len(rows)
            print(f"{first + len(rows)} of {len(jobs)}, {cost:.2f} core-seconds each", flush=True)


if __name__ == "__main__":
    main()
