"""Fine-tunes a small pretrained BERT. The archive holds all its weights and its tokenizer."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import PositiveFloat, PositiveInt, field_validator
from tokenizers import Tokenizer

from nightscore.models.architecture import Architecture, FitResult, Parameters, TrainingData
from nightscore.models.backend.device import import_keras
from nightscore.models.classics.bert_checkpoint import (
    BertConfig,
    build_checkpoint_error,
    load_checkpoint,
)
from nightscore.models.classics.bert_network import PADDING, build_network, load_pretrained_weights
from nightscore.models.classics.keras_classifier import (
    Dropout,
    EncodedTexts,
    KerasClassifier,
    KerasSettings,
    Length,
)
from nightscore.models.classics.schedules import Schedule

_SCORING_BATCH_SIZE = 32
_TOKENIZER_BATCH_SIZE = 4096


class BertSettings(KerasSettings):
    """The hyperparameters of `bert-small`. `pretrained` is a hub name or a directory."""

    pretrained: str = "sentence-transformers/all-MiniLM-L6-v2"
    tokens: Length = 128
    dropout: Dropout = 0.1
    epochs: PositiveInt = 2
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 1e-4
    schedule: Schedule = "cosine"

    @field_validator("pretrained")
    @classmethod
    def _resolve_directory(cls, name: str) -> str:
        directory = Path(name).expanduser()
        return str(directory.resolve()) if directory.is_dir() else name


class _TextEncoder:
    def __init__(self, tokenizer: Tokenizer, length: int) -> None:
        self._tokenizer, self._length = tokenizer.compile(), length
        cls_id, sep_id = map(self._tokenizer.token_to_id, ("[CLS]", "[SEP]"))
        if cls_id is None or sep_id is None:
            raise ValueError("the vocabulary lacks [CLS] or [SEP]")
        self._cls_id, self._sep_id = cls_id, sep_id

    def __call__(self, texts: pa.Array) -> EncodedTexts:
        token_ids = np.full((len(texts), self._length), PADDING, np.int32)
        for start in range(0, len(texts), _TOKENIZER_BATCH_SIZE):
            encodings = self._tokenizer.encode_batch(
                texts[start : start + _TOKENIZER_BATCH_SIZE].to_pylist(),
                add_special_tokens=False,
                encode_special_tokens=True,
                padding=None,
                truncation=None,
            )
            for index, encoding in enumerate(encodings, start):
                ids = [self._cls_id, *self._truncate_middle(encoding.ids), self._sep_id]
                token_ids[index, : len(ids)] = ids
        return token_ids, None

    def _truncate_middle(self, ids: list[int]) -> list[int]:
        """Keep the start and the end of a long review, since either may hold its conclusion."""
        max_length = self._length - 2
        return (
            ids
            if len(ids) <= max_length
            else ids[: max_length // 4] + ids[max_length // 4 - max_length :]
        )


def _fit_bert(data: TrainingData, settings: BertSettings, parent: object, seed: int) -> FitResult:
    import_keras().utils.set_random_seed(seed)
    checkpoint = load_checkpoint(settings.pretrained)
    values = {
        "config": checkpoint.config.model_dump(),
        "tokenizer": checkpoint.tokenizer.to_str(),
        "tokens": min(settings.tokens, checkpoint.config.max_position_embeddings),
    }
    try:
        classifier = _build_classifier(values, settings.dropout)
        load_pretrained_weights(classifier.network, checkpoint.weights)
    except (KeyError, ValueError) as error:
        raise build_checkpoint_error(
            settings.pretrained, f"the files are inconsistent ({error})"
        ) from error
    return classifier.fit(data, settings)


def _restore_bert(parameters: Parameters) -> KerasClassifier:
    return _build_classifier(parameters.values, dropout=0.0).load_weights(parameters.arrays)


def _build_classifier(values: dict[str, Any], dropout: float) -> KerasClassifier:
    encode = _TextEncoder(Tokenizer.from_str(values["tokenizer"]), values["tokens"])
    network = build_network(BertConfig(**values["config"]), values["tokens"], dropout)
    return KerasClassifier(encode, network, values, _SCORING_BATCH_SIZE)


BERT = Architecture(BertSettings, _fit_bert, _restore_bert)
