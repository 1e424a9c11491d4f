"""The one graph from features to written captions. Every route runs it."""

from typing import NamedTuple

import tensorflow as tf

from lil_tf.features import Features
from lil_tf.inference.confidence import Evidence, confidence
from lil_tf.inference.ensemble import Ensemble
from lil_tf.inference.joined_beams import BEAMS, with_other_beams
from lil_tf.inference.keywords import Keywords, choose_keywords
from lil_tf.inference.object_names import ObjectNames
from lil_tf.inference.options import Options
from lil_tf.inference.requests import Requests
from lil_tf.inference.rules import RULES, Drafts
from lil_tf.inference.search import Hypotheses, search
from lil_tf.text.function_words import takes_an
from lil_tf.text.spelling import Speller
from lil_tf.text.vocabulary import PAD
from lil_tf.text.words import plain_words, with_text_around

NO_CAPTION = "no caption could be found: the features are too large, or the options too strict"
_LABEL_BONUS = 3.0  # In log probability.


class Written(NamedTuple):
    texts: tf.Tensor  # [B, W]
    confidence: tf.Tensor  # [B]: in each photo's best caption
    found: Hypotheses


class Writer:
    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble, self.vocabulary = ensemble, ensemble.vocabulary
        self.speller, self.requests = Speller(self.vocabulary), Requests(ensemble)
        self.object_names = ObjectNames(self.vocabulary)
        self.evidence = Evidence(self.vocabulary, self.object_names, ensemble.lexicon)

    def write(self, features: Features, options: Options, paragraphs: bool = True) -> Written:
        """Without `paragraphs` it is quicker to trace, for a run that learnt no descriptions."""
        joins = paragraphs and not self.requests.describes
        first, wanted = options, tf.equal(options.length, "paragraph")
        if joins:  # Captions that are paragraphs would say one sentence over and over.
            size = tf.where(
                wanted & tf.equal(options.no_repeat_ngram, 0), 3, options.no_repeat_ngram
            )
            first = options._replace(
                no_repeat_ngram=size, min_length=tf.where(wanted, 0, options.min_length)
            )
        found = self.search(features, first)
        kinds = self.requests.kind_of(options)
        sureness = confidence(self.ensemble.calibrations, features, found, kinds, self.evidence)
        if joins:
            found = tf.cond(
                tf.reduce_any(wanted),
                lambda: self._with_joined_beams(features, options, found, wanted),
                lambda: found,
            )
        found = self._with_articles_agreeing(found, kinds)
        texts = self.speller.write(found.ids, options.prefix, found.given)
        texts = with_text_around(texts, options.prepend[:, None], options.append[:, None])
        return Written(texts, sureness, found)

    def search(
        self, features: Features, options: Options, costs: tf.Tensor | None = None
    ) -> Hypotheses:
        """Every caption has a word, and one that reaches the maximum length ends there.

        `costs` [B, V] stand in for those of naming what is not seen.
        """
        prefix, banned = self._prefix(options), self._banned(options)
        request = self.requests.of(options, self.count_words(prefix))
        step, state = self.ensemble.start(features, request.classes)
        if costs is None:
            person, other = request.unseen_person_cost[:, None], request.unseen_object_cost[:, None]
            costs = tf.where(self.object_names.people, person, other)
            costs *= tf.cast(self.object_names.unsupported(features), tf.float32)
            if self.ensemble.lexicon and any(kind.misfit_cost for kind in self.ensemble.kinds):
                costs += request.misfit_cost[:, None] * self.ensemble.lexicon.misfit(features.image)
        asked = request.options, prefix, banned, costs, request.repeat_cost

        def apply_rules(log_probs: tf.Tensor, tokens: tf.Tensor, photo: tf.Tensor) -> tf.Tensor:
            own = tf.nest.map_structure(lambda part: tf.gather(part, photo), asked)
            drafts = Drafts(self.vocabulary, tokens, self.count_words(tokens), *own)
            for rule in RULES:
                log_probs = rule(log_probs, drafts)
            return log_probs

        given = tf.math.count_nonzero(prefix, axis=1, dtype=tf.int32)
        return search(step, state, apply_rules, request.options, given)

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

    def write_about_objects(self, features: Features, options: Options) -> tf.Tensor:
        """Captions [B, W] that lean to the names of what was detected, and away from others'."""
        names = self.object_names
        leaning = tf.cast(names.unsupported(features), tf.float32)
        leaning -= tf.cast(names.detected(features), tf.float32)
        found = self.search(features, options, _LABEL_BONUS * leaning)
        return self.speller.write(found.ids, options.prefix, found.given)

    def follow(self, features: Features, tokens: tf.Tensor, options: Options) -> tf.Tensor:
        """tokens [B, T] -> log probabilities [B, T, V] of the token after each."""
        return self.ensemble.follow(features, tokens, self.requests.classes(options))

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

    def _with_articles_agreeing(self, found: Hypotheses, kinds: tf.Tensor) -> Hypotheses:
        """A model says "a" before it knows that a rare word such as "okapi" is to come."""
        agreeing = [kind.articles_agree for kind in self.ensemble.kinds]
        if not (any(agreeing) and self.vocabulary.is_english):
            return found
        (a, an), ids = self.vocabulary.ids(["a", "an"]), found.ids
        fitting = [an if takes_an(word) else a for word in self.vocabulary.words]
        following = tf.roll(ids, -1, axis=2)
        chosen = tf.range(tf.shape(ids)[2]) >= found.given[:, None, None]
        article = ((ids == a) | (ids == an)) & tf.gather(self.vocabulary.is_content, following)
        mended = article & chosen & tf.gather(agreeing, kinds)[:, None, None]
        return found._replace(ids=tf.where(mended, tf.gather(fitting, following), ids))

    def _with_joined_beams(
        self, features: Features, options: Options, found: Hypotheses, wanted: tf.Tensor
    ) -> Hypotheses:
        nothing = tf.zeros_like(options.min_length)
        wide = options._replace(
            beam_width=tf.where(wanted, BEAMS, 1),
            prefix=tf.zeros_like(options.prefix),
            min_length=nothing,
            max_length=nothing,
        )
        return with_other_beams(found, self.search(features, wide), wanted, options, self.speller)


def _padded(ids: tf.RaggedTensor) -> tf.Tensor:
    return tf.pad(ids.to_tensor(PAD), [[0, 0], [0, 1]], constant_values=PAD)
