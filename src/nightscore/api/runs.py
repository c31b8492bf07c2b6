"""`Client` methods that run and schedule flows."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from nightscore.api.arguments import (
    ReadingOption,
)
from nightscore.api.base import BaseClient
from nightscore.api.ingest import Paths, normalize_paths
from nightscore.errors import InputError

if TYPE_CHECKING:
    from nightscore.results.runs import RunResult, ServerInfo, SetupResult


class RunMethods(BaseClient):
    def run(
        self,
        paths: Paths = (),
        *,
        source: str = "default",
        overwrite: bool = False,
        **reading: ReadingOption,
    ) -> RunResult:
        """Run the nightly flow: load `paths`, the inbox and the saved sources, then score.

        Args:
            paths: Files, directories, globs or URLs.
            source: The source name under which the reviews in `paths` are stored.
            overwrite: Treat a row with a known id as an edit, whatever else differs.
            **reading: How to read `paths`, such as `text="Comment"`. See docs/reading-files.md.

        Raises:
            InputError: A path does not exist or cannot be read. If other inputs were loaded, the
                error's `partial_result` describes them.
        """
        from pydantic import SecretStr

        from nightscore.flows.runtime.preloading import open_model_process, preload_nightly
        from nightscore.redaction import has_secret
        from nightscore.sources.files.discovery import find_inputs
        from nightscore.tasks.ingest.options import create_load_options

        locations = normalize_paths(paths)
        options = create_load_options(source, overwrite, reading)
        # Prefect stores a flow's parameters, and masks a SecretStr.
        flow_paths = [SecretStr(path) if has_secret(path) else path for path in locations]
        # Report a mistyped path before Prefect starts.
        find_inputs(locations)
        with (
            open_model_process(self.settings) as model,
            self._connect_prefect(lambda database: preload_nightly(database, locations, model)),
        ):
            from nightscore.flows.nightly import nightly

            return nightly(flow_paths, options)

    def score(self, *, retry_failed: bool = False) -> RunResult:
        """Score the pending reviews with the live model.

        Args:
            retry_failed: Also retry the reviews that failed to score.
        """
        with self._connect_prefect():
            from nightscore.flows.score import score

            return score(retry_failed)

    def serve(self, on_ready: Callable[[ServerInfo], object] = lambda server_info: None) -> None:
        """Run the schedules on this machine, and return after a `KeyboardInterrupt`.

        Args:
            on_ready: Called once, when the Prefect server is up and has the deployments.
        """
        from nightscore.flows.hosting.serve import serve_schedules

        with suppress(KeyboardInterrupt):
            serve_schedules(self.database, on_ready)

    def setup(self) -> SetupResult:
        """Migrate the database, and register the pools and deployments at PREFECT_API_URL."""
        from nightscore.flows.hosting.environment import get_user_server_variables
        from nightscore.flows.hosting.prefect_client import connect_prefect
        from nightscore.results.runs import SetupResult

        if not get_user_server_variables():
            raise InputError(
                "PREFECT_API_URL is not set. Set it to your Prefect server, or run "
                "`nightscore serve`, which needs no setup."
            )
        database_name = self.database.name
        with connect_prefect(self.settings) as server_variables:
            from nightscore.flows.deployments import CPU_POOL, GPU_POOL, apply_deployments

            schedules = apply_deployments(self.settings, server_variables)
        return SetupResult(
            database=database_name, pools=[CPU_POOL, GPU_POOL], **schedules.model_dump()
        )
