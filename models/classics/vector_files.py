"""Reads word vectors from a word2vec or GloVe file."""

import re
import zlib
from collections.abc import Iterator
from functools import partial
from io import BufferedReader
from itertools import chain, islice, takewhile
from lzma import LZMAError
from pathlib import Path

import fsspec
import numpy as np

from nightscore.errors import InputError
from nightscore.models.architecture import Floats
from nightscore.models.classics.word2vec import scale_vectors
from nightscore.models.classics.word_vocabulary import WordVocabulary

# A file of vectors lists its most frequent words first.
_MAX_WORDS = 500_000
_HEADER = re.compile(rb"(\d+) (\d+)\s*")


def read_vectors(path: Path, vocabulary: WordVocabulary) -> Floats:
    """Return a vector for each word of `vocabulary`, or zeros for one that is not in the file.

    A file with .bin in its name is in word2vec's binary format.
    """
    indices = {word.encode(): index for index, word in enumerate(vocabulary.words)}
    vectors_by_index: dict[int, Floats] = {}
    try:
        # Not fsspec.open, which would expand [ ] * ? in the path as a glob.
        with fsspec.filesystem("file").open(path, compression="infer") as file:
            for word, vector in _parse_records(BufferedReader(file), ".bin" in path.suffixes):
                if word in indices:
                    vectors_by_index.setdefault(indices[word], vector)
    except (OSError, EOFError, ValueError, zlib.error, LZMAError) as error:
        cause = getattr(error, "strerror", None) or "It is not in word2vec's or GloVe's format"
        raise InputError(f"Cannot read vectors={str(path)!r}. {cause}.") from error
    if not vectors_by_index:
        raise InputError(f"vectors={str(path)!r} contains no word of the reviews.")
    vectors = np.stack(list(vectors_by_index.values()))
    table = np.zeros((len(vocabulary), vectors.shape[1]), np.float32)
    table[list(vectors_by_index)] = vectors
    return scale_vectors(table, np.isin(np.arange(len(vocabulary)), list(vectors_by_index)))


def _parse_records(file: BufferedReader, is_binary: bool) -> Iterator[tuple[bytes, Floats]]:
    """Yield the first `_MAX_WORDS` words with their vectors. Raise ValueError if malformed."""
    first_line = file.readline().removeprefix(b"\xef\xbb\xbf")
    header = _HEADER.fullmatch(first_line)
    dimensions = int(header[2]) if header else len(first_line.split()) - 1
    if dimensions < 1 or (is_binary and not header):
        raise ValueError("The first line is neither a header nor a text record.")
    lines = filter(bytes.strip, file if header else chain([first_line], file))
    records = _parse_binary(file, dimensions) if is_binary else _parse_text(lines, dimensions)
    limit = min(int(header[1]), _MAX_WORDS) if header else _MAX_WORDS
    record_count = 0
    for word, vector in islice(records, limit):
        if len(vector) != dimensions or not np.isfinite(vector).all():
            raise ValueError(f"Record {record_count + 1} is not {dimensions} finite numbers.")
        record_count += 1
        yield word, vector
    if header and record_count < limit:
        raise ValueError(f"The header declares {limit} records, but there are {record_count}.")


def _parse_text(lines: Iterator[bytes], dimensions: int) -> Iterator[tuple[bytes, Floats]]:
    for line in lines:
        # Split from the right, since a word may contain spaces.
        word, *values = line.rsplit(maxsplit=dimensions)
        yield word, np.array(values, np.float32)


def _parse_binary(file: BufferedReader, dimensions: int) -> Iterator[tuple[bytes, Floats]]:
    while file.peek(1):
        word = b"".join(takewhile(bool, iter(partial(file.read, 1), b" ")))
        yield word.lstrip(b"\n"), np.frombuffer(file.read(4 * dimensions), "<f4")
