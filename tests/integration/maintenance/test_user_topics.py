import pyarrow as pa
import pytest

from helpers.support import execute_sql, fetch_column, ingest_file, score_reviews, write_csv
from helpers.totals import assert_daily_totals_are_exact
from nightscore.errors import InputError
from nightscore.sql.database import open_database
from nightscore.tasks.maintenance import topic_definitions
from nightscore.tasks.maintenance.topic_definitions import apply_user_topics
from nightscore.tasks.maintenance.topics_file import read_definitions
from nightscore.tasks.user_topics import find_phrases

TOPIC_QUERY = """SELECT external_id, topic, sentiment, passage
    FROM review_topics JOIN reviews ON id = review_id ORDER BY 1, 2"""


@pytest.mark.parametrize(
    ("phrase", "text", "expected_passage"),
    [
        ("log in", "Nice. I cannot LOG  IN today! Sad.", "I cannot LOG  IN today!"),
        ("log in", "The catalog in print.", None),
        ("pin", "Keeps spinning, pinned.", None),
        ("pin*", "It is pinned<br>Good", "It is pinned"),
        ("*akku", "Der Handyakku ist leer", "Der Handyakku ist leer"),
        ("can't pay", "I can\u2019t pay", "I can\u2019t pay"),
        ("café", "Le cafe\u0301 est froid", "Le cafe\u0301 est froid"),
        ("4.2 (beta)", "Since 4.2 (beta) it fails", "Since 4.2 (beta) it fails"),
        ("4.2", "Since 442 it fails", None),
        ("вход", "ВХОД не работает", "ВХОД не работает"),
        ("вход", "Входная дверь", None),
        ("登录", "很好。无法登录了。再见", "无法登录了。"),
        ("app", "这个app不好", "这个app不好"),
        ("로그인", "로그인이 안돼요", "로그인이 안돼요"),
        ("แบต", "แบตหมดเร็ว", "แบตหมดเร็ว"),
        ("कम", "कमी है", None),
        ("تسجيل الدخول", "فشل تسجيل الدخول", "فشل تسجيل الدخول"),
    ],
)
def test_phrase_matches_whole_words_in_any_script(phrase, text, expected_passage):
    reviews = pa.table({"id": [1, 2], "title": [None, text], "text": [text, None]})
    passages = [match[2] for match in find_phrases(reviews, {"topic": [phrase]})]
    assert passages == ([expected_passage] * 2 if expected_passage else [])


def test_scalars_are_phrases_and_a_topics_key_is_optional(tmp_path):
    path = tmp_path / "topics.yml"
    for content in ("Battery: no\nv: [4.20]", "topics:\n  Battery: [no]\n  v:\n  - 4.20"):
        path.write_text(content, encoding="utf-8-sig")
        assert read_definitions(path) == {"battery": ["no"], "v": ["4.20"]}


@pytest.mark.parametrize(
    "content", ["- a", "a: [", "a:", "a: ['*']", "a: [[b]]", "a,b: c", "a: b\na: c", "a: b\nA: c"]
)
def test_invalid_file_is_named_in_error(tmp_path, content):
    (tmp_path / "topics.yml").write_text(content)
    with pytest.raises(InputError, match=r"topics\.yml"):
        read_definitions(tmp_path / "topics.yml")


def test_definitions_are_applied_to_stored_reviews(database, tmp_path, monkeypatch):
    monkeypatch.setattr(topic_definitions, "_BATCH_ROWS", 2)
    rows = [
        ("a", 5, "Great sound. The lid broke."),
        ("b", 5, "Lovely lid, fair price."),
        ("c", 1, "ክዳኑ ተሰበረ"),
        ("d", 1, "The lid is pending."),
    ]
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,rating,review", rows))
    execute_sql(
        database,
        """INSERT INTO scores SELECT id, 0.9, now(), 1, 1, 3, 0, false, 'positive'
        FROM reviews WHERE external_id IN ('a', 'b');
        INSERT INTO unscored SELECT id, 'unsupported_language', 1
        FROM reviews WHERE external_id = 'c';
        INSERT INTO review_topics SELECT id, 0.9, 'quality', 'negative', 'The lid broke.'
        FROM reviews WHERE external_id = 'a'""",
    )
    model_row = ("a", "quality", "negative", "The lid broke.")
    path = database.settings.get_config_path("topics.yml")
    path.write_text("lid: [lid, ክዳኑ]\nquality: [broke, lovely]", encoding="utf-8")
    apply_user_topics(database)
    assert execute_sql(database, TOPIC_QUERY) == [
        ("a", "lid", "negative", "The lid broke."),
        model_row,
        ("b", "lid", "positive", "Lovely lid, fair price."),
        ("b", "quality", "positive", "Lovely lid, fair price."),
        ("c", "lid", "negative", "ክዳኑ ተሰበረ"),
    ]
    assert_daily_totals_are_exact(database)

    path.write_text("lid: [sound]")
    apply_user_topics(database)
    expected_rows = [("a", "lid", "positive", "Great sound."), model_row]
    assert execute_sql(database, TOPIC_QUERY) == expected_rows

    with open_database(database.settings.model_copy(update={"home": tmp_path})) as worker_database:
        apply_user_topics(worker_database)
    assert execute_sql(database, TOPIC_QUERY) == expected_rows

    path.unlink()
    apply_user_topics(database)
    assert fetch_column(database, "SELECT topic FROM daily_topics") == ["quality"]
    assert_daily_totals_are_exact(database)


def test_scoring_reads_definitions_from_the_database(database, model, tmp_path):
    path = database.settings.get_config_path("topics.yml")
    path.write_text("lid: [lid]")
    apply_user_topics(database)
    path.unlink()
    rows = [("a", "Awful kettle. The lid broke on the first day.")]
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,review", rows))
    score_reviews(database, model)
    assert ("a", "lid", "negative", "The lid broke on the first day.") in execute_sql(
        database, TOPIC_QUERY
    )
    assert_daily_totals_are_exact(database)
