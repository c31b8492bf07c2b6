from uuid import uuid4


def test_existing_login_can_read_the_topic_tables(released):
    user = f"reader_{uuid4().hex}"
    released.execute_sql(
        f"""CREATE ROLE {user}; COMMENT ON ROLE {user} IS 'Read-only login made by nightscore';
        GRANT USAGE ON SCHEMA nightscore TO {user}"""
    )
    released.run_command("sql", "SELECT 1")
    for name in ("review_topics", "daily_topics"):
        assert released.execute_sql(f"SET ROLE {user}; SELECT count(*) FROM {name}") == [(0,)]
