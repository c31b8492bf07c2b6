"""A source with a version 1 layout yields the values from which its keys were computed."""

import pytest

from nightscore.sources.files.discovery import find_inputs
from nightscore.sources.inference.layout import Layout
from nightscore.sources.inference.signature import compute_signature
from nightscore.sources.options import ReadOptions
from nightscore.sources.reader import open_reviews

RUSSIAN = "Отличный чайник и быстрая доставка"
# The content, the names in its version 1 signature, the version 1 columns, and their values.
FILES = {
    "joined text": (
        "comment,pros,cons\nFine,Light,Loud\n",
        ["comment", "pros", "cons"],
        {"text": "comment"},
        {"text": ["Fine"]},
    ),
    "new names": (
        "Yorum,Ürün,Tarih\nÇok hızlı geldi,Lamba,2026-03-01\n",
        ["Yorum", "Ürün", "Tarih"],
        {"text": "Yorum"},
        {"product": [None], "reviewed_at": [None]},
    ),
    "new date format": (
        "text,date\nGood,3 février 2026\nBad,2 years ago\n",
        ["text", "date"],
        {"text": "text", "date": "date"},
        {"reviewed_at": [None, None]},
    ),
    "null marker": (
        "id,text\n#NAME?,Good\n",
        ["id", "text"],
        {"text": "text", "id": "id"},
        {"external_id": ["#NAME?"]},
    ),
    "other encoding": (
        f"Отзыв,id\n{RUSSIAN},1\n".encode("cp1251"),
        ["Îòçûâ", "id"],
        {"text": "Îòçûâ", "id": "id"},
        {"text": [RUSSIAN.encode("cp1251").decode("cp1252")]},
    ),
    "invalid byte": (
        "text\ntrès déjà\n".encode() + b"cass\xe9\n",
        ["text"],
        {"text": "text"},
        {"text": ["trÃ¨s dÃ©jÃ\xa0", "cassé"]},
    ),
    "header that was a row": ("Yorum\nHarika\n", ["1 False"], {"text": "1"}, {}),
    "object in a cell": (
        'id\tdata\n7\t{"id": "a", "text": "Good"}\n',
        ["id", "data"],
        {"text": "data", "id": "id"},
        {"text": ['{"id": "a", "text": "Good"}'], "external_id": ["7"]},
    ),
}


@pytest.mark.parametrize(("content", "names", "columns", "expected"), FILES.values(), ids=FILES)
def test_former_values_are_reproduced_in_every_later_load(
    tmp_path, content, names, columns, expected
):
    path = tmp_path / "a.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    signature = compute_signature(names)
    layouts = {signature: Layout(signature=signature, columns=columns)}
    for _ in range(2):
        reader = open_reviews(find_inputs([str(path)])[0], ReadOptions(), layout_lookup=layouts.get)
        (chunk,) = reader.iter_chunks()
        assert {
            name: cells.to_pylist() for name, cells in chunk.former_overrides.items()
        } == expected
        assert reader.layout.former_signature == signature
        layouts = {reader.layout.signature: Layout.model_validate(reader.layout.model_dump())}


def test_new_aliases_do_not_change_the_signature_of_json(read_content):
    content = '[{"text": "Good", "puan": 5, "country": "TR", "comments": [{"a": 1}]}]'
    assert read_content(content, "a.json").reader.layout.signature == compute_signature(["text"])
