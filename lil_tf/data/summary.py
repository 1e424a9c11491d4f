"""What `prepare` tells the user at the end."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from lil_tf.captions.entries import Skipped, excerpt
from lil_tf.data.plan import PlannedPhoto
from lil_tf.data.records import Records
from lil_tf.data.word_counts import count_words, coverage
from lil_tf.text.vocabulary import RESERVED

_EXAMPLES = 3


def sample_of(photos: Sequence[PlannedPhoto]) -> str:
    """Shown before any photo is encoded, so that a misreading is seen at once."""
    lines = ["A sample of what was read:"]
    for photo in photos[:_EXAMPLES]:
        more = f" (and {len(photo.captions) - 1} more)" * (len(photo.captions) > 1)
        lines.append(f"  {excerpt(photo.name)}: {excerpt(photo.captions[0])}{more}")
    return "\n".join(lines)


def summarize(
    records: Records,
    splits: Mapping[str, Sequence[PlannedPhoto]],
    min_count: int,
    skipped: Sequence[Skipped],
    list_path: str,
) -> str:
    lines = [
        f"Prepared {records.folder}",
        f"  {'split':<5} {'photos':>9} {'captions':>9} {'known words':>12}",
    ]
    for split, photos in splits.items():
        captions = sum(len(photo.captions) for photo in photos)
        known = coverage(records.vocabulary, count_words(photos))
        lines.append(f"  {split:<5} {len(photos):>9,} {captions:>9,} {known:>12.1%}")
    words = records.vocabulary.is_word[len(RESERVED) :].sum()
    lines.append(f"Vocabulary: {words:,} words (--min-count {min_count})")
    lines.append(f"Features: size {records.feature_size}, encoder {records.encoder or 'unknown'}")
    lines.append(f"Skipped (the full list is in {list_path}):" if skipped else "Skipped: nothing")
    counts = Counter(reason for reason, _ in skipped)
    for reason, items in _by_reason(skipped).items():
        lines.append(f"  {reason}: {counts[reason]:,}")
        lines += [f"    {item}" for item in items[:_EXAMPLES]]
        lines += ["    ..."] * (len(items) > _EXAMPLES)
    return "\n".join(lines)


def full_list(skipped: Iterable[Skipped], repeats: Iterable[str]) -> str:
    """Every line starts with our own words, so a spreadsheet takes none for a formula."""
    lines = [f"{reason}: {item}" for reason, items in _by_reason(skipped).items() for item in items]
    lines += [f"kept, but in more than one split: {repeat}" for repeat in repeats]
    return "".join(f"{line}\n" for line in lines)


def _by_reason(skipped: Iterable[Skipped]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for reason, item in skipped:
        groups[reason].append(item)
    return groups
