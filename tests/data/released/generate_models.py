"""Write a tiny archive of each architecture, and its probabilities. See README.md."""

import csv
import json
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy

from nightscore.models.catalogue import ARCHITECTURES
from nightscore.models.interface import Examples, TrainingData
from nightscore.models.loading import load_model
from nightscore.models.training import train

OUTPUT_DIRECTORY = Path(__file__).parent / "models"
TEXTS = [
    "I love this app, it works perfectly and saves me time every week.",
    "The battery drains in an hour and the connection drops all the time.",
    "It isn't bad, but I wouldn't buy it again at this price.",
    "GREAT lamp!!! <br />Bright &amp; sturdy, and it looks good on the desk 🙂",
    "The kettle in our café stopped working after 3 days, and they refused a refund.",
    "The pillow arrived on time and I have slept on it since. " * 12 + "My neck hurts.",
]


def read_examples(rows):
    ratings = np.array([int(row["rating"]) for row in rows])
    texts = [f"{row['title']}\n{row['review']}" for row in rows]
    return Examples(texts, ratings > 3, (ratings - 1) / 4)


def write_bert_checkpoint(directory, texts):
    """Write a checkpoint with random weights: one layer, two heads, width 8."""
    words = {word for text in texts for word in text.lower().split() if word.isalpha()}
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted(words)]
    block = "encoder.layer.0"
    tables = {"word": len(pieces), "position": 24, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (rows, 8) for name, rows in tables.items()}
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
    (directory / "config.json").write_text(json.dumps(config))
    (directory / "vocab.txt").write_text("\n".join(pieces) + "\n")
    safetensors.numpy.save_file(weights, directory / "model.safetensors")


def write_archives(checkpoint_directory):
    with (Path(__file__).parents[3] / "examples/reviews.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["review"] and row["rating"] != "3"]
    data = TrainingData(read_examples(rows[40:]), read_examples(rows[:40]))
    write_bert_checkpoint(checkpoint_directory, data.train.texts)
    common = {"embedding": 8, "units": 8, "learning_rate": 0.02, "batch_size": 16}
    settings = {
        "default": common | {"filters": 8, "vocabulary_size": 2000, "word_learning_rate": 0.02},
        "tfidf": {},
        "naive-bayes": {},
        "bert-small": {"pretrained": str(checkpoint_directory), "epochs": 5, "learning_rate": 0.01},
    }
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    probabilities = {}
    for name in ARCHITECTURES:
        chosen = settings.get(name, common | {"tokens": 24, "epochs": 3})
        content = train(data, architecture=name, settings=chosen).model.to_bytes()
        (OUTPUT_DIRECTORY / f"{name}.zip").write_bytes(content)
        probabilities[name] = load_model(content).predict(TEXTS).probability.tolist()
        print(name, np.round(probabilities[name], 3), flush=True)
    expected = {"texts": TEXTS, "probabilities": probabilities}
    (OUTPUT_DIRECTORY / "expected.json").write_text(
        json.dumps(expected, indent=2, allow_nan=False) + "\n"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary_directory:
        write_archives(Path(temporary_directory))
