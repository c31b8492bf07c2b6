import subprocess
import sys

SCRIPT = """
import sys
import pandas as pd
from nightscore.tasks.ingest.validation.suite import Suite, _get_batch_definition

Suite([]).evaluate(pd.DataFrame({"rating": [1]}))
assert not {"altair", "scipy.stats"} & sys.modules.keys()

from great_expectations.expectations import ExpectColumnKLDivergenceToBeLessThan

batch = _get_batch_definition().get_batch({"dataframe": pd.DataFrame({"rating": [1, 1, 1, 5]})})
expectation = ExpectColumnKLDivergenceToBeLessThan(
    column="rating", partition_object={"values": [1, 5], "weights": [0.5, 0.5]}, threshold=0.1
)
assert round(batch.validate(expectation).result["observed_value"], 3) == 0.131
"""


def test_chart_and_statistics_libraries_are_imported_only_by_an_expectation_that_uses_them():
    subprocess.run([sys.executable, "-P", "-c", SCRIPT], check=True)
