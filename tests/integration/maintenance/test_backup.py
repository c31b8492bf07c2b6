import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from uuid import uuid4

import pytest

from helpers.released_formats import Installation
from helpers.support import (
    EXAMPLE,
    execute_sql,
    fetch_column,
    get_nonzero_counts,
    ingest_file,
    score_reviews,
    write_csv,
)
from helpers.totals import assert_daily_totals_are_exact
from nightscore import Client, Settings
from nightscore.errors import InputError
from nightscore.sql.database import Database, open_database
from nightscore.sql.transaction import Lock
from nightscore.tasks.maintenance.backup import create
from nightscore.tasks.maintenance.backup.create import create_backup
from nightscore.tasks.maintenance.backup.restore import restore_backup

SPECIAL_TEXT = 'Tab\there, "quotes", \\N, \\.\n\\.\nand 好'


def read_tables(database, names=None):
    query = "SELECT tablename FROM pg_tables WHERE schemaname = 'nightscore'"
    return {
        name: sorted(fetch_column(database, f"SELECT t::text FROM {name} t"))
        for name in names or fetch_column(database, query)
    }


@pytest.fixture
def backup_path(database, client, tmp_path):
    ingest_file(database, write_csv(tmp_path / "a.csv", "id,review", [(1, "Good"), (2, "Poor")]))
    return client.backup(tmp_path / "a.backup").path


def test_backup_round_trips_between_external_and_embedded_servers(
    database, new_database, client, model, tmp_path
):
    ingest_file(database, EXAMPLE)
    path = write_csv(tmp_path / "a.csv", "id,review", [("a", SPECIAL_TEXT), ("b", "To be erased")])
    ingest_file(database, path, source="shop")
    score_reviews(database, model)
    client.erase(ids=["b"], source="shop")
    client.correct_label(fetch_column(database, "SELECT min(id) FROM reviews")[0], "negative")
    expected = read_tables(database)
    assert all(expected[name] for name in ("model_files", "erased", "corrections", "scores"))
    result = client.backup(tmp_path / "first.backup")
    assert result.reviews == len(expected["reviews"])
    assert result.path.stat().st_mode & 0o777 == 0o600

    with Client(Settings(home=tmp_path / "embedded")) as embedded:
        embedded.list_models()
        assert embedded.restore(result.path).reviews == result.reviews
        assert read_tables(embedded.database) == expected
        embedded.backup(tmp_path / "second.backup")
    target = new_database()
    index_query = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'nightscore' ORDER BY 1"
    restore_backup(lambda: target, tmp_path / "second.backup")
    assert fetch_column(target, index_query) == fetch_column(database, index_query)
    assert read_tables(target) == expected

    # The sequences and the triggers work, and the erasure still holds.
    path.write_text(path.read_text() + "c,Lovely kettle\n")
    assert get_nonzero_counts(ingest_file(target, path, source="shop")) == {
        "new": 1,
        "unchanged": 2,
    }
    assert score_reviews(target, model).scored == 1
    assert_daily_totals_are_exact(target)


def test_configuration_is_restored_without_secrets(new_database, tmp_path):
    rules = [{"url": "json://rule-secret@localhost", "source": "shop"}]
    database = new_database(
        time_zone="Asia/Tokyo",
        training={"epochs": 2},
        dashboard_password="dashboard-secret",
        alert_rules=rules,
    )
    (database.settings.home / "topics.yml").write_text("login: [登录]\n")
    (database.settings.home / "expectations.yml").write_text("[]\n")
    result = create_backup(database, tmp_path / "a.backup")
    assert result.omitted_settings == ["alert_rules", "dashboard_password", "database_url"]

    home = tmp_path / "new"
    home.mkdir()
    (home / "topics.yml").write_text("old: [old]\n")
    (home / "nightscore.toml").write_text('time_zone = "UTC"\n[[alert_rules]]\nurl = "json://a"\n')
    target = new_database()
    target.settings = target.settings.model_copy(update={"home": home})
    restore_backup(lambda: target, result.path)
    assert tomllib.loads((home / "nightscore.toml").read_text()) == {
        "time_zone": "UTC",
        "training": {"epochs": 2},
        "alert_rules": [{"url": "json://a"}],
    }
    assert (home / "topics.yml").read_text() == "login: [登录]\n"
    assert (home / "topics.yml.before-restore").read_text() == "old: [old]\n"
    assert (home / "expectations.yml").read_text() == "[]\n"


def test_backup_is_one_snapshot_and_does_not_wait_for_a_run(
    database, new_database, backup_path, tmp_path, monkeypatch
):
    expected = read_tables(database)
    manifest_type = create.Manifest

    def load_after_snapshot(**fields):
        path = write_csv(tmp_path / "b.csv", "id,review", [(3, "Late")])
        with ThreadPoolExecutor(1) as executor:
            assert executor.submit(ingest_file, database, path).result().new == 1
        return manifest_type(**fields)

    monkeypatch.setattr(create, "Manifest", load_after_snapshot)
    with database.open_lock_transaction() as transaction:
        transaction.acquire_lock(Lock.SCORING, shared=True)
        create_backup(database, backup_path)
    target = new_database()
    restore_backup(lambda: target, backup_path)
    assert read_tables(target) == expected != read_tables(database)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("INSERT INTO incoming (text) VALUES ('kept')", "reviews"),
        ("INSERT INTO erased VALUES (gen_random_uuid())", "erasures"),
        (
            "INSERT INTO saved_sources (name, kind, paths, options) "
            "VALUES ('a', 'paths', '{a}', '{}')",
            "sources",
        ),
        (
            "INSERT INTO model_versions (model_version, origin, architecture, languages, settings, "
            "checksum, size_bytes) VALUES (1, 'imported', 'a', '{}', '{}', '', 0)",
            "trained models",
        ),
    ],
)
def test_restore_refuses_a_database_with_content(new_database, backup_path, statement, message):
    target = new_database()
    execute_sql(target, statement)
    expected = read_tables(target)
    with pytest.raises(InputError, match=message):
        restore_backup(lambda: target, backup_path)
    assert read_tables(target) == expected


def test_damaged_backup_changes_nothing(cli, backup_path, tmp_path):
    assert "holds reviews" in cli("restore", backup_path, status=2).err
    content = backup_path.read_bytes()
    variants = [b"", content[:-1], content[: len(content) // 2], content + b"\n"]
    variants += [
        content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :]
        for index in range(0, len(content), 97)
    ]
    home = tmp_path / "new"
    for variant in variants:
        backup_path.write_bytes(variant)
        with pytest.raises(InputError, match="damaged"):
            Client(Settings(home=home, database_url=None)).restore(backup_path)
    assert not home.exists()


def test_backup_of_an_earlier_schema_is_migrated_for_an_unprivileged_role(server, tmp_path):
    role = f"owner_{uuid4().hex}"
    with ExitStack() as stack:
        server.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'test'")
        stack.callback(server.execute, f"DROP ROLE {role}")
        source_url, target_url = server.create_database(), server.create_database()
        stack.callback(server.drop_database, source_url)
        stack.callback(server.drop_database, target_url)
        Installation(source_url.render_as_string(False), tmp_path).restore_dump()
        settings = Settings(database_url=source_url.render_as_string(False))
        unmigrated = Database(settings, None)
        stack.callback(unmigrated.close)
        create_backup(unmigrated, tmp_path / "a.backup")

        Installation(target_url.render_as_string(False), tmp_path).execute_sql(
            f"CREATE SCHEMA nightscore AUTHORIZATION {role}"
        )
        role_url = target_url.set(username=role, password="test").render_as_string(False)
        client = stack.enter_context(Client(Settings(database_url=role_url)))
        client.restore(tmp_path / "a.backup")
        names = ("review_scores", "daily_sentiment", "rejects", "model_files", "alembic_version")
        expected = read_tables(stack.enter_context(open_database(settings)), names)
        assert read_tables(client.database, names) == expected

        [review_id] = fetch_column(client.database, "SELECT min(id) FROM reviews")
        result = client.erase(review_ids=[review_id])
        assert not result.rewrite_pending and "pg_statistic" in result.remaining_copies[-1]
        with pytest.raises(InputError, match="only reads"):
            client.sql("EXPLAIN ANALYZE CREATE TABLE nightscore.copy AS SELECT 1")
