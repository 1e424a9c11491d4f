"""From photos and captions in memory to a served model, with no shell.

The photos come with scikit-image. The captions in captions.csv are model-labelled. Six are only
enough to learn by heart, so this shows the path and not the quality.
"""

import csv
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import lil_tf
from serving.client import Client
from serving.server import serving

table = Path(__file__).with_name("captions.csv").read_text(encoding="utf-8")
captions = {row["photo"]: row["caption"] for row in csv.DictReader(table.splitlines())}
photos = {name: Image.open(str(files("skimage.data") / name)) for name in captions}

with TemporaryDirectory() as folder:
    records, run, models = (Path(folder, name) for name in ("records", "run", "models"))
    lil_tf.prepare(captions=captions, images=photos, out=records)
    lil_tf.fit(data=records, out=run, hidden_size=128, learning_rate=0.005, dropout=0)

    results = lil_tf.predict(run=run, data=records, split="train")
    scores = lil_tf.evaluate(results=results, data=records, split="train", no_meteor=True)
    print(f"BLEU-4 on those photos: {100 * scores['all']['Bleu_4']:.0f}")

    lil_tf.export(run=run, out=models)
    with serving(models) as target, Client(target) as client:
        for name, reply in zip(photos, client.caption(photos.values()), strict=True):
            print(f"{name}\t{reply.caption}")
