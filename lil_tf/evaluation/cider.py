"""CIDEr-D with fixed document frequencies, fast enough to be a training reward."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain

_ORDERS = 4
_LENGTH_DEVIATION = 6.0

_Caption = Sequence[Hashable]
_Gram = tuple[Hashable, ...]


class Cider:
    """Scores as pycocoevalcap's `Cider` does, on its scale, over words or word ids.

    `references` holds each photo's tokenised references. They fix the weight of every n-gram, so
    scores compare only under the same references, and with one photo every score is 0.
    """

    def __init__(self, references: Iterable[Sequence[_Caption]]) -> None:
        photos = 0
        photos_with: Counter[_Gram] = Counter()
        for captions in references:
            photos += 1
            photos_with.update(set(chain.from_iterable(map(_grams, captions))))
        self._rarest = math.log(max(photos, 1))
        # An n-gram of one photo weighs as much as an unseen one, and most n-grams are such.
        self._rarity = {
            gram: self._rarest - math.log(count) for gram, count in photos_with.items() if count > 1
        }

    def score(self, candidates: Sequence[_Caption], references: Sequence[_Caption]) -> list[float]:
        """Scores several candidates for one photo against that photo's references."""
        holders: dict[_Gram, list[tuple[int, float, float]]] = {}
        for index, reference in enumerate(references):
            weights, norms = self._vector(reference)
            for gram, weight in weights.items():
                holders.setdefault(gram, []).append((index, weight, weight / norms[len(gram)]))

        scores = []
        for candidate in candidates:
            weights, norms = self._vector(candidate)
            overlaps = [0.0] * len(references)
            for gram, weight in weights.items():
                for index, ceiling, share in holders.get(gram, ()):
                    overlaps[index] += min(weight, ceiling) * share / norms[len(gram)]
            total = sum(
                overlap * _length_penalty(len(candidate) - len(reference))
                for overlap, reference in zip(overlaps, references, strict=True)
            )
            scores.append(10 * total / (_ORDERS * len(references)))
        return scores

    def _vector(self, caption: _Caption) -> tuple[dict[_Gram, float], list[float]]:
        """Each n-gram's tf-idf weight, and the norm of the weights of each order n, at index n."""
        rarity, rarest = self._rarity.get, self._rarest
        weights = {
            gram: count * rarity(gram, rarest) for gram, count in Counter(_grams(caption)).items()
        }
        squares = [0.0] * (_ORDERS + 1)
        for gram, weight in weights.items():
            squares[len(gram)] += weight * weight
        return weights, [math.sqrt(square) or 1.0 for square in squares]


def _grams(caption: _Caption) -> Iterator[_Gram]:
    tails = [caption[start:] for start in range(_ORDERS)]
    return chain.from_iterable(zip(*tails[:n], strict=False) for n in range(1, _ORDERS + 1))


def _length_penalty(difference: int) -> float:
    return math.exp(-(difference**2) / (2 * _LENGTH_DEVIATION**2))
