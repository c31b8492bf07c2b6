"""Distil the teacher's labels into LSTM networks that share one embedding table.

    python student.py WORK_DIRECTORY OUTPUT_DIRECTORY TRAINING_SECONDS NETWORK...

Each NETWORK is NAME=FILTERS,STRIDE,UNITS,LAYERS, with a stride of 2, 4 or 8. Weights are saved in
Keras layouts. Training resumes from any weights in OUTPUT_DIRECTORY.
"""

import sys
import time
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
    TOPIC,
    TOPIC_LABELS,
    TokenStore,
    make_batches,
    to_device,
)
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional

MAX_TOKENS, UNKNOWN, TEMPERATURE = 1024, 1, 2.0
rng = np.random.default_rng(0)


class Network(nn.Module):
    """Convolution, max pooling over `stride` tokens, BiLSTM, a review head and a step head."""

    def __init__(
        self, embedding_size: int, filters: int, stride: int, units: int, layers: int
    ) -> None:
        super().__init__()
        self.stride, self.dropout = stride, 0.15 if units > 128 else 0.05
        self.convolution = nn.Linear(3 * embedding_size, filters)
        self.lstm = nn.LSTM(
            filters,
            units,
            layers,
            batch_first=True,
            bidirectional=True,
            dropout=self.dropout if layers > 1 else 0,
        )
        self.review_head = nn.Linear(2 * units, TOPIC.start)
        self.step_head = nn.Linear(2 * units, 1 + len(TOPIC_LABELS))
        self.step_head.bias.data[1:] = -5.0

    def forward(self, vectors: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return review logits and step logits. All rows must have the same number of steps."""
        padded = functional.pad(vectors, (0, 0, 1, 1 + -vectors.shape[1] % self.stride))
        windows = torch.cat([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], dim=-1)
        features = self.convolution(windows).unflatten(1, (-1, self.stride)).amax(2).relu()
        states, _ = self.lstm(functional.dropout(features, self.dropout, self.training))
        step_logits = self.step_head(states).float()
        review_logits = self.review_head(
            functional.dropout(states.amax(1), self.dropout, self.training)
        ).float()
        return torch.cat([review_logits, step_logits[..., 1:].amax(1)], dim=1), step_logits

    def import_weights(self, weights: dict[str, torch.Tensor]) -> None:
        state = {
            "convolution.weight": weights["convolution.kernel"].flatten(0, 1).T,
            "convolution.bias": weights["convolution.bias"],
        }
        for layer in range(self.lstm.num_layers):
            for direction, suffix in (("forward", ""), ("backward", "_reverse")):
                kernel, recurrent, bias = (
                    weights[f"lstm{layer}.{direction}.{part}"]
                    for part in ("kernel", "recurrent_kernel", "bias")
                )
                parts = {
                    "weight_ih": kernel.T,
                    "weight_hh": recurrent.T,
                    "bias_ih": bias / 2,
                    "bias_hh": bias / 2,
                }
                state |= {f"lstm.{part}_l{layer}{suffix}": value for part, value in parts.items()}
        for name in ("review_head", "step_head"):
            state |= {
                f"{name}.weight": weights[f"{name}.kernel"].T,
                f"{name}.bias": weights[f"{name}.bias"],
            }
        self.load_state_dict(state)

    def export_weights(self) -> dict[str, torch.Tensor]:
        weights = {
            "convolution.kernel": self.convolution.weight.T.unflatten(0, (3, -1)),
            "convolution.bias": self.convolution.bias,
        }
        for layer in range(self.lstm.num_layers):
            for direction, suffix in (("forward", ""), ("backward", "_reverse")):
                kernel, recurrent, *biases = (
                    getattr(self.lstm, f"{part}_l{layer}{suffix}")
                    for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
                )
                prefix = f"lstm{layer}.{direction}"
                weights |= {
                    f"{prefix}.kernel": kernel.T,
                    f"{prefix}.recurrent_kernel": recurrent.T,
                    f"{prefix}.bias": sum(biases),
                }
        for name in ("review_head", "step_head"):
            weights |= {
                f"{name}.kernel": getattr(self, name).weight.T,
                f"{name}.bias": getattr(self, name).bias,
            }
        return {name: weight.detach().half().contiguous().cpu() for name, weight in weights.items()}


def load_table(directory: Path) -> torch.Tensor:
    """Return the dequantized embedding table."""
    saved = load_file(directory / "embeddings.safetensors")
    return (saved["values"].float() * saved["scales"].float()).to(DEVICE)


def load_network(directory: Path, name: str) -> Network:
    """Return a saved network in evaluation mode, with the sizes that its tensors have."""
    path = directory / f"{name}.safetensors"
    weights = load_file(path)
    with safe_open(path, "pt") as file:
        stride = int(file.metadata()["stride"])
    _, embedding_size, filters = weights["convolution.kernel"].shape
    units = len(weights["lstm0.forward.recurrent_kernel"])
    layers = sum(key.endswith("forward.bias") for key in weights)
    network = Network(embedding_size, filters, stride, units, layers)
    network.import_weights(weights)
    return network.to(DEVICE).eval()


def save_weights(directory: Path, table: torch.Tensor, networks: nn.ModuleDict) -> None:
    """Write the embedding table as int8 with a scale for each row, and the networks as float16."""
    directory.mkdir(exist_ok=True)
    scales = (table.detach().abs().amax(1, keepdim=True) / 127).clamp(min=1e-4).half()
    quantized = (table.detach() / scales).round().clamp(-127, 127).to(torch.int8)
    save_file(
        {"values": quantized.cpu(), "scales": scales.cpu()}, directory / "embeddings.safetensors"
    )
    for name, network in networks.items():
        save_file(
            network.export_weights(),
            directory / f"{name}.safetensors",
            {"stride": str(network.stride)},
        )


def gather_positions(starts: np.ndarray, lengths: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    """Return token positions and a validity mask. Longer rows lose their first tokens."""
    width = min(max(int(lengths.min()) + int(lengths.min()) % 2, 2), MAX_TOKENS)
    kept = np.minimum(lengths, width)
    position = torch.arange(width, device=DEVICE)[None]
    is_token = position < to_device(kept)[:, None]
    return (to_device(starts + lengths - kept)[:, None] + position) * is_token, is_token


def compute_sentiment_loss(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    soft_target = (target / TEMPERATURE).sigmoid()
    return (
        functional.binary_cross_entropy_with_logits(
            logits / TEMPERATURE, soft_target, reduction="none"
        )
        * TEMPERATURE**2
    )


def compute_topic_loss(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    return functional.binary_cross_entropy_with_logits(
        logits, target.sigmoid(), reduction="none"
    ).sum(-1)


def compute_review_loss(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    return (
        compute_sentiment_loss(logits[:, SENTIMENT], target[:, SENTIMENT]).mean()
        + 0.5 * functional.cross_entropy(logits[:, TONE], target[:, TONE].softmax(1))
        + 0.5 * functional.cross_entropy(logits[:, STARS], target[:, STARS].softmax(1))
        + 0.25 * compute_topic_loss(logits[:, TOPIC], target[:, TOPIC]).mean()
    )


def compute_sentence_loss(
    step_logits: torch.Tensor, step_sentences: torch.Tensor, sentence_logits: torch.Tensor
) -> torch.Tensor:
    """Compare each sentence's mean sentiment and maximum topic logits with the teacher's."""
    is_first = functional.pad(
        step_sentences[:, 1:] != step_sentences[:, :-1], (1, 0), value=True
    ).flatten()
    segment, flat = is_first.cumsum(0) - 1, step_logits.flatten(0, 1)
    zeros = torch.zeros_like(flat)
    sentiment = zeros[:, 0].scatter_reduce(0, segment, flat[:, 0], "mean", include_self=False)
    topic_index = segment[:, None].expand(-1, len(TOPIC_LABELS))
    topics = zeros[:, 1:].scatter_reduce(0, topic_index, flat[:, 1:], "amax", include_self=False)
    sentence = torch.zeros_like(segment).scatter(0, segment, step_sentences.flatten())
    target, is_used = (
        sentence_logits[sentence].float(),
        torch.arange(len(flat), device=DEVICE) <= segment[-1],
    )
    losses = 0.5 * compute_sentiment_loss(sentiment, target[:, 0]) + 0.5 * compute_topic_loss(
        topics, target[:, TOPIC]
    )
    return (losses * is_used).sum() / is_used.sum()


def train_students(
    embedding: nn.Embedding,
    networks: nn.ModuleDict,
    work_directory: Path,
    is_train: np.ndarray,
    store: TokenStore,
    seconds: float,
) -> None:
    review_logits, sentence_logits = (
        np.load(work_directory / f"{n}_logits.npy") for n in ("review", "sentence")
    )
    review_count, sentence_count = len(review_logits), len(sentence_logits)
    sentence_logits = torch.from_numpy(sentence_logits).to(DEVICE)
    sentence_counts = np.diff(store.review_offsets)
    # A review has the topics of its sentences.
    owner = torch.repeat_interleave(torch.tensor(sentence_counts, device=DEVICE))
    targets = torch.cat([torch.from_numpy(review_logits).to(DEVICE), sentence_logits])
    targets[:review_count, TOPIC] = (
        targets[:review_count, TOPIC]
        .float()
        .scatter_reduce(
            0,
            owner[:, None].expand(-1, len(TOPIC_LABELS)),
            sentence_logits[:, TOPIC].float(),
            "amax",
            include_self=False,
        )
        .half()
    )
    spans = zip(store.get_review_spans(), store.get_sentence_spans(), strict=True)
    starts, lengths = (np.concatenate(pair) for pair in spans)
    token_sentences = torch.repeat_interleave(
        torch.tensor(lengths[review_count:], device=DEVICE)
    ).int()
    reviews = np.flatnonzero(is_train & (lengths[:review_count] > 0))
    is_extra = np.repeat(is_train & (sentence_counts > 1), sentence_counts) & (
        lengths[review_count:] > 0
    )
    sentences = review_count + np.arange(sentence_count)[is_extra]

    groups = [
        {"params": embedding.parameters(), "weight_decay": 0.0},
        {"params": networks.parameters()},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.03, fused=True)
    scaler = torch.amp.GradScaler(DEVICE, init_scale=1024, enabled=DEVICE == "cuda")
    started, step, epoch = time.time(), 0, 0
    while time.time() - started < seconds:
        rows = np.concatenate([reviews, rng.choice(sentences, len(sentences) // 5, replace=False)])
        for batch in make_batches(np.minimum(lengths[rows], MAX_TOKENS), 131_072, 4096, rng):
            if (progress := (time.time() - started) / seconds) >= 1:
                break
            for group, learning_rate in zip(optimizer.param_groups, (8e-3, 2e-3), strict=True):
                group["lr"] = learning_rate * min((step + 1) / 100, 1, 1.4 * (1 - progress))
            positions, is_token = gather_positions(starts[rows[batch]], lengths[rows[batch]])
            ids = store.ids[positions].long()
            ids = ids.masked_fill(torch.rand(ids.shape, device=DEVICE) < 0.01, UNKNOWN) * is_token
            target = targets[to_device(rows[batch])].float()
            last_position = positions.amax(1, keepdim=True)
            position_sentences = token_sentences[
                torch.where(is_token, positions, last_position)
            ].long()
            vectors, losses = functional.dropout(embedding(ids), 0.1), []
            for network in networks.values():
                with torch.autocast(DEVICE, torch.float16, enabled=DEVICE == "cuda"):
                    logits, step_logits = network(vectors)
                middles = (
                    torch.arange(step_logits.shape[1], device=DEVICE) * network.stride
                    + (network.stride - 1) // 2
                )
                step_sentences = position_sentences[:, middles.clamp(max=ids.shape[1] - 1)]
                losses.append(
                    compute_review_loss(logits, target)
                    + compute_sentence_loss(step_logits, step_sentences, sentence_logits)
                )
            scaler.scale(sum(losses)).backward()
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_([*embedding.parameters(), *networks.parameters()], 2.0)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
            step += 1
        epoch += 1
        print(
            f"epoch {epoch}, step {step}, {time.time() - started:.0f} s,",
            [round(x.item(), 3) for x in losses],
            flush=True,
        )


@torch.inference_mode()
def predict_logits(
    table: torch.Tensor,
    network: Network,
    store: TokenStore,
    starts: np.ndarray,
    lengths: np.ndarray,
) -> np.ndarray:
    logits = np.zeros((len(starts), LOGIT_COUNT), np.float16)
    step_counts = -(-np.clip(lengths, 1, MAX_TOKENS) // 2)
    for step_count in np.unique(step_counts):
        rows = np.flatnonzero(step_counts == step_count)
        positions, is_token = gather_positions(starts[rows], lengths[rows])
        logits[rows] = network(table[store.ids[positions].long() * is_token])[0].cpu().numpy()
    return logits


def main(
    work_directory: Path, output_directory: Path, seconds: float, specifications: list[str]
) -> None:
    torch.manual_seed(0)
    is_train = (
        pd.read_parquet(work_directory / "corpus.parquet", columns=["split"]).split == "train"
    ).to_numpy()
    store = TokenStore.load(work_directory, "student")
    initial = torch.from_numpy(np.load(work_directory / "initial_embeddings.npy")).float()
    initial[:2] = 0
    embedding = nn.Embedding.from_pretrained(initial, freeze=False, padding_idx=0).to(DEVICE)
    networks = nn.ModuleDict(
        {
            name: Network(initial.shape[1], *map(int, sizes.split(",")))
            for name, sizes in (specification.split("=") for specification in specifications)
        }
    ).to(DEVICE)
    if (output_directory / "embeddings.safetensors").exists():
        embedding.weight.data.copy_(load_table(output_directory))
        for name, network in networks.items():
            network.import_weights(load_file(output_directory / f"{name}.safetensors"))
    train_students(embedding, networks, work_directory, is_train, store, seconds)

    save_weights(output_directory, embedding.weight, networks)
    table = load_table(output_directory)
    starts, lengths = (array[~is_train] for array in store.get_review_spans())
    for name, network in networks.eval().items():
        logits = predict_logits(table, network, store, starts, lengths)
        np.save(output_directory / f"{name}_test_logits.npy", logits)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]), sys.argv[4:])
