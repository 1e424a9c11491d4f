"""Measures `prepare`: its peak memory as photos grow, and how fast it refuses huge caption files.

Prints one JSON object. Each figure is of a whole process, start-up included.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import numpy as np
from PIL import Image

from lil_tf.limits import MAX_CAPTION_FILE_BYTES

# Name -> size, and how the one line starts. The last is as long as a line may be.
_LONG_LINES = {
    "one_gigabyte": (2**30, b"a.jpg,"),
    "under_file_limit": (MAX_CAPTION_FILE_BYTES - 1, b"a.jpg,"),
    "under_line_limit_table": (MAX_CAPTION_FILE_BYTES // 2 - 1, b"a.jpg,"),
    "under_line_limit_json": (MAX_CAPTION_FILE_BYTES // 2 - 1, b'{"file_name": "a.jpg", "text": "'),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, nargs="*", default=[30, 300], metavar="N")
    parser.add_argument("--lines", nargs="*", choices=list(_LONG_LINES), default=list(_LONG_LINES))
    parser.add_argument("--precision", default="auto")
    flags = parser.parse_args()
    results = {
        "photos": {count: _from_photos(count, flags.precision) for count in flags.photos},
        "long_lines": {name: _refusal(*_LONG_LINES[name]) for name in flags.lines},
    }
    print(json.dumps(results, indent=1))


def _from_photos(count: int, precision: str) -> dict[str, Any]:
    random = np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        for number in range(count):
            photo = Image.fromarray(random.integers(0, 256, (12, 16, 3), np.uint8))
            photo.resize((1600, 1200)).save(f"{folder}/{number}.jpg")
            Path(folder, f"{number}.txt").write_text(f"Patches of colour, number {number}\n" * 5)
        return _measure(folder, ["--captions", folder, "--precision", precision], expected_code=0)


def _refusal(size: int, start: bytes) -> dict[str, Any]:
    # One emoji makes Python store every character of the text in four bytes.
    end = '🐕"}'.encode()
    with TemporaryDirectory() as folder:
        with open(f"{folder}/captions.txt", "wb") as file:
            file.write(start)
            while left := size - len(end) - file.tell():
                file.write((b"dog " * 2**18)[:left])
            file.write(end)
        return _measure(folder, ["--captions", file.name, "--images", folder], expected_code=1)


def _measure(folder: str, flags: list[str], expected_code: int) -> dict[str, Any]:
    command = [sys.executable, "-m", "training.prepare", *flags, "--out", f"{folder}/records"]
    with TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        printed = output.read().replace(folder, ".").strip()
    if os.waitstatus_to_exitcode(status) != expected_code or "Traceback" in printed:
        sys.exit(printed)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    figures = {
        "seconds": round(seconds, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mb": round(peak_bytes / 1e6),
    }
    return {**figures, "message": printed} if expected_code else figures


if __name__ == "__main__":
    main()
