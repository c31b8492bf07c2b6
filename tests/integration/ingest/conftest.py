import pytest

from nightscore.tasks.ingest import inbox
from nightscore.tasks.ingest.jobs import list_recurring_jobs, run_jobs, summarize_loads
from nightscore.tasks.ingest.options import LoadContext


@pytest.fixture
def run_recurring_jobs(database, monkeypatch):
    """Return a function that loads the inbox, the saved sources and the staging table."""
    monkeypatch.setattr(inbox, "MIN_FILE_AGE_SECONDS", 0)
    return lambda: summarize_loads(run_jobs(list_recurring_jobs(LoadContext(database))))


@pytest.fixture
def after_first_extract(monkeypatch):
    """Return a function that schedules a concurrent change between an extract and its load."""

    def schedule(source_class, change):
        original_extract, pending_changes = source_class.extract, [change]

        def extract_and_change(*arguments):
            extract = original_extract(*arguments)
            if pending_changes:
                pending_changes.pop()()
            return extract

        monkeypatch.setattr(source_class, "extract", extract_and_change)

    return schedule
