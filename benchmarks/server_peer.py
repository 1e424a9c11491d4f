"""Captions photos with the model of a chat server, such as llama.cpp's, and prints JSON.

python -m benchmarks.server_peer URL TASKS PHOTO...

TASKS is as for vlm_peer.py. A paragraph is cut off at as many tokens as ours have words and stops.
Start llama-server with --cache-ram 0, or the second task gets the first one's encoded photos.
"""

import json
import re
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean

from lil_tf.teacher.chat import Chat
from lil_tf.teacher.options import TeacherOptions
from lil_tf.teacher.prompts import prompt_for


def _measure(url: str, task: str, ours: Sequence[str], paths: Sequence[str]) -> dict[str, object]:
    tokens = round(fmean(len(re.findall(r"\w+|\S", text)) for text in ours))
    is_long = task == "paragraph"
    options = TeacherOptions(url, "peer", teacher_tokens=tokens if is_long else 100)
    ask = partial(Chat(options).ask, prompt_for(None, "paragraph" if is_long else "any"))
    first, *photos = (Path(path).read_bytes() for path in paths)
    ask(first)
    with ThreadPoolExecutor(options.teacher_requests) as pool:
        start = time.perf_counter()
        answers = list(pool.map(ask, photos))
    if failed := [answer.problem for answer in answers if answer.fault == "unanswered"]:
        sys.exit(failed[0])
    return {"photos_per_second": len(photos) / (time.perf_counter() - start)}


if __name__ == "__main__":
    tasks = json.loads(Path(sys.argv[2]).read_text())
    print(json.dumps({own: _measure(sys.argv[1], own, tasks[own], sys.argv[3:]) for own in tasks}))
