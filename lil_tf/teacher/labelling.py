"""`train --teacher`: captions for some of the photos that no person has captioned."""

import posixpath
from collections.abc import Sequence
from contextlib import closing

from lil_tf.captions.entries import Caption, Skipped, excerpt
from lil_tf.captions.names import match_names
from lil_tf.collection.collection import Collection
from lil_tf.data.captions import UNREVIEWED
from lil_tf.data.sources import PhotoFolder, PhotosByName
from lil_tf.data.splits import seeded_order
from lil_tf.errors import InputError
from lil_tf.settings import DESCRIPTION_KIND, LENGTHS
from lil_tf.teacher.asking import Question, Teacher
from lil_tf.teacher.drafts import Drafts
from lil_tf.teacher.options import TeacherOptions
from lil_tf.vision.files import FoundPhoto
from lil_tf.vision.shards import Shards


class Labelling:
    """`seconds` has, for each photo that got an answer, the teacher's time."""

    def __init__(
        self, options: TeacherOptions, source: PhotosByName, length: str, count: int
    ) -> None:
        if length not in LENGTHS:
            raise InputError(f"--length is {length!r}; it must be one of {', '.join(LENGTHS)}")
        if count < 1:
            raise InputError("--teacher-photos must be 1 or more")
        self._teacher, self._source, self._count = Teacher(options, length), source, count
        self._kind = DESCRIPTION_KIND if length == "paragraph" else ""
        self.seconds: dict[str, float] = {}

    def completed(
        self, theirs: Sequence[Caption], skipped: Sequence[Skipped]
    ) -> tuple[list[Caption], list[Skipped]]:
        """People's captions, with answers for photos that have none and were not removed."""
        source = self._source
        written = {caption.photo for caption in theirs if caption.text}
        taken = {*match_names(written, source.names).values()}
        if isinstance(source, PhotoFolder):
            taken |= {each.name for each in Collection(source.path).read() if each.note.removed}
        names = self._choose([name for name in source.names if name not in taken])
        entries, failed = list(theirs), []
        drafts, photos = Drafts(self._teacher.name), self._source.photos
        questions = (Question(name, photos[name], self._folder_of(name)) for name in names)
        with closing(self._teacher.answers(questions, len(names))) as answers:
            for answer, name in zip(answers, names, strict=True):
                assert answer
                if not answer.text:
                    item = f"{excerpt(name)}: {answer.problem}"
                    failed.append(Skipped("photos that got no answer", item))
                    continue
                entries.append(Caption(name, answer.text, self._teacher.name, kind=self._kind))
                self.seconds[name] = answer.seconds
                if path := self._path_of(name):
                    drafts.add(FoundPhoto(name, path), answer.text)
        if failed and not self.seconds:
            raise InputError(f"no photo got an answer. The first was {failed[0].item}")
        return entries, [*failed, *(each for each in skipped if each.reason != UNREVIEWED)]

    def _choose(self, names: list[str]) -> list[str]:
        """Saved answers come first. Choosing the rest for their variety did no better than lots."""
        if len(names) <= self._count:
            return names
        names = seeded_order(names, 0, "teacher")
        return sorted([*dict.fromkeys([*self._answered(names), *names])][: self._count])

    def _answered(self, names: Sequence[str]) -> list[str]:
        """Only photos whose file names have an answer are read, to see whether it is theirs."""
        saved = self._teacher.saved
        files = saved.names_in(set(map(self._folder_of, names)))
        likely = [name for name in names if posixpath.basename(name) in files]
        digests = zip(likely, self._source.digests(likely), strict=True)
        return [name for name, digest in digests if saved.get(self._folder_of(name), digest)]

    def _path_of(self, name: str) -> str | None:
        photo = None if isinstance(self._source.photos, Shards) else self._source.photos[name]
        return photo if isinstance(photo, str) else None

    def _folder_of(self, name: str) -> str | None:
        photos = self._source.photos
        path = photos.members[name].shard if isinstance(photos, Shards) else self._path_of(name)
        return None if path is None else posixpath.dirname(path)
