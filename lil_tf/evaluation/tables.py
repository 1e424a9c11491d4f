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
_MEANINGS = {
    "Bleu_1": "The share of a caption's words that a reference has, less if it is too short.",
    "Bleu_2": "The same, for words and pairs of words.",
    "Bleu_3": "The same, for runs of up to three words.",
    "Bleu_4": "The same, for runs of up to four words.",
    "METEOR": "Words shared with a reference, allowing for stems, synonyms and paraphrases.",
    "ROUGE_L": "The longest series of words that a reference has in the same order.",
    "CIDEr": "Agreement with all references, with rare phrases counting most. It can pass 100.",
    "length": "The mean number of words in a caption.",
    "distinct": "Different captions in 100 photos.",
    "content_precision": "The share of a caption's content words that some reference has.",
    "content_recall": "The share of the references' content words that the caption has.",
    "chair_i": "The share of named objects that no reference names and the detector did not see.",
    "chair_s": "The share of captions with such an object.",
    "chair_i_references": "The share of named objects that no reference names.",
    "invented_people": "Of photos whose references name nobody, the share captioned with a person.",
    "CIDEr_least_sure": "CIDEr of the quarter of the captions with the lowest confidence.",
    "CIDEr_surest": "CIDEr of the quarter with the highest.",
    "noun_precision": "The share of a caption's nouns that some reference has.",
    "noun_recall": "The share of the references' nouns that the caption has.",
    "noun_repeat_rate": "The share of captions that use some noun twice.",
}
_FORMULA_STARTS = ("=", "+", "-", "@")


def title(metric: str) -> str:
    plain = metric.replace("triplet_recall_", "R@").replace("Bleu", "BLEU").replace("_", "-")
    return _TITLES.get(metric, plain)


def meaning(metric: str) -> str:
    if (top := metric.removeprefix("triplet_recall_")) != metric:
        return f"How often the object's rank is {top} or better."
    return _MEANINGS[metric]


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
