"""Detects the encoding of a byte stream, and decodes it."""

import codecs
import io
from typing import IO, NamedTuple

from nightscore.errors import InputError
from nightscore.sources.files.line_buffer import LineBuffer, check_line_length
from nightscore.sources.limits import MAX_ROW_SIZE

# See benchmarks/encoding_detection.py for the choice of the library and of this threshold.
MIN_CONFIDENCE = 0.05
_SAMPLE_BYTES = 1 << 16
_MAX_SAMPLED_BLOCKS = 16


class Encoding(NamedTuple):
    """The encoding of a stream.

    Attributes:
        name: The canonical name of the Python codec.
        is_confident: False if the detector's confidence is below `MIN_CONFIDENCE`.
        is_unicode: Whether the start of the stream is valid UTF-8, UTF-16 or UTF-32.
    """

    name: str
    is_confident: bool = True
    is_unicode: bool = True

    def check_confidence(self) -> None:
        """Raise `InputError`, which names the likely encoding, unless `is_confident`."""
        if not self.is_confident:
            raise InputError(
                "the file is not UTF-8, and its encoding cannot be detected reliably. Pass "
                f"--encoding NAME (most likely --encoding {self.name}), or save it as UTF-8."
            )


def detect_encoding(stream: IO[bytes], explicit_encoding: str | None) -> Encoding:
    """Return `explicit_encoding`, or else UTF-8 if the text is that, or else the detector's."""
    sample = read_sample(stream)
    text = sample.decode(errors="surrogateescape")
    invalid_count = len(sample) - len(text.encode(errors="ignore"))
    valid_count = len(text) - len(text.encode("ascii", "ignore")) - invalid_count
    is_confident = True
    if explicit_encoding:
        name = explicit_encoding
    elif valid_count >= invalid_count:
        # Every detector that was measured misreads UTF-8 that has a few invalid bytes.
        name = "utf-8"
    else:
        import chardet

        result = chardet.detect(
            sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
        )
        name = result["encoding"] or "utf-8"
        is_confident = bool(result["encoding"]) and result["confidence"] >= MIN_CONFIDENCE
    try:
        name = codecs.lookup(io.TextIOWrapper(io.BytesIO(), name).encoding).name
    except LookupError:
        raise InputError(
            f"--encoding must be a text encoding, such as utf-8 or cp1252; received {name!r}."
        ) from None
    return Encoding(name, is_confident, not invalid_count or name.startswith(("utf-16", "utf-32")))


def read_sample(stream: IO[bytes]) -> bytes:
    """Return the first lines that are not ASCII, because only those distinguish encodings."""
    stream.seek(0)
    sample, block_count = b"", 0
    while len(sample) < _SAMPLE_BYTES and block_count < _MAX_SAMPLED_BLOCKS:
        if not (block := stream.read(_SAMPLE_BYTES)):
            break
        if block.isascii():
            continue
        block_count += 1
        # UTF-16 and UTF-32 cannot be split into lines as bytes.
        if b"\0" in block[:100] and not sample:
            sample = block
            break
        lines = (block + stream.readline(_SAMPLE_BYTES)).splitlines(keepends=True)
        sample += b"".join(line for line in lines if not line.isascii())
    stream.seek(0)
    return sample


class TextStream:
    """A decoded, rewindable stream without a byte order mark or newline translation."""

    def __init__(self, stream: IO[bytes], encoding: str | None) -> None:
        self.encoding = detect_encoding(stream, encoding)
        # An invalid byte becomes a surrogate, which is later replaced and counted.
        errors = "surrogatepass" if self.encoding.name.startswith("utf-16") else "surrogateescape"
        self._stream = io.TextIOWrapper(stream, self.encoding.name, errors, newline="")
        self.rewind()

    def close(self) -> None:
        """Close the underlying stream."""
        self._stream.close()

    def rewind(self) -> None:
        """Seek to the first character."""
        self._stream.seek(0)
        if self._stream.read(1) != "\ufeff":
            self._stream.seek(0)

    def read(self, size: int) -> str:
        """Read up to `size` characters."""
        return self._stream.read(size)

    def read_line(self) -> str:
        """Read one line with its terminator, or "" at the end of the stream."""
        line = self._stream.readline(MAX_ROW_SIZE + 1)
        check_line_length(len(line))
        return line

    def open_line_buffer(self) -> LineBuffer:
        """Return the whole text as UTF-8 lines. No other method may read afterwards."""
        if self.encoding.name == "utf-8":
            stream = self._stream.buffer
            stream.seek(0)
            if stream.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
                stream.seek(0)
            return LineBuffer(stream.read, "surrogateescape")
        self.rewind()
        errors = "surrogatepass"
        return LineBuffer(lambda size: self.read(size).encode(errors=errors), errors)


def split_lines(text: str) -> list[str]:
    """Split `text` after CR, LF and CRLF only. `str.splitlines` also splits at U+2028."""
    return io.StringIO(text, newline="").readlines()
