"""Lays out every photo that `general` learns from or is judged on, in one folder.

It clones each set's repository, some 5 GB in all. If it is stopped, the same command goes on.
"""

import json
import shutil
import subprocess
from pathlib import Path
from subprocess import PIPE

from experiments.described.blanks import BLANKS, write_blank
from experiments.described.sources import photo_sets
from lil_tf.command import Parser

_COCO = "Mike0429/COMP5329DeepLearningA2_ViT", "cb8e6b38"


def lay_out(clone: Path, commit: str, paths: dict[str, str], out: Path) -> None:
    """`paths` gives each photo's path in the repository, by its new name."""
    command = ["git", "-C", str(clone)]
    # Asked by path, git would read a folder of 40,000 names anew for each.
    listing = subprocess.check_output([*command, "ls-tree", "-rz", commit]).split(b"\0")[:-1]
    blobs = {path: about.split()[2] for about, path in (row.split(b"\t", 1) for row in listing)}
    with subprocess.Popen([*command, "cat-file", "--batch"], stdin=PIPE, stdout=PIPE) as git:
        assert git.stdin and git.stdout
        for name, path in paths.items():
            git.stdin.write(blobs.get(path.encode(), b"absent") + b"\n")
            git.stdin.flush()
            if not (size := git.stdout.readline().split()[-1]).isdigit():
                raise SystemExit(f"{clone} has no {path} at {commit}")
            partial = out / f".{name}"
            partial.write_bytes(git.stdout.read(int(size) + 1)[:-1])
            partial.rename(out / name)


def main() -> None:
    parser = Parser("experiments.described.gather", __doc__)
    parser.add_argument("--captions", type=Path, required=True, help="coco-40k's, beside its test/")
    parser.add_argument("--images", type=Path, required=True, help="the folder to fill")
    parser.add_argument("--clones", type=Path, default=Path("runs/clones"), help="(%(default)s)")
    flags = parser.parse_args()
    flags.images.mkdir(parents=True, exist_ok=True)
    for photo in flags.captions.with_name("test").iterdir():
        shutil.copyfile(photo, flags.images / photo.name)
    for number in range(BLANKS):
        write_blank(number, flags.images / f"blank-{number}.png")
    coco = [image["filename"] for image in json.loads(flags.captions.read_bytes())["images"]]
    wanted = [(*_COCO, {name: f"data/{name}" for name in coco})]
    for own in photo_sets().values():
        paths = {photo["file_name"]: photo["path"] for photo in own["photos"]}
        wanted.append((own["repository"], own["commit"], paths))
    for repository, commit, paths in wanted:
        if missing := {n: path for n, path in paths.items() if not (flags.images / n).exists()}:
            if not (clone := flags.clones / repository).exists():
                address = f"https://github.com/{repository}"
                subprocess.run(["git", "clone", "--bare", address, str(clone)], check=True)
            lay_out(clone, commit, missing, flags.images)


if __name__ == "__main__":
    main()
