"""The program of the worker that `serve` starts. Its argument is the name of a work pool."""

import asyncio
import signal
import sys

from nightscore.gc_tuning import configure_gc


async def run_worker(pool_name: str) -> None:
    """Run flows until SIGINT, SIGTERM or the end of stdin, then terminate the running flows.

    The parent writes nothing to stdin, so the end of it means that the parent stopped or died.
    """
    from prefect.workers.process import ProcessWorker

    loop = asyncio.get_running_loop()
    task = asyncio.create_task(ProcessWorker(pool_name).start(printer=lambda *_: None))

    def request_stop() -> None:
        loop.remove_reader(sys.stdin)
        # A second cancellation would interrupt the cleanup.
        if not task.cancelling():
            task.cancel()

    loop.add_reader(sys.stdin, request_stop)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(signal_number, request_stop)
    await task


if __name__ == "__main__":
    configure_gc()
    try:
        asyncio.run(run_worker(sys.argv[1]))
    except asyncio.CancelledError, KeyboardInterrupt:
        pass
    except RuntimeError, ExceptionGroup:
        # Prefect has logged the cause.
        sys.exit(1)
