import numpy as np

from nightscore.models.architecture import Examples, TrainingData
from nightscore.models.loading import load_model
from nightscore.models.training import train_model

SMALL_SETTINGS = {"tokens": 14, "embedding": 8, "units": 8}


def test_stored_model_does_not_need_vector_file(tmp_path, data):
    path = tmp_path / "glove.txt"
    path.write_text("pump 1 0 -2\nvalve -1 0 2\n")
    settings = {"vectors": str(path), "tokens": 14, "epochs": 1, "learning_rate": 1e-9}
    unvalidated = TrainingData(data.train, Examples([], np.zeros(0, bool), np.zeros(0)))
    trained = train_model(unvalidated, architecture="word2vec-cnn", settings=settings)
    path.unlink()
    stored = load_model(trained.model.to_bytes()).classifier.get_parameters()
    pump = stored.arrays["0"][stored.values["words"].index("pump")]
    np.testing.assert_allclose(pump / pump[0], [1, 0, -2], atol=1e-3)
    assert trained.learning_curve[0].validation_loss is None


def test_early_stopping_uses_patience_of_two(data):
    inverted = Examples(data.validation.texts, 1 - data.validation.labels, data.validation.rating)
    settings = SMALL_SETTINGS | {"learning_rate": 0.01}
    trained = train_model(
        TrainingData(data.train, inverted), architecture="average-pool", settings=settings
    )
    assert [point.epoch for point in trained.learning_curve] == [1, 2, 3]
