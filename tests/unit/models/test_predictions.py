from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

from nightscore.models.architecture import ClassifierOutput
from nightscore.models.calibration import Calibration
from nightscore.models.model import Model
from nightscore.models.predictions import NOT_SCORED, Predictions
from nightscore.results.scoring import Prediction


class ParsingClassifier:
    """Reads each text as its own probability of positive."""

    def predict_logits(self, texts):
        return ClassifierOutput.from_log_odds(logit(np.array(texts.to_pylist(), float)))


@pytest.fixture
def parsing_model():
    return Model("parsing", [], {}, ParsingClassifier(), Calibration())


def test_probabilities_have_one_column_for_each_class(parsing_model):
    predictions = parsing_model.predict(["0.9", "", "0.2"])

    expected = [[0.1, 0.9], [np.nan, np.nan], [0.8, 0.2]]
    np.testing.assert_allclose(predictions.probabilities, expected)
    assert predictions.class_index.tolist() == [1, NOT_SCORED, 0]


def test_class_agrees_with_rounded_probability_at_threshold(parsing_model):
    table = parsing_model.predict(["0.499999", "0.4999996", "0.5"]).to_table()

    assert table["probability"].to_pylist() == [0.499999, 0.5, 0.5]
    assert table["sentiment"].to_pylist() == ["negative", "positive", "positive"]


def test_outputs_of_unscored_text_are_null(parsing_model):
    scored, unscored = parsing_model.predict(["0.6", None]).to_table().to_pylist()

    assert None not in scored.values() and scored["uncertain"]
    assert unscored == dict.fromkeys(scored) | {"status": "no_text"}


def test_threshold_moves_the_class_and_not_the_probability(parsing_model):
    model = replace(parsing_model, calibration=Calibration(threshold=0.75))

    table = model.predict(["0.1", "0.7", "0.75", "0.95"]).to_table()

    assert table["probability"].to_pylist() == [0.1, 0.7, 0.75, 0.95]
    assert table["sentiment"].to_pylist() == ["negative", "negative", "positive", "positive"]
    assert table["uncertain"].to_pylist() == [False, True, True, False]


def test_table_has_the_fields_of_prediction_even_when_empty(parsing_model):
    schema = parsing_model.predict([]).to_table().schema

    assert schema == parsing_model.predict(["0.6"]).to_table().schema
    assert [*schema.names, "passages"] == list(Prediction.model_fields)


def test_concatenated_batches_equal_one_batch(parsing_model):
    batches = [parsing_model.predict(texts) for texts in (["0.9", ""], [], ["0.2"])]

    expected = parsing_model.predict(["0.9", "", "0.2"])
    assert Predictions.concatenate(batches).to_table() == expected.to_table()
