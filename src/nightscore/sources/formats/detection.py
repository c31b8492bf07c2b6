"""Detects an input's format from its content and name, and opens it as a raw table."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import IO

from nightscore.errors import InputError
from nightscore.sources.files.compression import open_decompressed, open_random_access, read_prefix
from nightscore.sources.files.encoding import TextStream
from nightscore.sources.files.inputs import Corpus, DataFrameInput, File, Input, open_zip_archive
from nightscore.sources.formats.csv_dialect import SUPPORTED_FORMATS_HINT
from nightscore.sources.formats.csv_reader import read_delimited
from nightscore.sources.formats.imdb import iter_tar_files, read_corpus
from nightscore.sources.formats.json_reader import JSON_SUFFIXES, read_json, starts_with_json_object
from nightscore.sources.formats.python_literals import starts_with_python_dict
from nightscore.sources.inference.layout import LayoutLookup, get_no_layout
from nightscore.sources.inference.signature import compute_signature
from nightscore.sources.options import ReadOptions
from nightscore.sources.raw_table import HeaderPredicate, RawTable
from nightscore.sources.vocabulary.folding import get_name_key

_ZIP_MAGIC, _XLS_MAGIC, _PARQUET_MAGIC = b"PK\3\4", b"\xd0\xcf\x11\xe0", b"PAR1"
_TAR_MAGICS = (b"ustar\0", b"ustar ")
_XML_SUFFIXES = (".xml", ".rss", ".atom")
_XML_ENCODING_PATTERN = re.compile(rb"""<\?xml[^>]*encoding=["'](?!utf)([\w-]+)""", re.IGNORECASE)


@contextmanager
def open_table(
    input: Input, options: ReadOptions, layout_lookup: LayoutLookup = get_no_layout
) -> Iterator[RawTable]:
    """Open `input` as a raw table, whose batches can be read until the context exits.

    A row of unrecognized names is accepted as the header if `options` names one of its cells, or
    `layout_lookup` has its signature.
    """
    if isinstance(input, DataFrameInput):
        yield input.read_table()
        return
    if isinstance(input, Corpus):
        yield read_corpus(input.iter_files(), options.encoding)
        return
    assert isinstance(input, File)
    is_known_header = _create_header_predicate(options, layout_lookup)
    suffix = PurePosixPath(re.sub(r"\.(gz|gzip|bz2|xz)$", "", input.name.lower())).suffix
    max_bytes = input.get_max_content_bytes()
    with input.open() as file_stream, open_decompressed(file_stream, max_bytes) as stream:
        prefix = read_prefix(stream, 512)
        if not prefix:
            raise InputError("the file is empty.")
        if suffix == ".zip":
            # This raises if the archive was not expanded because of its size.
            with suppress(zipfile.BadZipFile), open_zip_archive(input):
                pass
            raise InputError("the archive is corrupt, empty or nested. Extract it first.")
        with ExitStack() as stack:
            has_binary_magic = prefix.startswith((_ZIP_MAGIC, _XLS_MAGIC, _PARQUET_MAGIC))
            if prefix[257:263] in _TAR_MAGICS:
                table = read_corpus(iter_tar_files(stream), options.encoding)
            elif has_binary_magic or suffix in (".xlsx", ".parquet"):
                seekable_stream = stack.enter_context(open_random_access(stream))
                table = _read_binary(seekable_stream, prefix, suffix, is_known_header, max_bytes)
            else:
                declaration = _XML_ENCODING_PATTERN.match(prefix)
                encoding = options.encoding or (declaration[1].decode() if declaration else None)
                text = stack.enter_context(closing(TextStream(stream, encoding)))
                table = _read_text(text, suffix, options, is_known_header)
            yield replace(table, reference_time=input.get_modified_time())


def _create_header_predicate(options: ReadOptions, layout_lookup: LayoutLookup) -> HeaderPredicate:
    explicit_names = options.list_explicit_names()
    explicit_keys = {get_name_key(name) for name in explicit_names if not name.isdecimal()}

    def is_known_header(row: Sequence[str]) -> bool:
        if not explicit_keys.isdisjoint(map(get_name_key, row)):
            return True
        return any(row) and layout_lookup(compute_signature(row)) is not None

    return is_known_header


def _read_binary(
    stream: IO[bytes],
    prefix: bytes,
    suffix: str,
    is_known_header: HeaderPredicate,
    max_bytes: int | None,
) -> RawTable:
    # Imported on demand, so that text formats do not pay for these libraries.
    if prefix.startswith(_PARQUET_MAGIC) or suffix == ".parquet":
        from nightscore.sources.formats.parquet import read_parquet

        return read_parquet(stream, max_bytes)
    from nightscore.sources.formats.excel import read_workbook

    format_name = "xls" if prefix.startswith(_XLS_MAGIC) else "ods" if suffix == ".ods" else "xlsx"
    return read_workbook(stream, format_name, is_known_header, max_bytes)


def _read_text(
    text: TextStream, suffix: str, options: ReadOptions, is_known_header: HeaderPredicate
) -> RawTable:
    head = text.read(1 << 16)
    text.rewind()
    if not head.strip(" \t\r\n,;"):
        raise InputError("the file is empty, or starts with thousands of blank lines.")
    if len(re.findall("[\0-\x08\x0e-\x1a]", head)) > 20 + len(head) / 20:
        raise InputError(
            "the file is not text, or is UTF-16 that needs --encoding utf-16-le. "
            f"{SUPPORTED_FORMATS_HINT}"
        )
    if re.match(r"\s*(%PDF-|\{\\rtf|<!doctype html|<html)", head, re.IGNORECASE):
        raise InputError(f"the file is a document or web page. {SUPPORTED_FORMATS_HINT}")
    if head.startswith("```"):
        raise InputError("the file starts with a code fence. Delete the ``` lines around the data.")
    if re.match(r"\s*<(\?xml|(feed|rss|reviews)[\s>])", head) or (
        suffix in _XML_SUFFIXES and head.lstrip().startswith("<")
    ):
        from nightscore.sources.formats.xml_reader import read_xml

        return read_xml(text)
    if suffix in JSON_SUFFIXES or starts_with_json_object(head) or starts_with_python_dict(head):
        return read_json(text, suffix)
    return read_delimited(text, suffix, options.delimiter, is_known_header)
