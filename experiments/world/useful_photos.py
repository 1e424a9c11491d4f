"""Orders training photos so that the first teach the most, since encoding them all takes hours."""

import heapq
from collections import Counter

from lil_tf.text.words import tokenize

_LEARNABLE = 40  # No photo is chosen for a word that fewer photos have.


def most_useful_first(captions: dict[str, list[str]]) -> list[str]:
    """Photos with several captions, then each time one with the word that has been seen least."""
    joined = [" ".join(texts) for texts in captions.values()]
    words = dict(zip(captions, map(set, tokenize(joined)), strict=True))
    totals = Counter(word for found in words.values() for word in found)
    order = [name for name, texts in captions.items() if len(texts) > 1]
    seen = Counter(word for name in order for word in words[name])

    def place(name: str) -> tuple[int, str]:
        counts = (seen[word] for word in words[name] if totals[word] >= _LEARNABLE)
        return min(counts, default=len(captions)), name

    # Counts only rise, so a photo that stays in front when it is placed again is the next.
    waiting = sorted(place(name) for name, texts in captions.items() if len(texts) == 1)
    while waiting:
        _, name = heapq.heappop(waiting)
        if waiting and place(name) > waiting[0]:
            heapq.heappush(waiting, place(name))
        else:
            order.append(name)
            seen.update(words[name])
    return order
