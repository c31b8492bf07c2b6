"""Reads text in blocks of whole lines, which can be parsed without being decoded."""

import re
from collections.abc import Callable

from nightscore.errors import InputError
from nightscore.sources.limits import MAX_ROW_SIZE, MB

_LINE_END_PATTERN = re.compile(rb"\r\n?|\n")
_MIN_READ_SIZE = 1 << 16


def check_line_length(character_count: int) -> None:
    """Raise `InputError` if `character_count` exceeds `MAX_ROW_SIZE`."""
    if character_count > MAX_ROW_SIZE:
        raise InputError(f"a line exceeds the limit of {MAX_ROW_SIZE // MB} MB.")


class LineBuffer:
    """UTF-8 lines that end in CR, LF or CRLF.

    Args:
        read: Returns about the given number of further bytes, or none at the end.
        errors: The error handler with which the bytes are decoded.
    """

    def __init__(self, read: Callable[[int], bytes], errors: str) -> None:
        self._read = read
        self._errors = errors
        self._data = bytearray()

    def peek_block(self, min_size: int) -> bytearray:
        """Return the next lines that have `min_size` bytes, or all that remain."""
        data, start = self._data, min_size - 1
        # A final CR may be the first half of CRLF.
        while not (match := _LINE_END_PATTERN.search(data, start)) or match.end() == len(data):
            if len(data) - start > MAX_ROW_SIZE and not match:
                check_line_length(len(data[start:].decode(errors="ignore")))
                # Invalid bytes are not counted above, and a character has at most four bytes.
                check_line_length((len(data) - start) // 4)
            if not (block := self._read(abs(len(data) - start) + _MIN_READ_SIZE)):
                break
            data += block
        return data[: match.end() if match else None]

    def skip_bytes(self, byte_count: int) -> None:
        """Consume the first `byte_count` bytes of the block that `peek_block` returned."""
        del self._data[:byte_count]

    def read_lines(self, min_size: int) -> list[str]:
        """Consume and decode the lines that `peek_block` returns, with their terminators."""
        block = self.peek_block(min_size)
        self.skip_bytes(len(block))
        lines = [line.decode(errors=self._errors) for line in block.splitlines(keepends=True)]
        check_line_length(len(lines[-1]) if lines else 0)
        return lines
