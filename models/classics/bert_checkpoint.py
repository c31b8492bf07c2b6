"""Loads a pretrained BERT from a directory or the Hugging Face hub. No file of it can run code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, PositiveFloat, PositiveInt, ValidationError
from safetensors import SafetensorError
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from nightscore.errors import InputError

_CHECKPOINT_FILES = [
    "config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
]


class BertConfig(BaseModel):
    """The fields of config.json that define the network."""

    model_type: Literal["bert"] = "bert"
    hidden_act: Literal["gelu", "relu"] = "gelu"
    position_embedding_type: Literal["absolute"] = "absolute"
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_attention_heads: PositiveInt
    num_hidden_layers: PositiveInt
    max_position_embeddings: PositiveInt
    layer_norm_eps: PositiveFloat = 1e-12


@dataclass(frozen=True)
class Checkpoint:
    """A pretrained BERT, with its weights by normalised name."""

    config: BertConfig
    tokenizer: Tokenizer
    weights: dict[str, NDArray[Any]]


def load_checkpoint(name: str) -> Checkpoint:
    """Load the checkpoint in the directory `name`, or else download the hub model `name`."""
    directory = Path(name) if Path(name).is_dir() else _download_checkpoint(name)
    try:
        config = BertConfig.model_validate_json((directory / "config.json").read_bytes())
        weights = safetensors.numpy.load_file(directory / "model.safetensors")
        return Checkpoint(
            config,
            _load_tokenizer(directory),
            {_normalize_weight_name(k): v for k, v in weights.items()},
        )
    except ValidationError as error:
        detail = error.errors()[0]
        raise build_checkpoint_error(
            name, " ".join(map(str, [*detail["loc"], detail["msg"]]))
        ) from error
    except (OSError, ValueError, TypeError, SafetensorError) as error:
        raise build_checkpoint_error(name, str(error)) from error


def build_checkpoint_error(name: str, cause: str) -> InputError:
    """Return the error for a checkpoint that cannot be used."""
    return InputError(
        f"pretrained={name!r} is not a BERT checkpoint with config.json, model.safetensors "
        f"and tokenizer.json or vocab.txt: {cause}"
    )


def _download_checkpoint(name: str) -> Path:
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise InputError(f"To download {name}, install nightscore[bert].") from None
    try:
        return Path(snapshot_download(name, allow_patterns=_CHECKPOINT_FILES))
    except (OSError, ValueError) as error:
        raise InputError(
            f"pretrained={name!r} is not a directory and could not be downloaded "
            f"({type(error).__name__})."
        ) from error


def _load_tokenizer(directory: Path) -> Tokenizer:
    if (tokenizer_path := directory / "tokenizer.json").exists():
        return Tokenizer.from_file(str(tokenizer_path))
    config_path = directory / "tokenizer_config.json"
    lowercase = not config_path.exists() or json.loads(config_path.read_bytes()).get(
        "do_lower_case", True
    )
    pieces = (directory / "vocab.txt").read_text("utf-8").removesuffix("\n").split("\n")
    tokenizer = Tokenizer(models.WordPiece({piece: index for index, piece in enumerate(pieces)}))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def _normalize_weight_name(name: str) -> str:
    """Remove the prefix of a checkpoint with a head, and convert TensorFlow's legacy names."""
    return name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")
