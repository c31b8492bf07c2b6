"""The settings, connections and progress callback that every `Client` method shares."""

import inspect
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, Self

from nightscore.errors import NightscoreError
from nightscore.progress import ProgressCallback, use_progress_callback
from nightscore.settings import Settings, load_settings

if TYPE_CHECKING:
    from nightscore.sql.database import Database


class BaseClient:
    """Owns a client's resources. The public methods of a subclass report to `progress`."""

    def __init__(
        self, settings: Settings | None = None, *, progress: ProgressCallback | None = None
    ) -> None:
        self.settings = settings or load_settings()
        self.progress = progress
        self._exit_stack = ExitStack()

    def __init_subclass__(cls) -> None:
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and not name.startswith("_"):
                setattr(cls, name, _add_progress_callback(method))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection, and stop the embedded server if no other process uses it."""
        self.__dict__.pop("database", None)
        self._exit_stack.close()

    @cached_property
    def database(self) -> Database:
        """The database, which is opened and migrated on first use."""
        from nightscore.sql.database import open_database

        return self._exit_stack.enter_context(open_database(self.settings))

    @contextmanager
    def _connect_prefect(
        self, preload: Callable[[Database], object] = lambda database: None
    ) -> Iterator[None]:
        """Run the flows that the block calls with this client's settings. Import them inside.

        `preload` is called while a temporary Prefect server starts.
        """
        from nightscore.flows.hosting.prefect_client import connect_prefect

        with ExitStack() as stack:
            try:
                stack.enter_context(connect_prefect(self.settings, lambda: preload(self.database)))
            except NightscoreError:
                # Imported only here, because its SQLAlchemy would delay the start of the server.
                from nightscore.tasks.monitoring.alerts import alert_on_startup_failure

                with alert_on_startup_failure(self.settings):
                    raise
            yield


def _add_progress_callback(method: Callable[..., Any]) -> Callable[..., Any]:
    """Activate the client's callback while `method` runs, or the generator that it returns."""

    @wraps(method)
    def call_method(client: BaseClient, /, *args: Any, **kwargs: Any) -> Any:
        with use_progress_callback(client.progress):
            result = method(client, *args, **kwargs)
        return _iterate(result, client.progress) if inspect.isgenerator(result) else result

    return call_method


def _iterate[T](
    generator: Generator[T, Any, Any], callback: ProgressCallback | None
) -> Iterator[T]:
    with closing(generator):
        while True:
            with use_progress_callback(callback):
                try:
                    item = next(generator)
                except StopIteration:
                    return
            yield item
