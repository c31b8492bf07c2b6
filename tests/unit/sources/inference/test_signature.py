import hashlib

import pytest


@pytest.mark.parametrize(
    ("content", "name", "hashed_text"),
    [
        ("Review Text,,ID\nGood,x,7\n", "a.csv", "id\nreviewtext"),
        ("Works very well\t1\nBroke at once\t0\n", "a.tsv", "1false\n2true"),
        ('[{"text": "Good", "votes": 3, "stars": 5}]', "a.json", "stars\ntext"),
    ],
)
def test_signature_matches_stored_format(read_content, content, name, hashed_text):
    expected = hashlib.sha256(hashed_text.encode()).hexdigest()[:32]
    assert read_content(content, name).reader.layout.signature == expected
