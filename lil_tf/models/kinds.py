"""The kinds of caption that a run has learnt. Each has a control code and a generation config."""

from dataclasses import dataclass

from lil_tf.settings import PLAIN_KIND

SHORT, LONG = "short", "long"
LONG_PENALTY = 20.0  # Saying a thing twice is the cheapest way to be long.


@dataclass(frozen=True)
class Kind:
    """Its position among a run's kinds is its code. The first is written unless another is asked.

    The rest are the defaults of a search for this kind. A request may override the first four.
    """

    name: str = PLAIN_KIND
    max_length: int = 0  # 0 is the run's longest caption.
    min_length: int = 0
    no_repeat_ngram: int = 0
    repetition_penalty: float = 1.0
    sure_end: float = 1.0  # Where the end is likelier than this, `min_length` does not hold.
    opening: str = ""  # Text that is put before each caption,
    ending: str = ""  # and after it, in place of its closing stop.
    lower_inside: bool = False  # Whether the caption then begins as the middle of a sentence does.
    articles_agree: bool = False  # In English: "a" or "an" is made to suit the next word.
    risk_weight: float = 0.0  # How much the verifier counts beside the model's own probability.
    min_confidence: float = 0.0  # After the first, a sentence with less is left out.

    @property
    def is_framed(self) -> bool:
        return bool(self.opening or self.ending)
