import gzip
import json

import pytest

from nightscore.errors import InputError

REVIEW_A, REVIEW_B = (
    {"id": "a", "text": "Good", "rating": 5},
    {"id": "b", "text": "Bad", "rating": 1},
)
JSON_LINES = f"{json.dumps(REVIEW_A)}\n{json.dumps(REVIEW_B)}\n"


@pytest.mark.parametrize(
    "value",
    [
        [REVIEW_A, REVIEW_B],
        [[REVIEW_A], [REVIEW_B]],
        {
            "message": "ok",
            "errors": [],
            "tags": [{"n": 1}] * 3,
            "data": {"reviews": [REVIEW_A, REVIEW_B]},
        },
        [{"page": 1, "results": [REVIEW_A]}, {"page": 2, "results": [REVIEW_B]}],
        {"train": [REVIEW_A], "test": [REVIEW_B]},
        {"data": [{"type": "customerReviews", "attributes": r} for r in (REVIEW_A, REVIEW_B)]},
        {
            "feed": {
                "entry": [{key: {"label": v} for key, v in r.items()} for r in (REVIEW_A, REVIEW_B)]
            }
        },
        {"a": {"text": "Good", "rating": 5}, "b": {"text": "Bad", "rating": 1}},
        {key: {"0": REVIEW_A[key], "1": REVIEW_B[key]} for key in REVIEW_A},
        {key: [REVIEW_A[key], REVIEW_B[key]] for key in REVIEW_A},
        {"columns": list(REVIEW_A), "data": [list(REVIEW_A.values()), list(REVIEW_B.values())]},
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_reviews_are_found_in_any_container(read_content, value, indent):
    result = read_content(json.dumps(value, indent=indent), "a.json")
    assert result["text"] == ["Good", "Bad"]
    assert (result["external_id"], result["rating"]) == (["a", "b"], [5, 1])


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (gzip.compress(JSON_LINES.encode()), "a.json.gz"),
        (JSON_LINES, "a.txt"),
        (JSON_LINES.encode("utf-16"), "a.jsonl"),
        (json.dumps([REVIEW_A, REVIEW_B]), "a.jsonl"),
        (json.dumps(REVIEW_A, indent=1) + json.dumps(REVIEW_B, indent=1), "a.json"),
    ],
)
def test_format_is_detected_from_content_not_suffix(read_content, content, name):
    assert read_content(content, name)["text"] == ["Good", "Bad"]


def test_nested_fields_are_mapped_and_replies_are_ignored(read_content):
    review = REVIEW_A | {
        "labels": {"verification": {"createdDateTime": "2020-01-01"}},
        "reply": {"message": "Thanks", "publishedDate": "2026-03-09"},
        "dates": {"experiencedDate": "2026-01-01", "publishedDate": "2026-03-01"},
        "consumer": {"id": "u1", "displayName": "Ann"},
    }
    only_stars = {"id": "c", "rating": 4, "comments": [{"text": "Thanks for the stars"}]}
    result = read_content(json.dumps([review, only_stars]), "a.json")
    assert result["text"] == ["Good", None]
    assert (result.dates, result["author"]) == (["2026-03-01", None], ["u1", None])


def test_nested_reviews_inherit_product_name_but_not_rating(read_content):
    products = [{"name": "Kettle", "rating": 4.2, "reviews": [{"text": "Good"}, REVIEW_B]}]
    result = read_content(json.dumps(products), "a.json")
    assert (result["product"], result["rating"]) == (["Kettle", "Kettle"], [None, 1])


def test_google_play_user_comment_is_the_review(read_content):
    comments = [
        {"userComment": {"text": "Good", "starRating": 5}},
        {"developerComment": {"text": "Hi"}},
    ]
    result = read_content(
        json.dumps({"reviews": [{"reviewId": "a", "comments": comments}]}), "a.json"
    )
    assert (result["external_id"], result["text"], result["rating"]) == (["a"], ["Good"], [5])


def test_numbers_are_preserved_as_strings(read_content):
    result = read_content('{"id": 12345678901234567890123, "text": 10, "rating": NaN}', "a.jsonl")
    assert (result["external_id"], result["text"]) == (["12345678901234567890123"], ["10"])
    assert result["rating"] == [None]


def test_optional_keys_do_not_change_signature(read_content):
    layouts = [
        read_content(json.dumps([r]), "a.json").reader.layout
        for r in (REVIEW_A, REVIEW_B | {"vote": "3"})
    ]
    assert layouts[0].signature == layouts[1].signature


def test_invalid_lines_do_not_affect_other_lines(read_content):
    result = read_content(
        '{"text": "cut\n' + JSON_LINES + "\n42\n" + "[" * 99_999 + "\n", "a.jsonl"
    )
    assert result["line"] == [2, 3]
    assert result.reasons_by_line == {
        1: "not valid JSON",
        5: "not a JSON object",
        6: "nested more than 32 levels deep",
    }


def test_array_larger_than_read_buffer_is_read_whole(read_content):
    reviews = [{"id": n + 1, "text": f'{n} é "x" ' * 40, "ok": True} for n in range(4_000)]
    assert read_content(json.dumps(reviews), "a.json")["text"] == [
        review["text"] for review in reviews
    ]


@pytest.mark.parametrize("content", ["[]", '{"reviews": [], "count": 0}'])
def test_empty_review_list_has_no_rows(read_content, content):
    assert len(read_content(content, "a.json", text="body").rows) == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"text": "a"},\n{"text": "secret', "line 3"),
        ('[{"text": "secret"},', "truncated"),
        ('[["text"], ["secret"]]', "arrays"),
    ],
)
def test_invalid_document_is_refused_without_quoting_content(read_content, content, message):
    with pytest.raises(InputError, match=message) as error:
        read_content(content, "a.json")
    assert "secret" not in str(error.value)
