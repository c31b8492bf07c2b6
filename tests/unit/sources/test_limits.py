import gzip
import io
import json
import zipfile

import pytest

from nightscore.errors import InputError
from nightscore.sources import limits
from nightscore.sources.limits import MB
from nightscore.sources.schema import MalformedRow


def test_review_at_size_limit_is_read_whole(read_content):
    text = "word, " * (limits.MAX_REVIEW_BYTES // 6)
    assert read_content(f'id,review\n1,"{text}"\n2,short\n')["text"] == [text, "short"]


@pytest.mark.parametrize("block", ["x" * 1024, "x" * 1023 + "\n"], ids=["one line", "many lines"])
def test_oversized_field_is_refused(read_content, block):
    with pytest.raises(InputError, match="exceeds the limit of 16 MB"):
        read_content('id,review\n1,"' + block * (17 * 1024) + '"\n')


def test_chunks_are_bounded_by_bytes(read_content):
    result = read_content("review\n" + ("x" * MB + "\n") * 20)
    assert [len(chunk.rows) for chunk in result.reader.iter_chunks()] == [16, 4]


def test_chunks_are_bounded_by_rows_and_keep_their_order(read_content):
    row_count = 2 * limits.CHUNK_ROWS + 7
    result = read_content("id,review\n" + "".join(f"a{n},Good\n" for n in range(row_count)))
    assert [len(chunk.rows) for chunk in result.chunks] == [limits.CHUNK_ROWS] * 2 + [7]
    assert result["external_id"] == [f"a{line - 2}" for line in range(2, row_count + 2)]
    assert result["line"] == list(range(2, row_count + 2))


def test_too_many_columns_are_refused(read_content):
    with pytest.raises(InputError, match="2,000 columns"):
        read_content("review,id" + ",c" * 2_000 + "\nGood,1" + ",1" * 2_000)


@pytest.mark.parametrize(
    "content", ["[" * 99_999, '{"a":' * 99_999, '{"a":' * 40 + "1" + "}" * 40], ids=len
)
def test_deeply_nested_json_is_refused(read_content, content):
    with pytest.raises(InputError, match="32 levels"):
        read_content(content, "a.json")


def test_json_object_with_too_many_values_is_refused(read_content, monkeypatch):
    monkeypatch.setattr(limits, "MAX_JSON_OBJECT_VALUES", 1_000)
    with pytest.raises(InputError, match="JSON Lines"):
        read_content(json.dumps({"reviews": [[]] * 1_000}), "a.json")


def test_decompression_bomb_is_refused(read_content, monkeypatch):
    monkeypatch.setattr(limits, "MIN_DECOMPRESSION_LIMIT_BYTES", MB)
    bomb = "é\n".encode() * (2 * MB)
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", bomb)
    for content, name in ((gzip.compress(bomb), "a.txt.gz"), (zipped.getvalue(), "a.zip")):
        with pytest.raises(InputError, match="200 times its compressed size"):
            read_content(content, name)


def test_malformed_row_is_truncated_and_sanitized():
    raw = MalformedRow(1, "\0\ud800" + "é" * MB, "a reason").raw
    assert raw.startswith("\ufffdé")
    assert MB - 2 <= len(raw.encode()) <= MB
