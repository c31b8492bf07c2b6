"""The client, assembled from one group of methods for each stage."""

from nightscore.api.background import BackgroundMethods
from nightscore.api.browsing import BrowsingMethods
from nightscore.api.data_access import DataAccessMethods
from nightscore.api.ingest import IngestMethods
from nightscore.api.labels import LabelMethods
from nightscore.api.maintenance import MaintenanceMethods
from nightscore.api.prediction import PredictionMethods
from nightscore.api.registry import RegistryMethods
from nightscore.api.reporting import ReportingMethods
from nightscore.api.runs import RunMethods
from nightscore.api.sources import SourceMethods
from nightscore.api.training import TrainingMethods


class Client(
    RunMethods,
    IngestMethods,
    SourceMethods,
    PredictionMethods,
    TrainingMethods,
    RegistryMethods,
    ReportingMethods,
    BrowsingMethods,
    BackgroundMethods,
    DataAccessMethods,
    MaintenanceMethods,
    LabelMethods,
):
    """A connection to one nightscore installation, with a method for each command.

    Use it as a context manager, or call `close`. It connects on first use.

    Args:
        settings: By default, those of the environment and of nightscore.toml.
        progress: Receives a `ProgressUpdate` when a long operation starts, advances or ends.
    """
