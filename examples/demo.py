"""Takes six photos along the whole path: general model, prepare, fit, export, server, client.

The photos come with scikit-image. The captions in captions.csv are model-labelled.
"""

import csv
import shlex
import shutil
import socket
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

_CAPTIONS = Path(__file__).with_name("captions.csv")
_LIL_TF = str(Path(sys.executable).with_name("lil-tf"))


def _announced(command: str) -> list[str]:
    print(f"\n$ lil-tf {command}", flush=True)
    return [_LIL_TF, *shlex.split(command)]


def _demonstrate(folder: Path) -> None:
    def run(command: str) -> None:
        subprocess.run(_announced(command), cwd=folder, check=True)

    shutil.copy(_CAPTIONS, folder)
    (folder / "photos").mkdir()
    for row in csv.DictReader(_CAPTIONS.read_text(encoding="utf-8").splitlines()):
        shutil.copy(str(files("skimage.data") / row["photo"]), folder / "photos")

    print("First the general model, which comes with lil-tf.")
    run("caption photos")
    print("\nNow a model of our own, from those six photos and one model-labelled caption each.")
    run("prepare --captions captions.csv --images photos --out tfrecords")
    run("fit --data tfrecords --out run --hidden-size 128 --learning-rate 0.005")
    run("export --run run --out models/lil")

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = _announced(f"server --model_base_path=models/lil --model_name=lil --port={port}")
    with subprocess.Popen(serve, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr or []:
                print(line, end="", flush=True)
                if line.startswith("Serving gRPC"):
                    break
            run(f"client --target 127.0.0.1:{port} --model lil photos")
        finally:
            server.terminate()
    print("\nThat model has learnt six captions by heart. This shows the path, not the quality.")


if __name__ == "__main__":
    try:
        with TemporaryDirectory() as scratch:
            _demonstrate(Path(scratch))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
