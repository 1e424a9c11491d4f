"""The photos that the benchmark times."""

from typing import NamedTuple


class Photos(NamedTuple):
    paths: list[str]
    references: list[list[str]]  # For each, or none at all.

    @classmethod
    def of(cls, folder: str, captions: str | None, count: int) -> "Photos":
        """The folder's first photos. With a caption file, its first test photos."""
        from lil_tf.captions.headings import split_spelled
        from lil_tf.data.captions import read_captions
        from lil_tf.vision.files import name_photos

        found = {photo.name: photo.path for photo in name_photos([folder])}
        references: dict[str, list[str]] = {}
        for caption in read_captions(captions, photos=found)[0] if captions else []:
            if caption.photo in found and split_spelled(caption.split or "test") == "test":
                references.setdefault(found[caption.photo], []).append(caption.text)
        return cls(list(references or found.values())[:count], list(references.values())[:count])
