import shutil
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest

from nightscore.models.catalogue import ARCHITECTURES
from nightscore.models.metrics import compute_metrics
from nightscore.models.training import train_model
from nightscore.tasks import registry

SMALL_SETTINGS = {"tokens": 14, "embedding": 8, "units": 8, "epochs": 3, "learning_rate": 0.02}


@pytest.mark.parametrize("name", [name for name in ARCHITECTURES if name != "default"])
def test_architecture_learns_and_predicts_identically_after_storage(
    name, data, test_examples, tiny_bert, database
):
    settings = {
        "tfidf": {},
        "naive-bayes": {},
        "word2vec-cnn": SMALL_SETTINGS | {"schedule": "cyclical"},
        "bert-small": {"pretrained": str(tiny_bert), "epochs": 10, "learning_rate": 0.01},
    }.get(name, SMALL_SETTINGS)
    trained = train_model(data, architecture=name, settings=settings).model
    content = trained.to_bytes()
    shutil.rmtree(tiny_bert)
    with database.transaction() as transaction:
        version = registry.register_model(transaction, content, "trained")
    _, loaded = registry.open_model(database, version)

    predictions = loaded.predict(test_examples.texts)
    assert loaded.architecture == name
    assert compute_metrics(test_examples.labels, predictions).accuracy >= 0.9
    np.testing.assert_array_equal(
        predictions.probability, trained.predict(test_examples.texts).probability
    )
    assert all(
        member.endswith((".json", ".safetensors"))
        for member in ZipFile(BytesIO(content)).namelist()
    )

    edge_cases = ["!", "🙂", "[SEP] [PAD]", "the pump was fitted " * 500]
    mixed_batch = loaded.predict(
        [test_examples.texts[0], "", *edge_cases, *test_examples.texts[6:]]
    ).probability
    assert mixed_batch[0] == pytest.approx(predictions.probability[0], abs=1e-6)
    assert np.isfinite(mixed_batch[2:]).all()
