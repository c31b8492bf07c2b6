"""The operations that write. Each is one command, which must be safe to repeat."""

import gzip
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fault_injection.cluster import Cluster
from fault_injection.inputs import ROOT, Inputs
from nightscore import Client
from nightscore.errors import InputError, NightscoreError, TransientError
from nightscore.tasks.ingest.jobs import Job, list_path_jobs, list_recurring_jobs
from nightscore.tasks.ingest.options import LoadContext, LoadOptions
from nightscore.tasks.maintenance.vacuum import run_table_maintenance
from nightscore.tasks.registry import get_live_version
from nightscore.tasks.runs import record_run
from nightscore.tasks.scoring.model_client import ModelProcess
from nightscore.tasks.scoring.pending import score_pending

SQLITE_URL_VARIABLE = "FAULTS_SQLITE_URL"

# The database from which each workload starts.
TEMPLATES = {
    "load_files": "blank",
    "load_connectors": "connectors",
    "apply_topics": "scored",
    "undo_load": "scored",
    "erase_authors": "scored",
    "create_backup": "scored",
    "restore_backup": "blank",
    "migrate_released": "released",
}


@dataclass
class Workloads:
    """Has a method for each key of `TEMPLATES`."""

    cluster: Cluster
    model: ModelProcess
    inputs: Inputs
    store_url: str

    @property
    def backup_path(self) -> Path:
        """The file that `create_backup` writes, on the cluster's disk."""
        return self.cluster.home / "backups" / "round.backup"

    def create_templates(self) -> None:
        """Create the databases of `TEMPLATES`, and the backup that `restore_backup` reads."""
        cluster = self.cluster
        cluster.copy_database("template0")
        dump = (ROOT / "tests" / "data" / "released" / "schema_0005.sql.gz").read_bytes()
        cluster.execute_sql(gzip.decompress(dump).decode())
        cluster.copy_database("round", "released")

        cluster.copy_database("template0")
        self.run(lambda client: get_live_version(client.database))
        # The weights are never read from here, and would dominate the time of every copy.
        cluster.execute_sql("UPDATE model_files SET content = substring(content FOR 100000)")
        cluster.execute_sql("VACUUM FULL model_files")
        cluster.copy_database("round", "blank")

        self.run(self._add_sources)
        cluster.copy_database("round", "connectors")

        cluster.copy_database("blank")
        self.run(self.load_files)
        self.run(lambda client: client.backup(cluster.home / "scored.backup"))
        cluster.copy_database("round", "scored")
        (cluster.home / "topics.yml").write_text("orders: [order]\nupdates: [update, broke]\n")

    def run(self, workload: Callable[[Client], Any]) -> None:
        """Call `workload` with a new client."""
        with self.cluster.open_database() as database:
            client = Client(database.settings)
            client.database = database
            workload(client)

    def load_files(self, client: Client) -> None:
        """Load and score each file. The second drops scores and topics of the first."""
        for path in map(str, self.inputs.files):
            self._run_nightly(
                client, lambda context, path=path: list_path_jobs(context, [path], LoadOptions())
            )

    def load_connectors(self, client: Client) -> None:
        """Load and score an app store, an incremental query and the staging table."""
        self._run_nightly(client, list_recurring_jobs)

    def apply_topics(self, client: Client) -> None:
        """Apply topics.yml to the stored reviews, and correct some tones and topics."""
        client.apply_topics()
        query = "SELECT review_id FROM review_scores WHERE status = 'scored' ORDER BY 1 LIMIT 3"
        for review_id in client.sql(query)["review_id"].tolist():
            client.correct_label(review_id, "mixed", complaints=["updates"])

    def undo_load(self, client: Client) -> None:
        """Undo the second file."""
        client.undo(2)

    def erase_authors(self, client: Client) -> None:
        """Erase two authors, including their rejects, and rewrite the server's files."""
        if client.erase(authors=["Author1", "author2"]).rewrite_pending:
            raise NightscoreError("The rewrite was deferred.")

    def create_backup(self, client: Client) -> None:
        """Write `backup_path`."""
        client.backup(self.backup_path)

    def restore_backup(self, client: Client, path: Path | None = None) -> None:
        """Restore a backup. If an earlier attempt has committed, the refusal is expected."""
        try:
            client.restore(path or self.cluster.home / "scored.backup")
        except InputError as error:
            if "not empty" not in str(error):
                raise

    def migrate_released(self, client: Client) -> None:
        """Do nothing more: opening the client has migrated the database."""

    def _add_sources(self, client: Client) -> None:
        client.add_source("steam", steam=1, base_url=self.store_url)
        query = "SELECT * FROM reviews"
        client.add_source("shop", query=query, url_variable=SQLITE_URL_VARIABLE, cursor_column="id")
        self.cluster.execute_sql(
            """INSERT INTO incoming (text, reviewed_at)
            SELECT 'The delivery of order ' || n || ' was late.', '2026-04-02'
            FROM generate_series(1, 20) AS n"""
        )

    def _run_nightly(self, client: Client, list_jobs: Callable[..., list[Job]]) -> None:
        database = client.database
        with record_run(database, "nightly", add_retries=_add_retries) as run:
            for job in _add_retries(list_jobs)(LoadContext(database, run.id)):
                _add_retries(job.load)()
            _add_retries(score_pending)(database, self.model, run.id)
            _add_retries(run_table_maintenance)(database)


def _add_retries(step: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `step` to retry transient errors as the flows do, with shorter delays."""

    def call_with_retries(*arguments: Any) -> Any:
        for delay in (0.01, 0.05):
            with suppress(TransientError):
                return step(*arguments)
            time.sleep(delay)
        return step(*arguments)

    return call_with_retries
