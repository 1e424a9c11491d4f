"""Chooses the lexicon's words, and marks its nouns. It needs spaCy's English model."""

import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from experiments.world.sources import Sources
from lil_tf.models.word_vectors import WordVectors
from lil_tf.text.function_words import is_content
from lil_tf.text.words import tokenize

_LISTED = Path(__file__).with_name("nouns.txt")
_FEWEST_USES = 3
_SENTENCES_TAGGED = 7


def choose_words(sources: Sources) -> tuple[list[str], set[str]]:
    """The words of every training caption, of the classes and of our list; and which are nouns."""
    rows = sources.rows(len(sources.people))
    texts = [row["text"] for row in rows if row["split"] == "train"]
    sentences = tokenize([sentence for text in texts for sentence in text.split(". ")])
    counts = Counter(word for sentence in sentences for word in sentence)
    names = tokenize(sorted(set(sources.classes.values())))
    things = {name[-1] for name in names} | set(_LISTED.read_text().partition("\n")[2].split())
    words = {word for word, count in counts.items() if count >= _FEWEST_USES}
    chosen = sorted(filter(is_content, words | things))
    return chosen, (_nouns(sentences, words) | things).intersection(chosen)


def write_lexicon(sources: Sources, path: Path, teacher_python: str) -> None:
    words, nouns = choose_words(sources)
    listed, raw = path.with_name("words.txt"), path.with_name("raw-vectors.npz")
    listed.write_text("\n".join(words), "utf-8")
    subprocess.run([teacher_python, "-m", "experiments.teacher.lexicon", listed, raw], check=True)
    known = dict(zip(*map(np.load(raw).get, ("words", "vectors")), strict=True))
    vectors = _unit(np.array([known[word] for word in words]))
    WordVectors(words, _unit(vectors - vectors.mean(0)), frozenset(nouns)).write(str(path))


def _nouns(sentences: list[list[str]], words: set[str]) -> set[str]:
    """Those that are tagged as nouns in most of a few of their sentences."""
    import spacy
    from spacy.tokens import Doc

    tagger = spacy.load("en_core_web_sm", enable=["tok2vec", "tagger"])
    seen, chosen = Counter[str](), []
    for sentence in sentences:
        if any(seen[word] < _SENTENCES_TAGGED for word in words.intersection(sentence)):
            chosen.append(Doc(tagger.vocab, [*sentence, "."]))
            seen.update(sentence)
    votes = defaultdict(list)
    for tagged in tagger.pipe(chosen):
        for token in tagged:
            votes[token.text].append(token.tag_.startswith("NN"))
    return {word for word in words if np.mean(votes[word]) > 0.7 and word.isalpha()}


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
