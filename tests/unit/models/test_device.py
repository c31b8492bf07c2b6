"""Device selection and GPU failures, which are injected on the CPU."""

import os
import subprocess
import sys

import numpy as np
import pytest

from nightscore.errors import NightscoreError
from nightscore.models import loading
from nightscore.models.architecture import ClassifierOutput
from nightscore.models.backend.device import (
    import_keras,
    is_on_gpu,
    run_with_oom_backoff,
    select_device,
)
from nightscore.models.backend.gpu_parity import measure_cpu_difference
from nightscore.models.lstm import inference
from nightscore.models.lstm.classifier import LstmClassifier
from nightscore.models.lstm.runtimes import KerasRuntime
from nightscore.models.lstm.train_step import TrainStep
from nightscore.models.training import train_model


def raise_oom_error(*arguments):
    import tensorflow as tf

    raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")


def inject_oom(monkeypatch, owner, method_name, batch_argument_index, max_batch_size):
    """Make a method fail above `max_batch_size`. Return the list of the sizes that failed."""
    method, failed_sizes = getattr(owner, method_name), []

    def raise_oom_above_batch_size(*arguments):
        if (batch_size := len(arguments[batch_argument_index])) > max_batch_size:
            failed_sizes.append(batch_size)
            raise_oom_error()
        return method(*arguments)

    monkeypatch.setattr(owner, method_name, raise_oom_above_batch_size)
    return failed_sizes


def test_select_device_rejects_missing_gpu():
    if is_on_gpu():
        pytest.skip("this machine has a GPU")
    assert select_device("auto") == "cpu"
    with pytest.raises(NightscoreError, match="NIGHTSCORE_DEVICE=auto"):
        select_device("gpu")


def test_import_keras_uses_tensorflow_and_restores_environment():
    script = """
import os
from nightscore.models.backend.device import import_keras
original = dict(os.environ)
print(import_keras().backend.backend(), os.environ == original)
"""
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output == "tensorflow True\n"


def test_import_keras_rejects_another_imported_backend(monkeypatch):
    monkeypatch.setattr(import_keras().backend, "backend", lambda: "torch")
    with pytest.raises(NightscoreError, match="backend='torch'"):
        import_keras.__wrapped__()


def test_scoring_recovers_from_oom(trained, data, monkeypatch):
    expected = trained.model.predict(data.train.texts).probability
    monkeypatch.setattr(inference, "is_on_gpu", lambda: True)
    failed_sizes = inject_oom(monkeypatch, KerasRuntime, "_run_batch", -1, 20)

    model = loading.load_model(trained.model.to_bytes())
    actual = model.predict(data.train.texts, sentiment_only=True).probability

    assert failed_sizes
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_training_recovers_from_oom(data, monkeypatch):
    failed_sizes = inject_oom(monkeypatch, TrainStep, "train_on_batch", 1, 8)

    learning_curve = train_model(data, settings={"epochs": 1}).learning_curve

    assert failed_sizes
    assert learning_curve[-1].validation_accuracy == 1


def test_oom_backoff_fails_at_one_row():
    with pytest.raises(NightscoreError, match="single review"):
        run_with_oom_backoff(raise_oom_error, np.arange(4))


def test_oom_backoff_propagates_other_errors():
    with pytest.raises(ZeroDivisionError):
        run_with_oom_backoff(lambda indices: len(indices) / 0, np.arange(4))


def test_cpu_difference_is_negligible_for_correct_scores(trained):
    assert measure_cpu_difference(trained.model, ["It was superb", "It was useless"]) < 1e-4


def test_load_model_rejects_gpu_whose_scores_differ_from_cpu(trained, monkeypatch):
    predict_logits = LstmClassifier.predict_logits

    def predict_biased_logits(classifier, texts):
        return ClassifierOutput.from_log_odds(predict_logits(classifier, texts).log_odds + 1)

    monkeypatch.setattr(loading, "is_on_gpu", lambda: True)
    monkeypatch.setattr(LstmClassifier, "predict_logits", predict_biased_logits)
    with pytest.raises(NightscoreError, match=r"differ from the CPU's by 0\.\d"):
        loading.load_model(trained.model.to_bytes())
