"""The encoders, and which weights one runs with. Loads no TensorFlow, so that flags can use it."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from lil_tf.errors import InputError
from lil_tf.settings import DETECTOR_SIZES, OWN_DETECTOR, PRECISIONS
from lil_tf.vision.hub import Published
from lil_tf.vision.keras_weights import KerasFile

if TYPE_CHECKING:
    from lil_tf.vision.networks import Networks


class Listing(NamedTuple):
    backbone: str  # "module:Class" of a `networks.Backbone`, imported when it is first needed.
    width: int
    weights: Published | KerasFile
    merging_backbone: str = ""  # Takes its place with `fast`.
    detecting_backbone: str = ""  # Takes its place and DETR's, with the published weights.


DETECTOR = Published(
    "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", "24eec047c1807a6e"
)
ENCODERS = {
    "siglip2-base": Listing(
        "lil_tf.vision.siglip:SigLip",
        768,
        Published(
            "google/siglip2-base-patch16-224",
            "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
            "18961e504f32bb65",
            prefix="vision_model.",
        ),
        "lil_tf.vision.siglip:MergingSigLip",
        "lil_tf.vision.siglip:DetectingSigLip",
    ),
    "dinov2-small": Listing(
        "lil_tf.vision.dinov2:DinoV2",
        384,
        Published(
            "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", "b1820a25d8ef5e4c"
        ),
    ),
    "dinov2-base": Listing(
        "lil_tf.vision.dinov2:DinoV2",
        768,
        Published(
            "facebook/dinov2-base", "f9e44c814b77203eaa57a6bdbbd535f21ede1415", "100af5b9e996ec79"
        ),
    ),
    "vgg16": Listing(
        "lil_tf.vision.vgg16:Vgg16",
        4096,
        KerasFile(
            "https://storage.googleapis.com/tensorflow/keras-applications/vgg16/"
            "vgg16_weights_tf_dim_ordering_tf_kernels.h5",
            "64373286793e3c8b2b4e3219cbf3544b",
        ),
    ),
}


@dataclass(frozen=True)
class Encoder:
    """All that decides a photo's features. Nothing is downloaded or loaded until it is needed."""

    name: str
    weights: str | None = None  # A local file or folder, in place of the published weights.
    precision: str = "float32"
    fast: bool = False  # With no detector: the one object is the whole photo.
    detector_size: int = DETECTOR_SIZES[0]  # DETR's, or OWN_DETECTOR.

    def __post_init__(self) -> None:
        if self.name not in ENCODERS:
            raise InputError(f"unknown encoder {self.name!r}: choose one of {', '.join(ENCODERS)}")
        if self.precision not in PRECISIONS:
            known = ", ".join(PRECISIONS)
            raise InputError(f"unknown precision {self.precision!r}: choose one of {known}")
        if self.detector_size not in (OWN_DETECTOR, *DETECTOR_SIZES):
            known = " or ".join(map(str, DETECTOR_SIZES))
            raise InputError(f"--detector-size is {self.detector_size!r}; it must be {known}")
        if self.precision == "int8" and (obstacle := self.obstacle_to_int8()):
            raise InputError(f"--precision int8 {obstacle}")
        if self.weights is not None:
            ENCODERS[self.name].weights.path(self.weights)  # A wrong path is refused at once.
        listing = ENCODERS[self.name]
        can_detect = listing.detecting_backbone and self.digest == listing.weights.digest
        if self.detector_size == OWN_DETECTOR and not can_detect:
            object.__setattr__(self, "detector_size", DETECTOR_SIZES[0])

    def obstacle_to_int8(self) -> str:
        from lil_tf.hardware import has_int8

        if self.name != "siglip2-base":
            return f"is for siglip2-base, and not for {self.name}"
        if not has_int8():
            return (
                "needs Linux, a processor with avx512_vnni in /proc/cpuinfo, oneDNN left on, and "
                "no GPU in use (CUDA_VISIBLE_DEVICES=-1 hides one)"
            )
        return ""

    @cached_property
    def dtype(self) -> str:
        """For "auto", that of the machine which asks."""
        from lil_tf.hardware import choose_precision

        return choose_precision("auto") if self.precision == "auto" else self.precision

    @property
    def width(self) -> int:
        return ENCODERS[self.name].width

    @property
    def needs_detr(self) -> bool:
        return not self.fast and self.detector_size != OWN_DETECTOR

    @cached_property
    def digest(self) -> str:
        """Of the backbone's weights. Records and runs keep it."""
        published = ENCODERS[self.name].weights
        return published.digest if self.weights is None else published.digest_of(self.weights)

    def fetch(self) -> None:
        """Downloads whatever weights are missing."""
        if self.needs_detr:
            DETECTOR.path()
        ENCODERS[self.name].weights.path(self.weights)

    @cached_property
    def networks(self) -> "Networks":
        import tensorflow as tf

        from lil_tf.vision.detr import Detector, WholePhoto
        from lil_tf.vision.networks import Networks

        listing = ENCODERS[self.name]
        backbone, dtype = listing.backbone, tf.as_dtype(self.dtype)
        detector: Callable[[], Detector | WholePhoto] | None = None
        if self.fast:
            detector, backbone = WholePhoto, listing.merging_backbone or backbone
        elif self.needs_detr:
            detector = partial(Detector, DETECTOR.path(), dtype, self.detector_size)
        else:
            backbone = listing.detecting_backbone
        path = listing.weights.path(self.weights)
        load = partial(pkgutil.resolve_name(backbone), path, dtype)
        # The optimiser would take seconds to copy int8's constants about, and fuses nothing there.
        fuse = self.needs_detr or dtype != tf.int8
        own = backbone, self.digest, self.dtype, self.fast, self.detector_size
        # In int8 the graph holds the weights, and is too large to keep.
        return Networks(detector, load, listing.width, fuse, None if dtype == tf.int8 else own)
