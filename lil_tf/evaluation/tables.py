"""Names, scales and tables of the metrics, as people read them."""

import csv
import io
from collections.abc import Sequence

from lil_tf.evaluation.comparison import STANDARD_METRICS, TRUTH_METRICS, Comparison

_TITLES = {
    "length": "Words",
    "distinct": "Distinct",
    "content_precision": "Word precision",
    "content_recall": "Word recall",
    "chair_i": "CHAIR-i",
    "chair_s": "CHAIR-s",
    "chair_i_references": "CHAIR-i, references",
    "invented_people": "Invented people",
    "CIDEr_least_sure": "CIDEr, least sure quarter",
    "CIDEr_surest": "CIDEr, surest quarter",
    "noun_precision": "Noun precision",
    "noun_recall": "Noun recall",
    "noun_repeat_rate": "Noun repeats",
}
_FORMULA_STARTS = ("=", "+", "-", "@")


def title(metric: str) -> str:
    plain = metric.replace("triplet_recall_", "R@").replace("Bleu", "BLEU").replace("_", "-")
    return _TITLES.get(metric, plain)


def figure(value: float, metric: str, sign: str = "") -> str:
    """In points, as papers print scores; a length stays in words."""
    return f"{value * (1 if metric == 'length' else 100):{sign}z.1f}"


def score_table(comparison: Comparison) -> str:
    """For a terminal."""
    groups = (*STANDARD_METRICS, "length", "distinct"), TRUTH_METRICS
    return "\n\n".join(_table(comparison, metrics) for metrics in groups)


def _table(comparison: Comparison, metrics: Sequence[str]) -> str:
    rows = [["Results", "Subset", "Photos", *map(title, metrics)]]
    for subset, count in comparison.counts.items():
        for name, scores in comparison.scores.items():
            cells = [figure(s.value, m) if (s := scores[subset][m]) else "n/a" for m in metrics]
            rows.append([name, subset, str(count), *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def line(row: Sequence[str]) -> str:
        cells = enumerate(zip(row, widths, strict=True))
        return "  ".join(cell.ljust(n) if i < 2 else cell.rjust(n) for i, (cell, n) in cells)

    return "\n".join(map(line, rows))


def caption_table(comparison: Comparison) -> bytes:
    """CSV for a spreadsheet: a row for each photo and system."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["results", "photo", "subset", "caption", "CIDEr"])
    for name, results in comparison.matched.systems.items():
        cider = comparison.photo_cider.get(name)
        for index, photo in enumerate(comparison.matched.photos):
            subset = "long" if comparison.subsets["long"][index] else "short"
            cells = map(_as_text, (name, photo.name, subset, results[index]["caption"]))
            writer.writerow([*cells, "" if cider is None else f"{cider[index]:.4f}"])
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8.


def _as_text(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell
