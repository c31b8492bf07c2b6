"""Country, version, language, metadata and constants."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightscore.errors import InputError
from nightscore.sources.limits import MAX_METADATA_BYTES, MAX_METADATA_VALUE_BYTES
from nightscore.sources.metadata import encode_metadata


@pytest.mark.parametrize(
    "header", ["country,appVersion,lang", "author_country,Version,locale", "Страна,Версия,Язык"]
)
def test_country_version_and_language_are_found(read_content, header):
    result = read_content(f"text,{header}\nGood,us,4.10,pt-BR\nBad,Côte d'Ivoire,,schinese\n")
    assert result["country"] == ["US", "Côte d'Ivoire"]
    assert result["app_version"] == ["4.10", None]
    assert result["language"] == ["pt", "zh"]
    assert result["metadata"] == [None, None]


@pytest.mark.parametrize(
    "name",
    [
        *("E-Mail", "reviewerName", "userImage", "consumer.imageUrl", "profile_link", "first name"),
        *("Phone Number", "ip_address", "name", "author.uri", "Vorname", "头像", "Autor-URL"),
    ],
)
def test_personal_column_is_dropped_with_note(read_content, name):
    result = read_content(f"text,user_id,{name},device\nGood,7,secret,Pixel\n")
    assert result["metadata"] == ['{"device":"Pixel"}']
    assert f"Personal data that is not stored: '{name}'." in result.reader.notes


@pytest.mark.parametrize("value", ["ann@example.com", '{"displayName": "Ann"}'])
def test_personal_value_is_dropped_under_any_name(read_column, value):
    assert read_column("extra", [value, "blue"])["metadata"] == [None, '{"extra":"blue"}']


def test_oversized_values_are_dropped_with_note(read_content):
    cells = ["x" * (MAX_METADATA_VALUE_BYTES + 1), *["x" * MAX_METADATA_VALUE_BYTES] * 4, "y"]
    result = read_content(f"text,a,b,c,d,e,f\nGood,{','.join(cells)}\n")
    assert list(json.loads(result["metadata"][0])) == ["b", "c", "d", "f"]
    assert len(result["metadata"][0]) <= MAX_METADATA_BYTES
    assert "were dropped: 'a', 'e'." in result.notes


@settings(derandomize=True, deadline=None, max_examples=40)
@given(value=st.text(st.characters(codec="utf-8", exclude_characters="\0@")))
def test_metadata_round_trips_any_text(read_content, value):
    content = io.StringIO()
    csv.writer(content).writerows([("text", 'a "b"'), ("Good", f"<{value}>")])
    assert json.loads(read_content(content.getvalue())["metadata"][0]) == {'a "b"': f"<{value}>"}


def test_list_of_objects_is_kept_as_json_text(read_content):
    result = read_content('[{"text": "Good", "comments": [{"votes": "2"}]}]', "a.json")
    assert json.loads(result["metadata"][0]) == {"comments": '[{"votes": "2"}]'}


def test_encode_metadata_keeps_types_and_drops_what_cannot_be_stored():
    values = {"votes": 3, "email": "a", "x": float("nan"), "tag": "a\0", "long": "x" * 3_000}
    assert encode_metadata(values) == '{"votes":3,"tag":"a"}'


def test_constants_replace_values_but_not_key_values(read_content):
    constants = ["product=Keytrade", "date=2026-03-01", "country=be", "label=negative", "team=a=b"]
    result = read_content("text,product,rating\nGood,Lamp,5\n", constant=constants)
    assert (result["product"], result.dates, result["country"]) == (
        ["Keytrade"],
        ["2026-03-01"],
        ["BE"],
    )
    assert (result["label"], result["star_label"]) == ([False], [None])
    assert result["metadata"] == ['{"team":"a=b"}']
    overrides = {name: cells.to_pylist() for name, cells in result.chunks[0].key_overrides.items()}
    assert overrides == {"product": ["Lamp"], "reviewed_at": [None]}


@pytest.mark.parametrize(
    "constant",
    ["product", "=a", "id=1", "date=soon", "rating=9", "label=maybe", "source=a", "email=a"],
)
def test_invalid_constant_is_refused(read_content, constant):
    with pytest.raises(InputError, match="--constant"):
        read_content("text\nGood\n", constant=constant)
