"""Fine-tune XLM-RoBERTa on sentiment, tone, stars and topics; label every review and sentence.

python teacher.py WORK_DIRECTORY TEACHER_DIRECTORY TRAINING_SECONDS EMBEDDING_SIZE
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import (
    DEVICE,
    LOGIT_COUNT,
    SENTIMENT,
    STARS,
    TONE,
    TONES,
    TOPIC,
    TOPIC_LABELS,
    TokenStore,
    make_batches,
    to_device,
)
from tokenizers import Tokenizer
from torch.nn import functional
from transformers import AutoModel

BOS, PAD, EOS = 0, 1, 2
MAX_TOKENS, HEAD_TOKENS = 510, 128
rng = np.random.default_rng(0)


def gather_inputs(ids: torch.Tensor, starts: np.ndarray, lengths: np.ndarray) -> torch.Tensor:
    """Build padded inputs. A span over MAX_TOKENS keeps its first HEAD_TOKENS and its end."""
    width = -(-(min(int(lengths.max()), MAX_TOKENS) + 2) // 8) * 8
    start, length = to_device(starts)[:, None], to_device(lengths)[:, None]
    kept = length.clamp(max=MAX_TOKENS)
    position = torch.arange(-1, width - 1, device=DEVICE)[None]
    index = start + position + (position >= HEAD_TOKENS) * (length - kept)
    inputs = ids[index.clamp(0, len(ids) - 1)].long()
    inputs = inputs.masked_fill(position > kept, PAD).masked_fill(position == kept, EOS)
    return inputs.masked_fill(position < 0, BOS)


class Teacher(torch.nn.Module):
    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(
            directory,
            add_pooling_layer=False,
            dtype=torch.float32,
            attention_probs_dropout_prob=0.0,
        )
        # Frozen word embeddings keep the languages aligned.
        self.encoder.embeddings.word_embeddings.requires_grad_(False)
        self.head = torch.nn.Linear(self.encoder.config.hidden_size, LOGIT_COUNT)
        torch.nn.init.zeros_(self.head.weight)
        self.head.bias.data[TOPIC] = -4.0

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        mask = inputs != PAD
        states = self.encoder(inputs, attention_mask=mask).last_hidden_state.float()
        pooled = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        with torch.autocast(DEVICE, enabled=False):
            return self.head(pooled)


def build_targets(corpus: pd.DataFrame) -> dict[str, torch.Tensor]:
    """Return the targets by task, with -1 where a row has none."""
    sentiment = corpus.label.map({"negative": 0.0, "positive": 1.0}).astype(float)
    from_tone = corpus.tone.map({"negative": 0.0, "neutral": 0.5, "positive": 1.0}).astype(float)
    topics = np.full((len(corpus), len(TOPIC_LABELS)), -1, np.int8)
    for row, labels in corpus.topics.dropna().items():
        topics[row] = [label in labels.split() for label in TOPIC_LABELS]
    tone = corpus.tone.map({name: index for index, name in enumerate(TONES)}).astype(float)
    targets = {
        "sentiment": sentiment.fillna(from_tone).fillna(-1).to_numpy(np.float32),
        "tone": tone.fillna(-1).to_numpy(np.int64),
        "stars": (corpus.stars.astype(float) - 1).fillna(-1).to_numpy(np.int64),
        "topics": topics,
    }
    return {name: torch.tensor(values, device=DEVICE) for name, values in targets.items()}


def compute_loss(logits: torch.Tensor, targets: dict[str, torch.Tensor]) -> torch.Tensor:
    def binary_loss(inputs: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        losses = functional.binary_cross_entropy_with_logits(
            inputs, target.clamp(min=0), reduction="none"
        )
        return (losses * (target >= 0)).sum()

    total = (
        binary_loss(logits[:, SENTIMENT][:, 0], targets["sentiment"])
        + 0.5
        * functional.cross_entropy(
            logits[:, STARS], targets["stars"], ignore_index=-1, reduction="sum"
        )
        + 0.5
        * functional.cross_entropy(
            logits[:, TONE], targets["tone"], ignore_index=-1, reduction="sum"
        )
        + 0.5 * binary_loss(logits[:, TOPIC], targets["topics"].float())
    )
    return total / len(logits)


def cycle_batches(rows: np.ndarray, lengths: np.ndarray, max_rows: int) -> Iterator[np.ndarray]:
    while True:
        for batch in make_batches(np.minimum(lengths[rows], MAX_TOKENS) + 2, 14_000, max_rows, rng):
            yield rows[batch]


def train_teacher(model: Teacher, corpus: pd.DataFrame, store: TokenStore, seconds: float) -> None:
    starts, lengths = store.get_review_spans()
    targets, is_train = build_targets(corpus), corpus.split == "train"
    is_rated = is_train & corpus.label.notna()
    # IMDB is drawn four times as often as the other rated reviews.
    repeats = is_rated * (1 + 3 * (corpus.corpus == "imdb"))
    rated = cycle_batches(np.repeat(np.arange(len(corpus)), repeats), lengths, 256)
    topical = cycle_batches(np.flatnonzero(is_train & corpus.topics.notna()), lengths, 96)
    streams = [rated, rated, topical, rated, rated]

    encoder_parameters = [p for p in model.encoder.parameters() if p.requires_grad]
    groups = [{"params": encoder_parameters}, {"params": model.head.parameters()}]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), eps=1e-6, fused=True)
    model.train()
    started, step, token_count = time.time(), 0, 0
    while (progress := (time.time() - started) / seconds) < 1:
        scale = min((step + 1) / 200, 1 - progress)
        for group, learning_rate in zip(optimizer.param_groups, (2.2e-5, 1.5e-3), strict=True):
            group["lr"] = learning_rate * scale
        rows = next(streams[step % len(streams)])
        inputs, index = gather_inputs(store.ids, starts[rows], lengths[rows]), to_device(rows)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=DEVICE == "cuda"):
            logits = model(inputs)
        loss = compute_loss(logits, {name: target[index] for name, target in targets.items()})
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        step, token_count = step + 1, token_count + inputs.numel()
        if step % 400 in (1, 2):
            print(
                f"step {step}, {token_count} tokens, {progress:.0%}, loss {loss.item():.3f}",
                flush=True,
            )
    print(f"trained {step} steps on {token_count} tokens", flush=True)


@torch.inference_mode()
def predict_logits(
    model: Teacher, ids: torch.Tensor, starts: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    logits = torch.zeros((len(starts), LOGIT_COUNT), dtype=torch.float16, device=DEVICE)
    for rows in make_batches(np.minimum(lengths, MAX_TOKENS) + 2, 65_536, 4096, rng):
        logits[to_device(rows)] = model(gather_inputs(ids, starts[rows], lengths[rows])).half()
    return logits.cpu().numpy()


@torch.inference_mode()
def embed_pieces(model: Teacher, tokenizer: Tokenizer, pieces: list[str], size: int) -> np.ndarray:
    """Return initial student embeddings: a PCA of four teacher layers' states for each piece."""
    encodings = tokenizer.encode_batch(
        [p.removeprefix("##") for p in pieces], add_special_tokens=False
    )
    lengths = np.array([len(encoding.ids) for encoding in encodings])
    ids = torch.tensor([i for encoding in encodings for i in encoding.ids], device=DEVICE)
    starts, parts = lengths.cumsum() - lengths, []
    for first in range(0, len(pieces), 2048):
        inputs = gather_inputs(ids, starts[first : first + 2048], lengths[first : first + 2048])
        layers = model.encoder(
            inputs, attention_mask=inputs != PAD, output_hidden_states=True
        ).hidden_states
        mask = (inputs > EOS)[..., None]
        depths = np.linspace(0, len(layers) - 1, 4).astype(int)
        states = torch.cat([layers[depth].float() for depth in depths], dim=-1)
        parts.append((states * mask).sum(1) / mask.sum(1).clamp(min=1))
    features = torch.cat(parts)
    features = (features - features.mean(0)) / (features.std(0) + 1e-6)
    left, singular_values, _ = torch.svd_lowrank(features, q=size + 16, niter=4)
    vectors = left[:, :size] * singular_values[:size].sqrt()
    return (vectors / vectors.std()).half().cpu().numpy()


def main(
    work_directory: Path, teacher_directory: Path, seconds: float, embedding_size: int
) -> None:
    torch.manual_seed(0)
    torch.backends.cuda.enable_cudnn_sdp(False)  # cuDNN attention compiles once for each shape
    corpus = pd.read_parquet(work_directory / "corpus.parquet")
    store, model = TokenStore.load(work_directory, "teacher"), Teacher(teacher_directory).to(DEVICE)
    train_teacher(model, corpus, store, seconds)
    model.eval()
    if DEVICE == "cuda":
        model.encoder.bfloat16()

    pieces = json.loads((work_directory / "vocabulary.json").read_text("utf-8"))
    tokenizer = Tokenizer.from_file(str(teacher_directory / "tokenizer.json"))
    np.save(
        work_directory / "initial_embeddings.npy",
        embed_pieces(model, tokenizer, pieces, embedding_size),
    )
    review_logits = predict_logits(model, store.ids, *store.get_review_spans())
    np.save(work_directory / "review_logits.npy", review_logits)
    print("labelled the reviews", flush=True)

    sentence_counts = np.diff(store.review_offsets)
    sentence_logits = np.repeat(review_logits, sentence_counts, axis=0)
    # A review of one sentence is labelled already, and IMDB test needs no sentence labels.
    is_pending = np.repeat(
        (sentence_counts > 1) & (corpus.corpus != "imdb_test").to_numpy(), sentence_counts
    )
    starts, lengths = store.get_sentence_spans()
    sentence_logits[is_pending] = predict_logits(
        model, store.ids, starts[is_pending], lengths[is_pending]
    )
    np.save(work_directory / "sentence_logits.npy", sentence_logits)
    print("labelled the sentences", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4]))
