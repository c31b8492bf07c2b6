"""BERT (Devlin et al., 2019) in Keras layers, so that fine-tuning it needs no second framework."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nightscore.models.backend.device import import_keras
from nightscore.models.classics.bert_checkpoint import BertConfig

if TYPE_CHECKING:
    import keras
else:
    keras = import_keras()
layers, ops = keras.layers, keras.ops

# Not a valid token id, so the network recognises padding with any tokenizer.
PADDING = -1


class _PositionEmbedding(layers.Layer):  # type: ignore[name-defined, misc]
    def build(self, shape: tuple[int, ...]) -> None:
        self.table = self.add_weight(shape=shape[1:], initializer="zeros")

    def call(self, hidden_states: Any) -> Any:
        return hidden_states + self.table


def build_network(config: BertConfig, sequence_length: int, dropout: float) -> Any:
    """Return a model that maps token ids to one logit, by mean pooling of the last layer."""
    width, head_count = config.hidden_size, config.num_attention_heads

    def apply_layer_norm(hidden_states: Any, name: str) -> Any:
        return layers.LayerNormalization(epsilon=config.layer_norm_eps, name=name)(hidden_states)

    ids = keras.Input((sequence_length,), dtype="int32")
    is_token = ops.not_equal(ids, PADDING)
    # Frozen: they are half of a small BERT's weights, and a few thousand reviews barely alter them.
    word_embedding = layers.Embedding(config.vocab_size, width, trainable=False, name="words")
    hidden_states = _PositionEmbedding(name="positions")(word_embedding(ops.maximum(ids, 0)))
    hidden_states = layers.Dropout(dropout)(apply_layer_norm(hidden_states, "embeddings.LayerNorm"))
    for layer_index in range(config.num_hidden_layers):
        block = f"encoder.layer.{layer_index}"
        attention = layers.MultiHeadAttention(
            head_count, width // head_count, name=f"{block}.attention"
        )
        sublayer_output = attention(
            hidden_states, hidden_states, attention_mask=ops.expand_dims(is_token, 1)
        )
        hidden_states = hidden_states + layers.Dropout(dropout)(sublayer_output)
        hidden_states = apply_layer_norm(hidden_states, f"{block}.attention.output.LayerNorm")
        sublayer_output = layers.Dense(
            config.intermediate_size, config.hidden_act, name=f"{block}.intermediate.dense"
        )(hidden_states)
        sublayer_output = layers.Dense(width, name=f"{block}.output.dense")(sublayer_output)
        hidden_states = apply_layer_norm(
            hidden_states + layers.Dropout(dropout)(sublayer_output), f"{block}.output.LayerNorm"
        )
    pooled = layers.GlobalAveragePooling1D(name="mean")(hidden_states, mask=is_token)
    return keras.Model(ids, layers.Dense(1, name="head")(layers.Dropout(dropout)(pooled)))


def load_pretrained_weights(network: Any, weights: Mapping[str, NDArray[Any]]) -> None:
    """Load every layer but the head. The checkpoint has the same names and transposed kernels."""
    for layer in network.layers:
        if not layer.weights or layer.name == "head":
            continue
        if layer.name == "words":
            arrays = [weights["embeddings.word_embeddings.weight"]]
        elif layer.name == "positions":
            positions = weights["embeddings.position_embeddings.weight"][: layer.table.shape[0]]
            # A review is always the first of BERT's two segments.
            arrays = [positions + weights["embeddings.token_type_embeddings.weight"][0]]
        else:
            parts = [""]
            if isinstance(layer, layers.MultiHeadAttention):
                parts = [".self.query", ".self.key", ".self.value", ".output.dense"]
            names = (f"{layer.name}{part}.{kind}" for part in parts for kind in ("weight", "bias"))
            arrays = [weights[name].T for name in names]
        pairs = zip(arrays, layer.weights, strict=True)
        layer.set_weights(
            [array.astype(np.float32).reshape(variable.shape) for array, variable in pairs]
        )
