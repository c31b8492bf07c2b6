"""Runs a list of expectations on DataFrames with Great Expectations."""

import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from nightscore.environment import override_environment
from nightscore.errors import InputError
from nightscore.tasks.ingest.validation.expectations import Expectation
from nightscore.tasks.ingest.validation.frames import USER_COLUMNS

# The only result format that lists the index of every unexpected row.
_RESULT_FORMAT = {
    "result_format": "COMPLETE",
    "return_unexpected_index_query": False,
    "partial_unexpected_count": 0,
}


@dataclass(frozen=True)
class Outcome:
    """The result of one expectation on one DataFrame.

    Attributes:
        unexpected_indices: The rows that fail, in ascending order.
        evaluated_count: The number of rows that `mostly` refers to. Most expectations skip nulls.
        has_failed_aggregate: Whether an expectation about a whole column or table has failed.
    """

    unexpected_indices: np.ndarray
    evaluated_count: int
    has_failed_aggregate: bool = False


class Suite:
    """Expectations that are evaluated together."""

    def __init__(self, expectations: Sequence[Expectation]) -> None:
        self._expectations = expectations
        self._batch_definition = _get_batch_definition()
        from great_expectations import ExpectationSuite

        entries = [build_expectation(entry, index) for index, entry in enumerate(expectations)]
        self._suite = ExpectationSuite("reviews", expectations=entries)

    def evaluate(self, frame: pd.DataFrame) -> list[Outcome]:
        """Return the outcome of each expectation, in order."""
        batch = self._batch_definition.get_batch({"dataframe": frame})
        results = batch.validate(self._suite, result_format=_RESULT_FORMAT).results
        results.sort(key=lambda result: result.expectation_config.meta["index"])
        outcomes = []
        for expectation, result in zip(self._expectations, results, strict=True):
            if _has_raised(result.exception_info):
                raise InputError(
                    f"The expectation {expectation.name!r} could not be run. Check that its kwargs "
                    f"match the type of its column, which must be one of {', '.join(USER_COLUMNS)}."
                )
            details = result.result
            indices = np.array(details.get("unexpected_index_list") or [], np.int64)
            count = (details.get("element_count") or 0) - (details.get("missing_count") or 0)
            outcomes.append(Outcome(indices, count, not (result.success or len(indices))))
        return outcomes


def build_expectation(expectation: Expectation, index: int = 0) -> Any:
    """Return the Great Expectations object for `expectation`, or raise `InputError`."""
    _get_batch_definition()
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    try:
        return ExpectationConfiguration(
            expectation.type, dict(expectation.kwargs), meta={"index": index}
        ).to_domain_obj()
    except Exception as error:
        cause = " ".join(str(error.__cause__ or error).split())
        raise InputError(f"The expectation {expectation.type!r} is invalid: {cause}") from None


@cache
def _get_batch_definition() -> Any:
    """Return the batch definition. It is cached because its context is a process-wide singleton."""
    with override_environment({"GX_ANALYTICS_ENABLED": "false"}):
        # These take a third of the import, and only charts and distribution tests use them.
        with _defer_import("altair"), _defer_import("scipy.stats"):
            import great_expectations as gx
        from great_expectations.data_context.types.base import ProgressBarsConfig

        # The log message for an expectation that raised quotes row values.
        for name in list(logging.root.manager.loggerDict):
            if name.startswith("great_expectations"):
                logging.getLogger(name).setLevel(logging.CRITICAL)
        context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("reviews").add_dataframe_asset("reviews")
    return asset.add_batch_definition_whole_dataframe("batch")


@contextmanager
def _defer_import(module_name: str) -> Iterator[None]:
    """Give the block's imports of `module_name` a proxy, which imports it on attribute access.

    `importlib.util.LazyLoader` is unsuitable: an `import` statement triggers its loading.
    """
    proxy = ModuleType(module_name)

    def remove_proxy() -> None:
        if sys.modules.get(module_name) is proxy:
            del sys.modules[module_name]

    def get_attribute(name: str) -> Any:
        remove_proxy()
        return getattr(import_module(module_name), name)

    vars(proxy)["__getattr__"] = get_attribute
    sys.modules.setdefault(module_name, proxy)
    try:
        yield
    finally:
        remove_proxy()


def _has_raised(exception_info: Mapping[str, object]) -> bool:
    """Return whether an expectation raised. It then reports no rows, and errors keyed by metric."""
    return bool(exception_info) and exception_info.get("raised_exception") is not False
