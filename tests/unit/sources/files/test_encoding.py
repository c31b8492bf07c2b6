import gc
import gzip
import subprocess
import sys
import warnings
import zipfile

import pytest

from nightscore.errors import InputError
from nightscore.sources.files.discovery import find_inputs
from nightscore.sources.limits import MB
from nightscore.sources.table_reader import read_table

TEXTS = {
    "cp1250": "Zboží přišlo včas a v pořádku. Určitě doporučuji všem přátelům.",
    "cp1251": "Отличный чайник и быстрая доставка. Всем рекомендую этот магазин.",
    "cp1252": "Très bon café et déjà goûté à côté. Le service était très agréable.",
    "cp1254": "Çok hızlı geldi ve kalitesi gerçekten harika. Teşekkür ederim.",
    "cp1256": "المنتج ممتاز والتوصيل سريع جدا. أنصح به الجميع.",
    "cp932": "とても使いやすくて、配送も早かったです。また購入したいと思います。",
    "cp949": "배송이 빠르고 품질도 정말 좋아요. 다음에도 구매하고 싶습니다.",
    "gb18030": "质量很好，发货也很快，非常满意，下次还会再来。",
}


@pytest.mark.parametrize(("encoding", "text"), TEXTS.items(), ids=TEXTS)
def test_legacy_encoding_is_detected(read_content, encoding, text):
    assert read_content(f"review,rating\n{text},5\n".encode(encoding))["text"] == [text]


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_invalid_byte_does_not_change_other_utf8_rows(read_content, text):
    result = read_content(b"review,rating\nBad\xff,1\n" + f"{text},5\n".encode())
    assert result["text"] == ["Bad\ufffd", text]


def test_uncertain_encoding_is_refused_unless_an_earlier_file_had_one(read_content):
    content = "review,rating\nCost £5,1\n".encode("cp1252")
    with pytest.raises(InputError, match=r"most likely --encoding \w+"):
        read_content(content)
    detected = read_content(f"review,rating\n{TEXTS['cp1252']},5\n".encode("cp1252"))
    for previous in (detected, read_content(content, encoding="cp1252")):
        assert read_content(content, previous=previous)["text"] == ["Cost £5"]


def test_file_that_changes_encoding_is_refused(read_content):
    content = ("review\n" + f"{TEXTS['cp1251']}\n" * 2_000).encode()
    with pytest.raises(InputError, match=r"500 cells .* --encoding"):
        read_content(content + f"{TEXTS['cp1251']}\n".encode("cp1251") * 500)


def test_reading_leaves_no_file_open(read_content):
    with warnings.catch_warnings(record=True, action="always") as caught:
        read_content("review\nGood\n")
        read_content(gzip.compress(b"review\nGood\n"))
        gc.collect()
    assert [warning for warning in caught if "reviews.csv" in str(warning.message)] == []


@pytest.mark.parametrize("compress", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_size_limit_covers_the_sum_of_zip_members(tmp_path, compress):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for index in range(3):
            archive.writestr(f"{index}.csv", compress(b"review\n" + b"Good\n" * 5 * MB))
    with pytest.raises(InputError, match="200 times its compressed size"):
        next(read_table(find_inputs([str(tmp_path / "a.zip")])[0]))


def test_plain_file_imports_no_detector_locale_data_or_xml_parser(tmp_path):
    (tmp_path / "a.csv").write_text(
        "text,date,note\nCafé,2026-03-01,seen 3 times\n", encoding="utf-8"
    )
    code = """
import sys
from nightscore.sources.files.discovery import find_inputs
from nightscore.sources.reader import ReadOptions, open_reviews
list(open_reviews(find_inputs(sys.argv[1:])[0], ReadOptions()).iter_chunks())
print(*sys.modules)
"""
    modules = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "a.csv"], text=True
    ).split()
    assert "pyarrow" in modules
    assert {"chardet", "dateparser", "nightscore.sources.formats.xml_reader"}.isdisjoint(modules)
