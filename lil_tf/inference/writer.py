"""The one graph from features to written captions. Every route runs it."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.features import Features
from lil_tf.inference.confidence import Evidence, confidence
from lil_tf.inference.ensemble import Ensemble
from lil_tf.inference.keywords import Keywords, choose_keywords
from lil_tf.inference.object_names import ObjectNames
from lil_tf.inference.options import Options
from lil_tf.inference.requests import Requests
from lil_tf.inference.rules import RULES, Drafts
from lil_tf.inference.search import Hypotheses, search
from lil_tf.inference.sentences import sentence_chances, without_doubtful
from lil_tf.text.function_words import takes_an
from lil_tf.text.spelling import Speller
from lil_tf.text.vocabulary import PAD, UNKNOWN
from lil_tf.text.words import plain_words, with_text_around

NO_CAPTION = "no caption could be found: the features are too large, or the options too strict"


class Written(NamedTuple):
    texts: tf.Tensor  # [B, W]
    confidence: tf.Tensor  # [B]: in each photo's best caption
    sentence_confidences: tf.Tensor  # [B, MAX_SENTENCES]: in its sentences, with a verifier
    sentence_count: tf.Tensor  # [B]: 0 with no verifier
    found: Hypotheses


class Writer:
    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble, self.vocabulary = ensemble, ensemble.vocabulary
        self.speller, self.requests = Speller(self.vocabulary), Requests(ensemble)
        self.evidence = Evidence(self.vocabulary, ObjectNames(self.vocabulary), ensemble.lexicon)

    def write(self, features: Features, options: Options) -> Written:
        found, codes = self.search(features, options), self.requests.codes(options)
        chances, count = sentence_chances(found, self.speller.stops)
        truth = tf.reduce_sum(chances, 1) / tf.cast(tf.maximum(count, 1), tf.float32)
        sureness = confidence(self.ensemble, features, found, codes, self.evidence, truth)
        count *= int(self.ensemble.verifier is not None)
        # Whatever lowers the confidence in a text, such as a strange photo, holds for each part.
        chances *= tf.math.divide_no_nan(sureness, truth)[:, None]
        chances = tf.where(count[:, None] > 0, tf.minimum(chances, 1), 0.0)
        found = self._with_articles_agreeing(found, codes)
        texts = self._spelled(found, options, codes)
        texts = with_text_around(texts, options.prepend[:, None], options.append[:, None])
        return Written(texts, sureness, chances, count, found)

    def search(self, features: Features, options: Options) -> Hypotheses:
        """Every caption has a word, and one that reaches the maximum length ends there."""
        prefix, banned = self._prefix(options), self._banned(options)
        request = self.requests.of(options, self.count_words(prefix))
        step, state, assess = self.ensemble.start(features, request.codes)
        asked = request.options, prefix, banned, request.sure_end

        def apply_rules(log_probs: tf.Tensor, tokens: tf.Tensor, photo: tf.Tensor) -> tf.Tensor:
            own = tf.nest.map_structure(lambda part: tf.gather(part, photo), asked)
            drafts = Drafts(self.vocabulary, tokens, self.count_words(tokens), *own)
            for rule in RULES:
                log_probs = rule(log_probs, drafts)
            return log_probs

        given = tf.math.count_nonzero(prefix, axis=1, dtype=tf.int32)
        found = search(
            step, state, apply_rules, request.options, given, assess, request.risk_weight
        )
        if not any(kind.min_confidence for kind in self.ensemble.kinds):
            return found
        marks = self.speller.stops, self.vocabulary.is_word
        return without_doubtful(found, *marks, request.min_confidence, request.options.min_length)

    def keywords(self, features: Features, options: Options) -> Keywords:
        """Of the options they heed only `keywords` and `ban`. They cost nothing unless wanted."""
        wanted = options.keywords
        if not self.ensemble.lexicon:
            return Keywords.none(wanted)
        return tf.cond(
            tf.reduce_any(wanted > 0),
            lambda: choose_keywords(self.ensemble, features, wanted, self._banned(options)),
            lambda: Keywords.none(wanted),
        )

    def follow(self, features: Features, tokens: tf.Tensor, options: Options) -> tf.Tensor:
        """tokens [B, T] -> log probabilities [B, T, V] of the token after each."""
        return self.ensemble.follow(features, tokens, self.requests.codes(options))

    def has_room(self, options: Options) -> tf.Tensor:
        """[B]: whether the prefix is within the maximum length."""
        words = self.count_words(self._prefix(options))
        return tf.equal(options.max_length, 0) | (words <= options.max_length)

    def count_words(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.math.count_nonzero(tf.gather(self.vocabulary.is_word, ids), -1, dtype=tf.int32)

    def _prefix(self, options: Options) -> tf.Tensor:
        return _padded(self.speller.read(options.prefix, whole=False))

    def _banned(self, options: Options) -> tf.Tensor:
        words = plain_words(options.ban)
        return _padded(words.with_values(self.speller.look_up(words.values)))

    def _spelled(self, found: Hypotheses, options: Options, codes: tf.Tensor) -> tf.Tensor:
        """In the kind's frame, which gives way to a ban on its words, or opens with a prefix."""
        kinds, parts = self.ensemble.kinds, (found.ids, options.prefix, found.given)
        if not any(kind.is_framed for kind in kinds):
            return self.speller.write(*parts)
        words = plain_words(tf.constant([f"{kind.opening} {kind.ending}" for kind in kinds]))
        own = tf.gather(_padded(words.with_values(self.speller.look_up(words.values))), codes)
        banned = self._banned(options)[:, None]
        framed = ~tf.reduce_any((own[..., None] == banned) & (banned > UNKNOWN), [1, 2])
        framed, opening, ending, lower = (
            framed & tf.gather([kind.is_framed for kind in kinds], codes),
            tf.gather([kind.opening for kind in kinds], codes),
            tf.gather([kind.ending for kind in kinds], codes),
            tf.gather([kind.lower_inside for kind in kinds], codes),
        )
        texts = self.speller.write(*parts, begins=~(framed & lower), closes=~framed)
        whole = tf.where(found.given > 0, "", opening)[:, None] + texts + ending[:, None]
        return tf.where(framed[:, None] & tf.not_equal(texts, ""), whole, texts)

    def _with_articles_agreeing(self, found: Hypotheses, codes: tf.Tensor) -> Hypotheses:
        """A model says "a" before it knows that a rare word such as "okapi" is to come."""
        agreeing = [kind.articles_agree for kind in self.ensemble.kinds]
        if not (any(agreeing) and self.vocabulary.is_english):
            return found
        (a, an), ids = self.vocabulary.ids(["a", "an"]), found.ids
        fitting = np.where(list(map(takes_an, self.vocabulary.words)), an, a).astype(np.int32)
        following = tf.roll(ids, -1, axis=2)
        chosen = tf.range(tf.shape(ids)[2]) >= found.given[:, None, None]
        article = ((ids == a) | (ids == an)) & tf.gather(self.vocabulary.is_content, following)
        mended = article & chosen & tf.gather(agreeing, codes)[:, None, None]
        return found._replace(ids=tf.where(mended, tf.gather(fitting, following), ids))


def _padded(ids: tf.RaggedTensor) -> tf.Tensor:
    return tf.pad(ids.to_tensor(PAD), [[0, 0], [0, 1]], constant_values=PAD)
