"""Measures how often CSV files in legacy encodings are decoded correctly, refused or misread.

Usage: python benchmarks/encoding_detection.py DIRECTORY

DIRECTORY has one Parquet file of reviews for each language, such as `ru.parquet`, with a column
`text`. charset-normalizer and faust-cchardet are compared if they are installed.
"""

import csv
import importlib
import io
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq

from nightscore.sources.files.encoding import detect_encoding

type Detector = Callable[[bytes], str | None]

# The code page in which Excel saves CSV. Other languages use cp1252.
ENCODINGS = {
    **{"ar": "cp1256", "fa": "cp1256", "cs": "cp1250", "pl": "cp1250", "ru": "cp1251"},
    **{"uk": "cp1251", "tr": "cp1254", "vi": "cp1258", "ja": "cp932", "ko": "cp949"},
    "zh": "gb18030",
}
ROW_COUNTS = (2, 10, 100)
FILES_PER_SIZE = 10


def generate_files(directory: Path) -> Iterator[tuple[str, bytes, str]]:
    """Yield the group, content and true encoding of each file that is not plain ASCII."""
    generator = random.Random(7)
    for path in sorted(directory.glob("*.parquet")):
        texts = pq.read_table(path, columns=["text"])["text"].to_pylist()
        encoding = ENCODINGS.get(path.stem, "cp1252")
        for row_count in ROW_COUNTS * FILES_PER_SIZE:
            buffer = io.StringIO()
            rows = [(text[:400], 5) for text in generator.sample(texts, row_count)]
            csv.writer(buffer).writerows([("review", "rating"), *rows])
            table = buffer.getvalue()
            if not (content := table.encode(encoding, "replace")).isascii():
                yield "legacy", content, encoding
            if not table.isascii():
                yield "UTF-8 with an invalid byte", table.encode() + b"cass\xe9,1\r\n", "utf-8"


def list_detectors() -> dict[str, Detector]:
    """Return nightscore's detection, and each library's own answer for the whole file."""

    def detect_or_refuse(content: bytes) -> str | None:
        encoding = detect_encoding(io.BytesIO(content), None)
        return encoding.name if encoding.is_confident else None

    def wrap_library(name: str) -> Detector:
        module = importlib.import_module(name)
        return lambda content: module.detect(content)["encoding"]

    detectors: dict[str, Detector] = {"nightscore": detect_or_refuse}
    for name in ("chardet", "cchardet", "charset_normalizer"):
        with suppress(ImportError):
            detectors[name] = wrap_library(name)
    return detectors


def classify_outcome(content: bytes, expected_encoding: str, encoding: str | None) -> str:
    """Return whether `encoding` gives the same text as `expected_encoding`."""
    if encoding is None:
        return "refused"
    with suppress(LookupError):
        if content.decode(encoding, "replace") == content.decode(expected_encoding, "replace"):
            return "correct"
    return "misread"


def main() -> None:
    """Print the count of each outcome, by detector and group of files."""
    files = list(generate_files(Path(sys.argv[1])))
    for name, detect in list_detectors().items():
        counts = Counter(
            (group, classify_outcome(content, encoding, detect(content)))
            for group, content, encoding in files
        )
        for (group, outcome), count in sorted(counts.items()):
            print(f"{name:20}{group:30}{outcome:10}{count:5}")


if __name__ == "__main__":
    main()
