import numpy as np
import pytest

from nightscore.models.architecture import Examples, TrainingData
from nightscore.models.loading import load_model
from nightscore.models.starter import read_starter_archive
from nightscore.models.training import train_model

# Positive words, negative words, subjects and the sentence template.
ENGLISH = (
    ["lovely", "superb", "delightful", "excellent"],
    ["dreadful", "broken", "useless", "horrible"],
    ["the kettle", "this blanket", "our new lamp", "the delivery", "that jacket"],
    "I think that {} was really {} when it arrived at the house",
)
CHINESE = (
    ["很好吃", "非常满意", "特别新鲜"],
    ["太难吃", "令人失望", "完全凉了"],
    ["这家的米饭", "今天的面条", "他们的饺子"],
    "我觉得{}{}，送到的时候就是这样",
)


@pytest.fixture(scope="session")
def generate_examples():
    """Return a function that generates reviews whose label depends on one word."""

    def generate(row_count, *, seed=0, positive_fraction=0.5, chinese=False):
        positive_words, negative_words, subjects, template = CHINESE if chinese else ENGLISH
        rng = np.random.default_rng(seed)
        labels = rng.permutation(row_count) < row_count * positive_fraction
        texts = [
            template.format(
                rng.choice(subjects), rng.choice(positive_words if is_positive else negative_words)
            )
            for is_positive in labels
        ]
        return Examples(texts, labels, np.full(row_count, np.nan))

    return generate


@pytest.fixture(scope="session")
def data(generate_examples):
    return TrainingData(generate_examples(120), generate_examples(30, seed=1), [])


@pytest.fixture(scope="session")
def trained(data):
    return train_model(data)


@pytest.fixture(scope="session")
def starter():
    return load_model(read_starter_archive())
