import json
import sys

import numpy as np
import pytest
from scipy.special import erf, softmax

from nightscore.errors import InputError
from nightscore.models.classics.bert_checkpoint import load_checkpoint
from nightscore.models.classics.bert_network import PADDING, build_network, load_pretrained_weights
from nightscore.models.training import train_model


def run_reference_forward_pass(weights, ids):
    """Return the mean output of a BERT of one layer and two heads, for a text without padding."""

    def apply_dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def apply_layer_norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": range(len(ids)), "token_type": 0}
    x = sum(weights[f"embeddings.{name}_embeddings.weight"][row] for name, row in rows.items())
    x, block = apply_layer_norm(x, "embeddings"), "encoder.layer.0"
    projections = (
        np.hsplit(apply_dense(x, f"{block}.attention.self.{p}"), 2)
        for p in ("query", "key", "value")
    )
    heads = np.hstack(
        [softmax(q @ k.T / 2, axis=1) @ v for q, k, v in zip(*projections, strict=True)]
    )
    x = apply_layer_norm(
        x + apply_dense(heads, f"{block}.attention.output.dense"), f"{block}.attention.output"
    )
    inner = apply_dense(x, f"{block}.intermediate.dense")
    inner = inner * (1 + erf(inner / 2**0.5)) / 2
    return apply_layer_norm(
        x + apply_dense(inner, f"{block}.output.dense"), f"{block}.output"
    ).mean(0)


def test_network_matches_reference_forward_pass(tiny_bert):
    checkpoint, ids = load_checkpoint(str(tiny_bert)), [2, 9, 0, 14, 3]
    network = build_network(checkpoint.config, sequence_length=8, dropout=0.1)
    load_pretrained_weights(network, checkpoint.weights)
    encoder = type(network)(network.input, network.get_layer("mean").output)
    actual = encoder(np.array([ids + [PADDING] * 3]))[0]
    np.testing.assert_allclose(
        actual, run_reference_forward_pass(checkpoint.weights, ids), atol=1e-5
    )


def test_tokenizer_json_replaces_vocabulary_file(tiny_bert):
    original = load_checkpoint(str(tiny_bert)).tokenizer
    original.save(str(tiny_bert / "tokenizer.json"))
    (tiny_bert / "vocab.txt").unlink()
    tokenizer = load_checkpoint(str(tiny_bert)).tokenizer.compile()
    assert tokenizer.encode("The PUMP!").ids == [*map(tokenizer.token_to_id, ["the", "pump"]), 1]


@pytest.mark.parametrize(
    "overrides", [{"model_type": "gpt2"}, {"num_hidden_layers": 2}, {"hidden_size": 4}]
)
def test_inconsistent_checkpoint_is_rejected(tiny_bert, data, overrides):
    config = tiny_bert / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | overrides))
    with pytest.raises(InputError, match="is not a BERT"):
        train_model(data, architecture="bert-small", settings={"pretrained": str(tiny_bert)})


def test_pickled_weights_are_not_loaded(tiny_bert):
    (tiny_bert / "model.safetensors").rename(tiny_bert / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"model\.safetensors"):
        load_checkpoint(str(tiny_bert))


def test_missing_hub_dependency_names_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(InputError, match=r"nightscore\[bert\]"):
        load_checkpoint("someone/some-bert")
