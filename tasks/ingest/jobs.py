"""Lists the loads of a run as jobs that succeed or fail independently."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from nightscore.errors import InputError, NightscoreError, TransientError
from nightscore.results.ingest import IngestResult, LoadResult, RowCounts
from nightscore.results.runs import RunResult
from nightscore.sources.connectors.file import FileSource
from nightscore.sources.errors import ReadError
from nightscore.sources.files.inputs import Input
from nightscore.tasks.ingest.files import select_inputs
from nightscore.tasks.ingest.inbox import list_inbox, load_inbox_file
from nightscore.tasks.ingest.loader import load_source
from nightscore.tasks.ingest.options import LoadContext, LoadOptions
from nightscore.tasks.ingest.saved_sources.definitions import SourceDefinition, list_definitions
from nightscore.tasks.ingest.saved_sources.loading import load_saved_source
from nightscore.tasks.ingest.staging import STAGING_TABLE, list_staged_sources, load_staged_rows


@dataclass(frozen=True)
class Job:
    """The unit of retry and of failure: one input, saved source, or source of staged rows."""

    name: str
    source: str
    load: Callable[[], list[LoadResult]]

    def run(self) -> list[LoadResult]:
        """Run the job. A `TransientError` is raised, and other expected errors become results."""
        try:
            return self.load()
        except TransientError:
            raise
        except NightscoreError as error:
            return [self.to_failed_result(error)]

    def to_failed_result(self, error: NightscoreError) -> LoadResult:
        """Return the result of this job failing with `error`."""
        # The input's name is kept if it differs from the job's, as a member of an archive does.
        problem = str(error)
        if isinstance(error, ReadError) and error.input_name == self.name:
            problem = error.reason
        return LoadResult(
            name=self.name,
            source=self.source,
            problem=problem,
            is_bad_input=isinstance(error, InputError),
        )


def create_input_job(context: LoadContext, file: Input, options: LoadOptions) -> Job:
    """Return a job that loads one file or DataFrame."""
    source = FileSource(file, options.reading)
    return Job(file.name, options.source, lambda: [load_source(context, source, options)])


def list_path_jobs(context: LoadContext, paths: Sequence[str], options: LoadOptions) -> list[Job]:
    """Return one job for each file under `paths`."""
    files = select_inputs(context.database, paths, options.source)
    return [create_input_job(context, file, options) for file in files]


def list_recurring_jobs(context: LoadContext) -> list[Job]:
    """Return the jobs for the inbox, the saved sources and the staging table."""
    database = context.database
    inbox = list_inbox(database)
    return [
        *(Job(result.name, result.source, [result].copy) for result in inbox.skipped),
        *(
            Job(file.name, file.source, partial(load_inbox_file, context, file))
            for file in inbox.files
        ),
        *(
            Job(saved.name, saved.name, partial(_load_saved_source, context, saved))
            for saved in list_definitions(database)
        ),
        *(
            Job(STAGING_TABLE, source, partial(load_staged_rows, context, source))
            for source in list_staged_sources(database)
        ),
    ]


def run_jobs(jobs: Iterable[Job]) -> list[LoadResult]:
    """Run `jobs` in order, without retries, and return the results of their loads."""
    return [result for job in jobs for result in job.run()]


def summarize_loads(results: Iterable[LoadResult]) -> IngestResult:
    """Return `results` with the sums of their row counts."""
    loads = list(results)
    totals = {name: sum(getattr(load, name) for load in loads) for name in RowCounts.model_fields}
    return IngestResult(loads=loads, **totals)


def raise_for_failed_loads(results: Sequence[LoadResult], run_result: RunResult) -> None:
    """Raise an error if any of `results`, the loads that the user requested, has failed.

    Raises:
        NightscoreError: An `InputError` if every failure was one. Its `partial_result` is
            `run_result` if the run has any other load.
    """
    if not (failures := [result for result in results if result.problem]):
        return
    error_type = InputError if all(load.is_bad_input for load in failures) else NightscoreError
    has_other_loads = run_result.ingest and len(run_result.ingest.loads) > len(failures)
    raise error_type(
        "\n".join(f"{load.name}: {load.problem}" for load in failures),
        partial_result=run_result if has_other_loads else None,
    )


def _load_saved_source(context: LoadContext, definition: SourceDefinition) -> list[LoadResult]:
    def load_paths(paths: list[str]) -> list[LoadResult]:
        return run_jobs(list_path_jobs(context, paths, definition.options))

    return load_saved_source(context, definition, load_paths)
