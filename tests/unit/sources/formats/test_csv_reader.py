import pytest

from nightscore.errors import InputError

STANDARD_CSV = 'id,review,rating\na,"Café, ""nice""",5\nb,Cold soup,1\n'
TEXTS = ['Café, "nice"', "Cold soup"]


@pytest.mark.parametrize(
    "content",
    [
        STANDARD_CSV.replace("\n", "\r\n"),
        STANDARD_CSV.replace("\n", "\r"),
        STANDARD_CSV.rstrip(),
        STANDARD_CSV.replace("\n", "\n\n   \n,,\n"),
        STANDARD_CSV.replace("\n", ",\n"),
        STANDARD_CSV.replace("5\n", "5,,\n"),
        STANDARD_CSV.replace("rating", "rating,,"),
        "Reviews for March\n\n" + STANDARD_CSV,
        "Report,Reviews,\nDate,2026-03-01,\nProduct,Kettle,\n,,\n" + STANDARD_CSV,
        "Details,,Values\n" + STANDARD_CSV,
        STANDARD_CSV.replace("id,review,rating", " ID , REVIEW ,Rating "),
        'sep=;\nid;review;rating\na;"Café, ""nice""";5\nb;Cold soup;1\n',
        'id|review|rating\na|Café, "nice"|5\nb|Cold soup|1\n',
        'id\treview\trating\na\tCafé, "nice"\t5\nb\tCold soup\t1\n',
        'id, review, rating\na, "Café, ""nice""", 5\nb, Cold soup, 1\n',
        'id,review,rating\na,"Café, \\"nice\\"",5\nb,Cold soup,1\n',
        *(STANDARD_CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32", "utf-16-le")),
        b"\xfe\xff" + STANDARD_CSV.encode("utf-16-be"),
    ],
)
def test_dialect_and_encoding_variants_give_equal_rows(read_content, content):
    result = read_content(content)
    assert (result["external_id"], result["text"], result["rating"]) == (["a", "b"], TEXTS, [5, 1])
    assert not result.malformed


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_encoding_is_detected_after_long_ascii_prefix(read_content, encoding):
    result = read_content(
        ("review\n" + "plain words here\n" * 9_000 + "Très bon café déjà goûté à côté\n").encode(
            encoding
        )
    )
    assert result["text"][-1] == "Très bon café déjà goûté à côté"
    assert result.reader.get_description().encoding == encoding


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_encoding_sample_does_not_split_a_character(read_content, encoding):
    for shift in range(4):
        text = "x" * shift + "😍好" * 20_000
        assert read_content(f"review\n{text}\n".encode(encoding))["text"] == [text]


def test_explicit_encoding_and_delimiter_are_used(read_content):
    result = read_content(
        "id^text\n1^Хороший чайник\n".encode("cp1251"), encoding="cp1251", delimiter="^"
    )
    assert result["text"] == ["Хороший чайник"]


def test_explicit_encoding_is_stored_and_utf8_is_still_detected(read_content):
    result = read_content("id,text\n1,Хороший чайник\n".encode("cp1251"), encoding="cp1251")
    for encoding in ("cp1251", "utf-8", "cp1251"):
        result = read_content("id,text\n2,Плохой чайник\n".encode(encoding), previous=result)
        assert result["text"] == ["Плохой чайник"]
    other_columns = read_content(
        "id,review\n1,Très bon café déjà goûté à côté\n".encode("cp1252"), previous=result
    )
    assert other_columns["text"] == ["Très bon café déjà goûté à côté"]


def test_invalid_byte_after_sample_is_replaced_and_counted(read_content):
    result = read_content(("review\n" + "café time\n" * 9_000).encode() + b"cut \xf0 off\n")
    assert result["text"][-2:] == ["café time", "cut \ufffd off"]
    assert "replaced: 1." in result.notes


def test_line_numbers_count_line_breaks_inside_reviews(read_content):
    result = read_content('id,review\n1,"two\nlines"\n\n2,a,b\n3\n4,last\n')
    assert result["line"] == [2, 7]
    assert result.reasons_by_line == {
        5: "more fields than the other rows",
        6: "fewer fields than the other rows",
    }


def test_unclosed_quote_does_not_consume_later_rows(read_content):
    result = read_content(
        'id,review,stars\n1,"great,5\n2,fine,4\n3,"Slow, dull",1\n4,"Best" ever,5\n'
    )
    assert result["text"] == ['"great', "fine", "Slow, dull", '"Best" ever']
    assert result["line"] == [2, 3, 4, 5]


def test_two_stray_quotes_in_tsv_do_not_merge_rows(read_content):
    result = read_content('text\tlabel\n"great\t1\nbroke\t0\nget the 5"\t0\n', "a.tsv")
    assert result["text"] == ['"great', "broke", 'get the 5"']


def test_truncated_last_row_is_malformed(read_content):
    result = read_content('id,review\n1,whole\n2,"It was good until')
    assert result["text"] == ["whole"]
    assert result.reasons_by_line == {3: "a quote is out of place"}


def test_units_repeated_header_and_totals_are_malformed_rows(read_content):
    result = read_content(
        "id,review,rating\n,,(1-5)\n1,Good,5\nid,review,rating\n2,Bad,1\nTotal,,6\n"
    )
    assert result["text"] == ["Good", "Bad"]
    assert result.reasons_by_line == {
        2: "a row of units",
        4: "a repeated header",
        6: "a row of totals",
    }


def test_single_column_keeps_its_commas(read_content):
    assert read_content('review\nGood, fast\nSlow, loud\n"Two\nlines"\n')["text"] == [
        "Good, fast",
        "Slow, loud",
        "Two\nlines",
    ]


@pytest.mark.parametrize(
    "lines",
    [
        ["Good, fast", "Slow, loud", "Cheap, cheerful"],
        ['"Quoted" and more', '"unclosed', "one\u0085line"],
        ["Loved it", "I read the reviews, 5 stars", "review", "Nice, product"],
        ["Great review", "Bad; really bad"],
    ],
)
def test_plain_text_has_one_review_per_line(read_content, lines):
    assert read_content("\n".join(lines) + "\n\n", "reviews.txt")["text"] == lines


def test_reads_headerless_text_and_labels(read_content):
    result = read_content(
        'A "slow film.  \t0\nLoved\u0085it, truly\t1\n"Dull" is kind\t0\n', "a.txt"
    )
    assert result["text"] == ['A "slow film.  ', "Loved\u0085it, truly", '"Dull" is kind']
    assert result["label"] == [False, True, False]


def test_headerless_columns_are_mapped_by_values_or_position(read_content):
    content = 'r1,2026-03-01,5,"Boils fast, looks good"\nr2,2026-03-02,1,Leaks all over the place\n'
    result = read_content(content)
    assert result.columns == {"text": "4", "rating": "3", "date": "2"}
    assert "no header" in result.notes
    assert read_content(content, id="1")["external_id"] == ["r1", "r2"]


def test_headerless_file_with_swapped_columns_ignores_stored_layout(read_content):
    first = read_content("Works very well\t1\nBroke at once\t0\n", "a.tsv")
    second = read_content("1\tWorks very well\n0\tBroke at once\n", "a.tsv", previous=first)
    assert second["text"] == first["text"]


def test_extra_survey_header_rows_are_skipped(read_content):
    result = read_content(
        "RecordedDate,ResponseId,Q1\nRecorded Date,Response ID,What did you think?\n"
        '"{""ImportId"":""recordedDate""}","{""ImportId"":""_recordId""}","{""ImportId"":""Q""}"\n'
        "2026-03-01 10:00:00,R_1,The staff were very kind\n"
    )
    assert (result["external_id"], result["text"]) == (["R_1"], ["The staff were very kind"])


@pytest.mark.parametrize(
    "content",
    [
        "kind,text\nreview,Five stars for this\n",
        "text,2026\nFive stars for this,3\n",
        "Reviews\n\nnr,omschrijving\n7,Five stars for this\n",
        "Reviews,\nnr,omschrijving\n7,Five stars for this\n",
        "Reviews of March, all shops\n\nreview\nFive stars for this\n",
        "review\n\nFive stars for this\n",
    ],
)
def test_header_is_distinguished_from_titles_and_data(read_content, content):
    assert read_content(content)["text"] == ["Five stars for this"]


def test_header_only_file_has_no_rows(read_content):
    assert len(read_content("id,review\n").rows) == 0


@pytest.mark.parametrize(
    ("content", "name", "options", "message"),
    [
        ("", "a.csv", {}, "empty"),
        (" \n\n", "a.csv", {}, "empty"),
        (bytes(range(128)) * 9, "a.csv", {}, "not text"),
        ("id,review\n1,Good\n".encode("utf-16-le") * 9, "a.csv", {}, "--encoding"),
        ("<!DOCTYPE html><html>Sign in</html>", "a.csv", {}, "web page"),
        ("# Notes\n\nSome words.\n", "notes.md", {}, "not a supported format"),
        (STANDARD_CSV, "a.csv", {"encoding": "klingon"}, "--encoding"),
        (STANDARD_CSV, "a.csv", {"delimiter": "ab"}, "--delimiter"),
    ],
)
def test_read_error_names_file_and_cause(read_content, content, name, options, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_content(content, name, **options)
