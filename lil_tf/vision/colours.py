"""Colour profiles. The networks learnt from sRGB, so other colours are converted to it."""

import io
from functools import lru_cache
from itertools import product

import numpy as np
from PIL import Image, ImageCms

_PROFILED_MODES = {"L": "L", "LA": "L", "P": "RGB", "RGB": "RGB", "RGBA": "RGB", "CMYK": "CMYK"}
_ROUNDING = 3  # By how many levels the many editions of sRGB differ.


def has_foreign_colours(picture: Image.Image) -> bool:
    """Needs the header alone."""
    return _transform_of(picture) is not None


def in_srgb(picture: Image.Image) -> Image.Image:
    """The picture itself, if it has no profile, an sRGB one, or one that cannot be applied."""
    if (transform := _transform_of(picture)) is None:
        return picture
    converted = transform.apply(picture.convert(_PROFILED_MODES[picture.mode]))
    if picture.has_transparency_data:
        converted.putalpha(picture.convert("RGBA").getchannel("A"))
    return converted


def _transform_of(picture: Image.Image) -> ImageCms.ImageCmsTransform | None:
    profile, mode = picture.info.get("icc_profile"), _PROFILED_MODES.get(picture.mode)
    return _transform(profile, mode) if isinstance(profile, bytes) and mode else None


@lru_cache(16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # So that threads may share it.
        )
    except ImageCms.PyCMSError:  # Viewers too ignore one that is damaged, or is for another mode.
        return None
    # A profile's name says little, so it is judged by what it does.
    colours = np.array(list(product(range(0, 256, 51), repeat=len(mode))), np.uint8)
    probe = Image.frombytes(mode, (len(colours), 1), colours.tobytes())
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > _ROUNDING else None
