"""`Client` methods that load reviews."""

from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING

from nightscore.api.arguments import (
    ReadingOption,
)
from nightscore.api.base import BaseClient
from nightscore.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from nightscore.results.ingest import LoadRecord, Preview, Reject
    from nightscore.results.runs import RunResult
    from nightscore.sources.files.inputs import Input
    from nightscore.sql.database import Database
    from nightscore.tasks.ingest.options import LoadOptions

type Paths = str | Path | Sequence[str | Path] | Set[str | Path] | Iterator[str | Path]


class IngestMethods(BaseClient):
    """The methods behind `ingest`, `loads` and `rejects list`."""

    def ingest(
        self,
        data: pd.DataFrame | pd.Series | Paths,
        *,
        source: str = "default",
        overwrite: bool = False,
        **reading: ReadingOption,
    ) -> RunResult:
        """Load reviews without scoring them.

        Args:
            data: A DataFrame or Series, or one or more files, directories, globs or URLs.
            source: The name of the platform that the reviews come from.
            overwrite: Whether to treat a known id as an edit even if the author or product differs.
            **reading: The reading flags, such as `text="body"`, `scale="1-10"` or `dayfirst=True`.

        Returns:
            The run. Its `ingest` attribute has the row counts and the loads.

        Raises:
            InputError: An input could not be loaded. If others were, `partial_result` is the run.
        """
        from nightscore.sources.files.discovery import find_inputs
        from nightscore.tasks.ingest.options import create_load_options

        options = create_load_options(source, overwrite, reading)
        inputs = _normalize_data(data)
        if isinstance(inputs, list):
            # Fails on a missing path before the database is started or a run is recorded.
            find_inputs(inputs)
        return ingest_inputs(self.database, inputs, options)

    def preview_ingest(
        self,
        data: pd.DataFrame | pd.Series | Paths,
        *,
        source: str = "default",
        **reading: ReadingOption,
    ) -> list[Preview]:
        """Return how `ingest` would read each input, and store nothing.

        Args:
            data: A DataFrame or Series, or one or more files, directories, globs or URLs.
            source: The source whose stored layouts apply.
            **reading: The reading flags, as for `ingest`.
        """
        from nightscore.sources.files.discovery import find_inputs
        from nightscore.tasks.ingest.options import create_load_options
        from nightscore.tasks.ingest.preview import preview_input

        options = create_load_options(source, False, reading)
        inputs = _normalize_data(data)
        files = find_inputs(inputs) if isinstance(inputs, list) else [inputs]
        return [preview_input(self.database, file, options) for file in files]

    def list_loads(self, *, limit: int = 20) -> list[LoadRecord]:
        """Return the latest loads, newest first.

        Args:
            limit: The maximum number of loads.
        """
        from nightscore.tasks.ingest.history import list_recent_loads

        return list_recent_loads(self.database, limit)

    def list_rejects(self, *, source: str | None = None, limit: int = 50) -> list[Reject]:
        """Return the latest rejected rows that have not been corrected, newest first.

        Args:
            source: The source to filter by, or None for all sources.
            limit: The maximum number of rows.
        """
        from nightscore.tasks.ingest.history import list_recent_rejects

        return list_recent_rejects(self.database, source, limit)


def ingest_inputs(database: Database, inputs: Input | list[str], options: LoadOptions) -> RunResult:
    """Load one input or a list of paths as an `ingest` run, without Prefect."""
    from nightscore.tasks.ingest import jobs
    from nightscore.tasks.ingest.options import LoadContext
    from nightscore.tasks.maintenance.time_zone import apply_time_zone
    from nightscore.tasks.maintenance.vacuum import run_table_maintenance
    from nightscore.tasks.runs import record_run

    with record_run(database, "ingest") as run:
        apply_time_zone(database)
        context = LoadContext(database, run.id)
        with run.time_step("loading"):
            if isinstance(inputs, list):
                results = jobs.run_jobs(jobs.list_path_jobs(context, inputs, options))
            else:
                results = jobs.create_input_job(context, inputs, options).run()
        run.ingest = jobs.summarize_loads(results)
        run_table_maintenance(database)
        jobs.raise_for_failed_loads(results, run.to_result())
    return run.to_result()


def normalize_paths(paths: Paths) -> list[str]:
    """Return one path, or a collection of paths, as a list of strings."""
    # A DataFrame is iterable too, and its column names would be taken for paths.
    if isinstance(paths, Sequence | Set | Iterator) and not isinstance(paths, str):
        items: list[object] = list(paths)
    else:
        items = [paths]
    for item in items:
        if not isinstance(item, str | Path):
            raise InputError(
                f"A path must be a str or Path. Received {type(item).__name__}. "
                "For a DataFrame, call `ingest` and then `score`."
            )
    return [str(item) for item in items]


def _normalize_data(data: pd.DataFrame | pd.Series | Paths) -> Input | list[str]:
    if isinstance(data, Path | Sequence | Set | Iterator):
        return normalize_paths(data)
    import pandas as pd

    from nightscore.sources.files.inputs import DataFrameInput

    if not isinstance(data, pd.DataFrame | pd.Series):
        raise InputError(
            "`data` must be a pandas DataFrame or Series, a path or a list of paths. "
            f"Received {type(data).__name__}."
        )
    return DataFrameInput(data)
