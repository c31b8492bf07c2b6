"""The saved sources and inbox files of a schema-0005 database."""


def test_sources_get_a_kind_and_secrets_are_not_listed(released):
    released.execute_sql(
        """INSERT INTO saved_sources (name, paths, query, url_variable, options, cursor) VALUES
            ('leaky', '{https://hunter2@localhost/a.csv}', NULL, NULL, '{}', NULL),
            ('orders', NULL, 'SELECT 1', 'ORDERS_URL', '{}', '42')"""
    )
    sources = {source["name"]: source for source in released.run_json("sources", "list")}
    assert (sources["leaky"]["kind"], sources["orders"]["kind"]) == ("paths", "query")
    assert sources["leaky"]["paths"] == ["https://***@localhost/a.csv"]
    statement = "SELECT cursor FROM saved_sources WHERE name = 'orders'"
    assert released.execute_sql(statement) == [("42",)]


def test_content_of_loaded_inbox_file_is_known(released):
    expected = released.execute_sql("SELECT path, digests[1], size FROM inbox_files")
    released.run_command("sql", "SELECT 1")
    assert released.execute_sql("TABLE inbox_contents") == expected != []
