"""Settings of the model, of training and of decoding. Each default is written once, here."""

import argparse
import math
import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from lil_tf.command import whole_number
from lil_tf.errors import InputError
from lil_tf.limits import MAX_BEAM_WIDTH, MAX_CAPTION_WORDS, MAX_KEYWORDS, MAX_STEERING_BYTES

PathLike = str | os.PathLike[str]

DEFAULT_RUN = "general"
STYLES = ("written", "sentence", "lower")
OWN_DETECTOR = 0  # In place of DETR's size: the backbone finds the objects itself.
DETECTOR_SIZES = (384, 256)  # Pixels a side. The first is that of records and runs that name none.
SCOPES = ("subject", "style")
SIDECARS = (".txt", ".caption")
XMP = ".xmp"
FOUND_PHOTOS = 20
LONG_ABOVE = 8.0
CHECKPOINT_EVERY = 200
PLAIN_KIND = "caption"  # Of captions that come with no kind.
DESCRIPTION_KIND = "description"
KIND_OF_LENGTH = {"short": "short", "long": "long", "paragraph": DESCRIPTION_KIND}
LENGTHS = ("any", *KIND_OF_LENGTH)
EXPORT_PRECISIONS = ("float32", "bfloat16")
FIXED_PRECISIONS = (*EXPORT_PRECISIONS, "int8")
PRECISIONS = ("auto", *FIXED_PRECISIONS)
DEFAULT_EPOCHS = 6
FEWEST_DEFAULT_STEPS = 300


def _setting(default: Any, help: str, **rules: Any) -> Any:
    """A field that is also a flag. Rules: `choices`, or `kind` with `low` and `high`."""
    return field(default=default, metadata={"help": help, "kind": type(default), **rules})


class _Checked:
    def __post_init__(self: Any) -> None:
        for setting in fields(self):
            value, rules = getattr(self, setting.name), setting.metadata
            if value is None and setting.default is None:
                continue
            if "choices" in rules:
                fits, wanted = value in rules["choices"], f"one of {', '.join(rules['choices'])}"
            elif rules["kind"] is bool:
                fits, wanted = value in (False, True), "true or false"
            elif "low" in rules:
                low, high = rules["low"], rules.get("high", math.inf)
                whole = rules["kind"] is int
                fits = isinstance(value, numbers.Real) and low <= value <= high
                fits = fits and math.isfinite(value)
                fits = fits and (not whole or value == int(value))
                span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
                wanted = f"a {'whole ' if whole else ''}number {span}"
            else:
                continue
            if not fits:
                raise InputError(f"{flag_of(setting.name)} is {value!r}; it must be {wanted}")
            object.__setattr__(self, setting.name, rules["kind"](value))  # 32.0, or NumPy's 32.


@dataclass(frozen=True)
class Architecture(_Checked):
    model: str = _setting(
        "lil",
        "LSTM-in-LSTM or a baseline",
        choices=("lil", "nic", "neuraltalk", "mrnn", "attention"),
    )
    hidden_size: int = _setting(512, "width of every layer", low=1, high=4096)
    standardize: bool = _setting(True, "standardise features inside the model")
    length_classes: bool = _setting(True, "learn the kinds short and long from plain captions")
    image_every_word: bool = _setting(True, "lil: add the image to the context at every word")
    image_shortcut: bool = _setting(False, "also show the image to the softmax itself")
    object_details: bool = _setting(False, "also read each object's box, score and label")
    objects: str = _setting(
        "reread",
        "lil: read the objects before every word, or an ablation of that",
        choices=("reread", "once", "shuffled", "none"),
    )
    has_lexicon: bool = _setting(False, "whether --lexicon gave its words vectors", flag=False)
    inner_cell: str = _setting(
        "", "the name under which Keras knows an InnerLSTM's subclass", flag=False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.objects != "reread" and self.model != "lil":
            raise InputError(f"--objects {self.objects} is an ablation of --model lil only")
        if self.object_details and not self.reads_objects:
            raise InputError("--object-details needs a model that reads objects")

    @property
    def reads_objects(self) -> bool:
        return self.model in ("lil", "attention") and self.objects != "none"


@dataclass(frozen=True)
class Training(_Checked):
    epochs: int | None = _setting(
        None,
        f"(default: {DEFAULT_EPOCHS}, or enough for {FEWEST_DEFAULT_STEPS} steps)",
        kind=int,
        low=0,
    )
    max_steps: int | None = _setting(None, "steps, in place of whole epochs", kind=int, low=1)
    batch_size: int = _setting(128, "captions in a step, over all workers", low=1, high=65536)
    optimizer: str = _setting("adam", "Adam, or SGD with momentum", choices=("adam", "sgd"))
    learning_rate: float = _setting(2e-3, "peak of the warm-up and cosine schedule", low=0)
    adam_epsilon: float = _setting(
        1e-8, "smaller gradients move their weights only in proportion", low=1e-12
    )
    weight_decay: float = _setting(0.0, "decoupled for Adam; the L2 term for SGD", low=0)
    dropout: float = _setting(0.5, "dropout before the softmax", low=0, high=0.95)
    input_dropout: float = _setting(0.25, "dropout on features and words", low=0, high=0.95)
    object_dropout: float = _setting(
        0.0, "share of captions that are learnt without the detector, for --fast", low=0, high=1
    )
    label_smoothing: float = _setting(0.1, "share spread over all words", low=0, high=0.9)
    averaging: float = _setting(
        0.0, "decay of a moving average of the weights; 0 is off", low=0, high=0.99999
    )
    self_critical_epochs: int = _setting(0, "passes of a second stage that raises CIDEr", low=0)
    self_critical_rate: float = _setting(1e-4, "peak learning rate of that stage", low=0)
    seed: int = _setting(0, "fixes weights, batch order and dropout", low=0, high=2**31 - 1)
    repetition_penalty: float | None = _setting(
        None, "the default of this run's searches", kind=float, low=1, high=1000
    )


@dataclass(frozen=True)
class Decoding(_Checked):
    length: str = _setting(
        "any", "ask for a shorter or a fuller caption, or several sentences", choices=LENGTHS
    )
    beam_width: int = _setting(3, "beams, or samples", low=1, high=MAX_BEAM_WIDTH)
    min_length: int = _setting(
        0, "fewest words; 0 leaves it to --length", low=0, high=MAX_CAPTION_WORDS
    )
    max_length: int = _setting(
        0, "most words; 0 is the longest training caption", low=0, high=MAX_CAPTION_WORDS
    )
    length_penalty: float = _setting(
        1.0, "rank captions by log probability / length ** this", low=-10, high=10
    )
    no_repeat_ngram: int = _setting(
        0, "forbid repeating this many words in a row; 0 is off", low=0, high=MAX_CAPTION_WORDS
    )
    temperature: float = _setting(0.0, "above 0, sample instead of searching", low=0, high=100)
    seed: int = _setting(0, "fixes the samples", low=0, high=2**31 - 1)
    prefix: str = _setting("", "begin every caption with this text")
    ban: tuple[str, ...] = _setting((), "never write this word; may be repeated")
    kind: str = _setting("", "ask for this kind of caption, of those that the run learnt")
    repetition_penalty: float = _setting(
        0.0,
        "divides the probability of a content word that was said; 1 is off, 0 leaves it to the run",
        low=0,
        high=1000,
    )
    prepend: str = _setting("", "put this text before the finished caption")
    append: str = _setting("", "put this text after the finished caption")
    keywords: int = _setting(
        0, "also give up to this many words for what is in the photo", low=0, high=MAX_KEYWORDS
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "ban", (self.ban,) if isinstance(self.ban, str) else (*self.ban,))
        for name in ("prefix", "ban", "kind", "prepend", "append"):
            parts = self.ban if name == "ban" else [getattr(self, name)]
            if not all(isinstance(part, str) and part.isprintable() for part in parts):
                raise InputError(f"{flag_of(name)} must be text on one line")
            if len(" ".join(parts).encode()) > MAX_STEERING_BYTES:
                raise InputError(f"{flag_of(name)} must be at most {MAX_STEERING_BYTES:,} bytes")
        if self.kind and self.length != "any":
            raise InputError("give --kind or --length, not both")
        if 0 < self.repetition_penalty < 1:
            raise InputError("--repetition-penalty must be 1 or more, or 0 to leave it to the run")
        if 0 < self.max_length < self.min_length:
            raise InputError(
                f"--min-length {self.min_length} is above --max-length {self.max_length}"
            )


PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "standardize": False,
        "length_classes": False,
        "image_every_word": False,
        "object_details": False,
        "optimizer": "sgd",
        "learning_rate": 0.3,
        "weight_decay": 1e-5,
        "dropout": 0.0,
        "input_dropout": 0.0,
        "label_smoothing": 0.0,
        "averaging": 0.0,
    },
}
# Adam makes a full step of any steady gradient above its epsilon. With the usual one, words that
# the new captions never use would soon be out of reach, and rare ones would be learnt by heart.
FINE_TUNING = {"learning_rate": 1e-3, "adam_epsilon": 3e-4}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_flags(parser: argparse.ArgumentParser, settings: Any) -> None:
    """One flag for each field of a settings class. Flags left out parse to None."""
    group = parser.add_argument_group(settings.__name__.lower())
    for setting in fields(settings):
        rules = setting.metadata
        if not rules.get("flag", True):
            continue
        options: dict[str, Any]
        if rules["kind"] is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif rules["kind"] is int:
            options = {"type": whole_number, "metavar": "N"}
        elif rules["kind"] is float:
            options = {"type": float, "metavar": "X"}
        elif rules["kind"] is tuple:
            options = {"action": "append", "metavar": "WORD"}
        else:
            options = {"choices": rules["choices"]} if "choices" in rules else {"metavar": "TEXT"}
        default = "" if setting.default in (None, "", ()) else f" (default: {setting.default})"
        group.add_argument(flag_of(setting.name), help=rules["help"] + default, **options)


def from_keywords(
    keywords: Mapping[str, Any], *kinds: Any, defaults: Mapping[str, Any] | None = None
) -> list[Any]:
    """One settings object of each kind. A keyword that is None counts as left out."""
    names = [[setting.name for setting in fields(kind)] for kind in kinds]
    known = [name for own in names for name in own]
    if unknown := keywords.keys() - known:
        raise InputError(f"there is no option {min(unknown)}. The options: {', '.join(known)}")
    values = {**(defaults or {}), **{k: v for k, v in keywords.items() if v is not None}}
    return [
        kind(**{name: values[name] for name in own if name in values})
        for kind, own in zip(kinds, names, strict=True)
    ]


def listed(paths: Any) -> list[str]:
    """None, one path or several, as a list."""
    several = [paths] if isinstance(paths, str | os.PathLike) else paths or []
    return [os.fspath(path) for path in several]


def add_decoding_flags(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, Decoding)


def decoding_from_flags(flags: argparse.Namespace) -> Decoding:
    own = {setting.name: getattr(flags, setting.name) for setting in fields(Decoding)}
    return from_keywords(own, Decoding)[0]


def add_run_flags(parser: argparse.ArgumentParser, default: str | None) -> None:
    parser.add_argument(
        "--run",
        action="append",
        required=default is None,
        help='a folder that fit or train wrote, or "general"; repeat it for an ensemble'
        + (f" (default: {default})" if default else ""),
    )
    add_encoder_weights_flag(parser)


def add_ray_flag(parser: Any) -> None:
    parser.add_argument(
        "--ray",
        metavar="ADDRESS",
        help="share the work on a Ray cluster: auto, its head's HOST:PORT, or local to start one",
    )


def add_speed_flags(parser: argparse.ArgumentParser, choices: Sequence[str] = PRECISIONS) -> None:
    parser.add_argument(
        "--fast",
        action="store_true",
        help="find no objects, and merge patches: a little faster",
    )
    add_precision_flag(parser, choices)


def add_precision_flag(parser: Any, choices: Sequence[str] = PRECISIONS) -> None:
    parser.add_argument(
        "--precision",
        choices=choices,
        default=choices[0],
        help="of the encoder (default: %(default)s)",
    )


def add_encoder_weights_flag(parser: Any) -> None:
    parser.add_argument(
        "--encoder-weights", metavar="PATH", help="a local file or folder, in place of a download"
    )
