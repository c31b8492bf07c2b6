"""Reads corpora in the IMDB layout: one review per file, under pos/, neg/ and unsup/."""

import io
import re
import tarfile
from collections.abc import Iterable, Iterator
from typing import IO

from nightscore.errors import InputError
from nightscore.sources.batching import batch_rows
from nightscore.sources.files.encoding import TextStream
from nightscore.sources.files.inputs import CORPUS_FILE_PATTERN
from nightscore.sources.limits import MAX_ROW_SIZE, MB
from nightscore.sources.raw_table import Cells, RawTable

# The path and content of each review.
type CorpusFiles = Iterable[tuple[str, IO[bytes]]]


def read_corpus(files: CorpusFiles, encoding: str | None) -> RawTable:
    """Open `files` as a raw table, with each review's id, label and rating taken from its path."""
    batches = batch_rows(["review_id", "review", "label", "rating"], _iter_rows(files, encoding))
    return RawTable("pos/neg folders", batches, scale="1-10")


def iter_tar_files(stream: IO[bytes]) -> CorpusFiles:
    """Yield the reviews in a tar archive. Nothing is extracted, so member paths are harmless."""
    is_empty = True
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            # The holes of a sparse member would not count towards the decompression limit.
            if member.issparse():
                raise InputError("the tar archive has a sparse file. Extract it first.")
            is_review = member.isfile() and CORPUS_FILE_PATTERN.search(member.name)
            if is_review and (content := archive.extractfile(member)):
                is_empty = False
                yield member.name, content
    if is_empty:
        raise InputError("the tar archive has no pos, neg or unsup directory. Extract it first.")


def _iter_rows(files: CorpusFiles, encoding: str | None) -> Iterator[tuple[int, Cells]]:
    for row_number, (path, stream) in enumerate(files, 1):
        match = CORPUS_FILE_PATTERN.search(path)
        assert match
        review_id, label = match.groups()
        content = stream.read(MAX_ROW_SIZE + 1)
        if len(content) > MAX_ROW_SIZE:
            raise InputError(f"a review exceeds the limit of {MAX_ROW_SIZE // MB} MB.")
        decoded = TextStream(io.BytesIO(content), encoding)
        decoded.encoding.check_confidence()
        text = decoded.read(MAX_ROW_SIZE)
        # Files are named NUMBER_RATING, and the rating is 0 under unsup/.
        rating = re.search(r"/\d+_([1-9]|10)$", review_id)
        yield row_number, (review_id, text, label, rating[1] if rating else None)
