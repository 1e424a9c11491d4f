"""Times `lil-tf find` among photos that it has seen, from the command's start, in seconds.

python -m benchmarks.finding [PHOTOS] [RUN]

The photos are tiny JPEGs. The run sees 64 made-up features, which the index has over and over.
"""

import io
import os
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.processes import measure
from lil_tf import Captioner, PhotoFeatures, storage
from lil_tf.captions.results import write_results
from lil_tf.finding import seeing
from lil_tf.finding.finder import Finder, stamps
from lil_tf.settings import DEFAULT_RUN

_SEEN, _REPEATS = 64, 5
_COMMAND = "import sys; from lil_tf.cli import main; sys.exit(main())"


def _fill(folder: Path, names: list[str], run: str) -> None:
    Image.new("RGB", (64, 48)).save(jpeg := io.BytesIO(), "JPEG")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(jpeg.getvalue())
    rows = ({"image_id": name, "caption": f"Our walk by the river, {name}"} for name in names)
    write_results(storage.join(str(folder), "metadata.jsonl"), rows)

    captioner = Captioner.load(run)
    finder = Finder(str(folder), [run], lambda: captioner)
    size = (_SEEN, 1, captioner.runs[0].feature_size)
    whole = np.array([[0, 0, 1, 1]], "f4"), np.ones(1, np.float32), np.zeros(1, np.int32)
    vectors = np.random.default_rng(0).normal(size=size).astype(np.float32)
    made_up = [PhotoFeatures(own[0], own, *whole) for own in vectors]
    sights = seeing.see(captioner, finder.index.space, made_up)
    rows_seen = [at % _SEEN for at in range(len(names))]
    finder.index.add([(stamps(str(folder), names), sights.rows(rows_seen))])
    finder.update()


def main(count: str = "20000", run: str = DEFAULT_RUN) -> None:
    names = [f"{number // 500:03}/IMG_{number:06}.jpg" for number in range(int(count))]
    with TemporaryDirectory() as root:
        os.environ["LIL_TF_CACHE"], folder = f"{root}/cache", Path(root, "photos")
        _fill(folder, names, run)

        def seconds(*query: object, touch: bool = False) -> str:
            times = []
            for _ in range(_REPEATS):
                if touch:
                    (folder / "metadata.jsonl").touch()
                times.append(measure("-c", _COMMAND, "find", folder, *query, "--run", run).seconds)
            return f"{statistics.median(times):.2f}"

        cells = [
            seconds("waterfall"),
            seconds("a brown dog runs across a field with a red ball"),
            seconds("--like", folder / names[0]),
            seconds("waterfall", touch=True),
        ]
    print("| Photos | A word | A sentence | `--like` | After a caption has changed |")
    print("|---|---|---|---|---|")
    print(f"| {len(names):,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
