import json

import numpy as np
import pytest
import safetensors.numpy

from helpers.support import generate_jargon_reviews
from nightscore.models.architecture import Examples, TrainingData


def _generate_examples(row_count, seed):
    texts, labels = zip(*generate_jargon_reviews(row_count, seed), strict=True)
    return Examples(list(texts), np.array(labels), np.full(row_count, np.nan))


@pytest.fixture(scope="session")
def data():
    return TrainingData(_generate_examples(320, seed=1), _generate_examples(40, seed=2))


@pytest.fixture(scope="session")
def test_examples():
    return _generate_examples(40, seed=3)


@pytest.fixture
def tiny_bert(tmp_path, data):
    """A checkpoint directory with random weights: one layer, two heads, width 8."""
    words = {word for text in data.train.texts for word in text.lower().split() if word.isalpha()}
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted(words)]
    block = "encoder.layer.0"
    tables = {"word": len(pieces), "position": 24, "token_type": 2}
    shapes = {
        f"embeddings.{name}_embeddings.weight": (row_count, 8) for name, row_count in tables.items()
    }
    for name, shape in {
        "embeddings.LayerNorm": (8,),
        **{f"{block}.attention.self.{part}": (8, 8) for part in ("query", "key", "value")},
        f"{block}.attention.output.dense": (8, 8),
        f"{block}.attention.output.LayerNorm": (8,),
        f"{block}.intermediate.dense": (12, 8),
        f"{block}.output.dense": (8, 12),
        f"{block}.output.LayerNorm": (8,),
    }.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.default_rng(0)
    weights = {
        f"bert.{name}": rng.normal(name.endswith("Norm.weight"), 0.3, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    config = {
        "model_type": "bert",
        "vocab_size": len(pieces),
        "hidden_size": 8,
        "intermediate_size": 12,
        "num_attention_heads": 2,
        "num_hidden_layers": 1,
        "max_position_embeddings": 24,
    }
    directory = tmp_path / "bert"
    directory.mkdir()
    (directory / "config.json").write_text(json.dumps(config))
    (directory / "vocab.txt").write_text("\n".join(pieces) + "\n")
    safetensors.numpy.save_file(weights, directory / "model.safetensors")
    return directory
