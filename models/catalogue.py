"""The registry of architectures by name. Each is imported on first use."""

from pkgutil import resolve_name

from nightscore.errors import InputError
from nightscore.models.architecture import Architecture

ARCHITECTURES = {
    "default": "nightscore.models.lstm.trainer:LSTM",
    "lstm-small": "nightscore.models.classics.networks:LSTM_SMALL",
    "bilstm-stacked": "nightscore.models.classics.networks:BILSTM_STACKED",
    "gru": "nightscore.models.classics.networks:GRU",
    "word2vec-bilstm": "nightscore.models.classics.networks:WORD2VEC_BILSTM",
    "word2vec-cnn": "nightscore.models.classics.networks:WORD2VEC_CNN",
    "cnn": "nightscore.models.classics.networks:CNN",
    "average-pool": "nightscore.models.classics.networks:AVERAGE_POOL",
    "naive-bayes": "nightscore.models.classics.linear:NAIVE_BAYES",
    "tfidf": "nightscore.models.classics.linear:TFIDF",
    "bert-small": "nightscore.models.classics.bert:BERT",
}
# The default selection of `compare`: the architectures that train in minutes on a CPU.
QUICK_ARCHITECTURES = ("naive-bayes", "tfidf", "average-pool", "cnn", "word2vec-cnn", "default")


def check_architecture_name(name: str) -> None:
    """Raise InputError unless `name` is in `ARCHITECTURES`."""
    if name not in ARCHITECTURES:
        raise InputError(
            f"Unknown architecture {name!r}. Expected one of: {', '.join(ARCHITECTURES)}."
        )


def find_architecture(name: str) -> Architecture:
    """Import and return the architecture `name`."""
    check_architecture_name(name)
    architecture: Architecture = resolve_name(ARCHITECTURES[name])
    return architecture
