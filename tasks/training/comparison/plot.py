"""Plots the accuracy of compared architectures against their scoring speed."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from nightscore.atomic_write import write_atomically
from nightscore.errors import InputError
from nightscore.results.training import ArchitectureScore

_SUFFIXES = (".png", ".svg", ".pdf")
_MARKERS = "osD^vP"


def check_plot_path(path: Path) -> None:
    """Raise InputError if `path` has an unsupported suffix or its directory does not exist."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"The plot path {path} must end in one of {', '.join(_SUFFIXES)}.")
    if not path.parent.is_dir():
        raise InputError(f"The directory of the plot path {path} does not exist.")


def plot_comparison(scores: Sequence[ArchitectureScore], path: Path) -> None:
    """Write the plot to `path`, in the format that its suffix names."""
    figure = Figure((8, 4.5), dpi=150, layout="constrained")
    axes = figure.subplots()
    for index, score in enumerate(scores):
        accuracy, (low, high) = score.accuracy, score.accuracy_interval
        axes.errorbar(
            score.reviews_per_second,
            accuracy,
            [[max(accuracy - low, 0)], [max(high - accuracy, 0)]],
            fmt=_MARKERS[index % len(_MARKERS)],
            capsize=3,
            label=score.architecture,
        )
    axes.set(xscale="log", xlabel="Reviews scored per second", ylabel="Accuracy, with 95% interval")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    with write_atomically(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())
