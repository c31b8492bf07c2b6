import subprocess
import sys

import pytest

import nightscore
from nightscore.api.base import BaseClient
from nightscore.progress import track_progress


@pytest.mark.parametrize("module_name", ["nightscore", "nightscore.cli.main"])
def test_import_loads_no_heavy_library(module_name):
    script = f"import sys, {module_name}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-P", "-c", script], text=True).split()
    assert not {"numpy", "pyarrow", "pydantic", "prefect", "sqlalchemy"} & set(imported)


def test_temporary_server_can_start_before_any_heavy_library_is_imported():
    module_names = (
        "api.client",
        "flows.hosting.prefect_client",
        "flows.runtime.preloading",
        "sources.files.discovery",
        "tasks.ingest.options",
    )
    script = "".join(f"import nightscore.{name}; " for name in module_names)
    script += "import sys; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-P", "-c", script], text=True).split()
    assert not {"numpy", "pyarrow", "prefect", "sqlalchemy"} & set(imported)


def test_every_export_resolves():
    assert [getattr(nightscore, name).__name__ for name in nightscore.__all__] == nightscore.__all__
    assert set(nightscore.__all__) <= set(dir(nightscore))
    assert not hasattr(nightscore, "missing")


def test_each_client_reports_progress_to_its_own_callback():
    class ExampleClient(BaseClient):
        def report(self, description):
            with track_progress(description):
                pass

        def report_lazily(self, description):
            with track_progress(description):
                yield

    first_updates, second_updates = [], []
    with (
        ExampleClient(progress=first_updates.append) as first,
        ExampleClient(progress=second_updates.append) as second,
    ):
        first.report("eager")
        for _ in first.report_lazily("lazy"):
            second.report("second")
            with track_progress("no client"):
                pass
    assert [update.description for update in first_updates] == ["eager", "eager", "lazy", "lazy"]
    assert [update.description for update in second_updates] == ["second", "second"]
