"""How many captions does `lil-tf train` need for another language?

Captions and references are coco-40k's, machine-translated into German. The yardstick is what
`general` says in English, translated by the same model.
"""

import subprocess
from pathlib import Path
from statistics import fmean

import lil_tf
from experiments.commands import print_table
from experiments.world.judging import References
from experiments.world.sources import Sources, add_source_flags
from lil_tf.command import Parser, whole_number


def _translated(texts: list[str], python: str, kept: Path) -> list[str]:
    if not kept.exists():
        sentences = "\n".join(
            " ".join(text.split()).rstrip(" .").capitalize() + "." for text in texts
        )
        command = [python, "-m", "experiments.teacher.translate"]
        kept.write_bytes(subprocess.check_output(command, input=sentences.encode()))
    return kept.read_text("utf-8").splitlines()


def main() -> None:
    parser = Parser("experiments.german", __doc__)
    add_source_flags(parser)
    add = parser.add_argument
    add("--teacher-python", required=True, help="translates")
    add("--sizes", nargs="+", type=whole_number, default=[300, 2400], help="photos, a caption each")
    add("--out", type=Path, default=Path("runs/german"))
    flags = parser.parse_args()
    flags.out.mkdir(parents=True, exist_ok=True)
    sources, python = Sources(flags.captions, flags.jobs), flags.teacher_python
    test = [name for name in sources.people if sources.splits[name] == "test"]
    english = [text for name in test for text in sources.people[name]]
    german = iter(_translated(english, python, flags.out / "references.txt"))
    references = References([[next(german) for _ in sources.people[name]] for name in test])

    def said_by(run: str) -> list[str]:
        captioner = lil_tf.Captioner.load(run, precision=flags.precision)
        return captioner.caption([flags.images / name for name in test], batch_size=64)

    said = {
        "general, translated": _translated(said_by("general"), python, flags.out / "general.txt")
    }
    for size in flags.sizes:
        photos = {name: flags.images / name for name in sources.by_usefulness[:size]}
        english = [sources.people[name][0] for name in photos]
        texts = _translated(english, python, flags.out / f"train-{size}.txt")
        captions, out = dict(zip(photos, texts, strict=True)), flags.out / str(size)
        lil_tf.train(photos, captions=captions, out=out, precision=flags.precision)
        said[f"{size} photos"] = said_by(str(out))
        out.with_suffix(".txt").write_text("\n".join(said[f"{size} photos"]), "utf-8")
    rows = [[name, f"{100 * fmean(references.ciders(own)):.1f}"] for name, own in said.items()]
    print_table(["Captions", "CIDEr"], rows)


if __name__ == "__main__":
    main()
