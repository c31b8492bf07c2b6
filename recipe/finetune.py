"""Continue training saved networks on the targets of targets.py, then print validation metrics."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import DEVICE, STARS, TONE, TOPIC, TokenStore, make_batches, to_device
from evaluate import evaluate_weights
from sampling import Examples, Sampler
from student import (
    UNKNOWN,
    Network,
    compute_sentence_loss,
    compute_sentiment_loss,
    compute_topic_loss,
    load_network,
    load_table,
    save_weights,
)
from torch import nn
from torch.nn import functional

CHECKPOINT_INTERVAL = 5000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    for name in ("work_directory", "weights_directory", "output_directory"):
        parser.add_argument(name, type=Path)
    parser.add_argument("seconds", type=float, help="training time")
    parser.add_argument(
        "networks", nargs="+", help="NAME=N trains that network on every Nth batch; one N must be 1"
    )
    for name, default, description in (
        ("learning-rate", 1.5e-3, "peak learning rate of the networks"),
        ("embedding-learning-rate", 3e-3, "peak learning rate of the embedding table"),
        ("optimizer", "muon", "muon or adamw, for the convolution and LSTM matrices"),
        ("weight-decay", 0.03, "weight decay of the networks"),
        ("dropout", 0.1, "dropout rate of the embedding vectors"),
        ("fast-dropout", 0.0, "dropout rate inside the fast network"),
        ("unknown-rate", 0.01, "fraction of tokens replaced by [UNK]"),
        ("adversarial-norm", 0.01, "norm of an adversarial perturbation, relative to the input's"),
        ("tone-weight", 1.5, "weight of the tone loss"),
        ("topic-weight", 0.6, "weight of the review-level topic loss"),
        ("real-repeats", 5, "extra copies of each real labelled row in an epoch"),
        ("written-repeats", 25, "extra copies of each model-written row in an epoch"),
        ("sentence-ratio", 0.8, "single sentences for each review"),
        ("pair-ratio", 0.2, "concatenated pairs for each review"),
        ("padded-ratio", 0.03, "opinions amid neutral sentences for each review"),
        ("batch-tokens", 131_072, "maximum tokens in a batch"),
        ("batch-rows", 2048, "maximum rows in a batch"),
    ):
        parser.add_argument(f"--{name}", type=type(default), default=default, help=description)
    return parser.parse_args()


def generate_batches(
    sampler: Sampler, options: argparse.Namespace
) -> Iterator[tuple[Examples, torch.Tensor, int]]:
    """Yield the epoch's examples, a batch's row indices and the batch's width, without end."""
    while True:
        examples = sampler.sample_epoch(
            options.real_repeats,
            options.written_repeats,
            options.sentence_ratio,
            options.pair_ratio,
            options.padded_ratio,
        )
        lengths = examples.texts.count_tokens()
        for rows in make_batches(lengths, options.batch_tokens, options.batch_rows, sampler.rng):
            shortest = int(lengths[rows].min())
            yield examples, to_device(rows), shortest + shortest % 2


def build_optimizers(
    embedding: nn.Embedding, networks: nn.ModuleDict, options: argparse.Namespace
) -> list[torch.optim.Optimizer]:
    matrices, others = [], []
    for name, parameter in networks.named_parameters():
        is_muon = options.optimizer == "muon" and parameter.ndim == 2 and "head" not in name
        (matrices if is_muon else others).append(parameter)
    groups = [
        {
            "params": embedding.parameters(),
            "lr": options.embedding_learning_rate,
            "weight_decay": 0.0,
        },
        {"params": others},
    ]
    shared = {"lr": options.learning_rate, "weight_decay": options.weight_decay}
    optimizers: list[torch.optim.Optimizer] = [
        torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True, **shared)
    ]
    if matrices:
        optimizers.append(torch.optim.Muon(matrices, adjust_lr_fn="match_rms_adamw", **shared))
    return optimizers


def compute_loss(
    network: Network,
    vectors: torch.Tensor,
    targets: torch.Tensor,
    loss_masks: torch.Tensor,
    token_spans: torch.Tensor,
    span_targets: torch.Tensor,
    options: argparse.Namespace,
) -> torch.Tensor:
    """Return the review-level loss plus the loss of each sentence's steps."""
    with torch.autocast(DEVICE, torch.float16, enabled=DEVICE == "cuda"):
        logits, step_logits = network(vectors)
    tone_loss, stars_loss = (
        functional.cross_entropy(
            logits[:, columns], targets[:, columns].softmax(1), reduction="none"
        )
        for columns in (TONE, STARS)
    )
    sentiment_loss = compute_sentiment_loss(logits[:, 0], targets[:, 0])
    masked_losses = (
        torch.stack([sentiment_loss, options.tone_weight * tone_loss, 0.5 * stars_loss], 1)
        * loss_masks
    )
    topic_loss = options.topic_weight * compute_topic_loss(logits[:, TOPIC], targets[:, TOPIC])
    middles = (
        torch.arange(step_logits.shape[1], device=DEVICE) * network.stride
        + (network.stride - 1) // 2
    )
    step_spans = token_spans[:, middles.clamp(max=vectors.shape[1] - 1)]
    return (masked_losses.sum(1) + topic_loss).mean() + compute_sentence_loss(
        step_logits, step_spans, span_targets
    )


def perturb_vectors(
    vectors: torch.Tensor, gradient: torch.Tensor, relative_norm: float
) -> torch.Tensor:
    """Move each row along `gradient`, by `relative_norm` times the row's norm."""
    direction = functional.normalize(gradient.float().nan_to_num(0, 0, 0), dim=(1, 2))
    norms = torch.linalg.vector_norm(vectors.detach().float(), dim=(1, 2), keepdim=True)
    return vectors + (relative_norm * norms * direction).to(vectors.dtype)


def train_networks(rows: pd.DataFrame, store: TokenStore, options: argparse.Namespace) -> None:
    intervals = {name: int(value) for name, value in (item.split("=") for item in options.networks)}
    embedding = nn.Embedding.from_pretrained(
        load_table(options.weights_directory), freeze=False, padding_idx=0
    )
    networks = nn.ModuleDict(
        {name: load_network(options.weights_directory, name) for name in intervals}
    ).train()
    if "fast" in networks:
        networks["fast"].dropout = options.fast_dropout
    sampler = Sampler(options.work_directory, rows, store, np.random.default_rng(0))
    token_sentences = torch.repeat_interleave(to_device(store.get_sentence_spans()[1]).int())
    optimizers = build_optimizers(embedding, networks, options)
    groups = [group for optimizer in optimizers for group in optimizer.param_groups]
    peak_rates = [group["lr"] for group in groups]
    parameters = [*embedding.parameters(), *networks.parameters()]
    scaler = torch.amp.GradScaler(DEVICE, init_scale=1024, enabled=DEVICE == "cuda")
    dtype = torch.float16 if DEVICE == "cuda" else torch.float32

    started = time.monotonic()
    for step, (examples, batch, width) in enumerate(generate_batches(sampler, options), 1):
        if (progress := (time.monotonic() - started) / options.seconds) >= 1:
            break
        for group, peak_rate in zip(groups, peak_rates, strict=True):
            group["lr"] = peak_rate * min(step / 200, 1, 1.2 * (1 - progress))
        positions, is_token = examples.texts.gather_positions(batch, width)
        is_unknown = torch.rand(positions.shape, device=DEVICE) < options.unknown_rate
        ids = store.ids[positions].long().masked_fill(is_unknown, UNKNOWN) * is_token
        vectors = functional.dropout(embedding(ids).to(dtype), options.dropout)
        inputs = (
            examples.targets[batch].float(),
            examples.loss_masks[batch],
            token_sentences[positions].long() + len(rows),
            sampler.targets,
            options,
        )
        active = [networks[name] for name, interval in intervals.items() if step % interval == 0]
        loss = sum(compute_loss(network, vectors, *inputs) for network in active)
        if options.adversarial_norm:
            vectors.retain_grad()
            scaler.scale(loss).backward(retain_graph=True)
            perturbed = perturb_vectors(
                vectors, vectors.grad * is_token[..., None], options.adversarial_norm
            )
            loss = sum(compute_loss(network, perturbed, *inputs) for network in active)
        scaler.scale(loss).backward()
        for optimizer in optimizers:
            scaler.unscale_(optimizer)
        # An overflow in one gradient makes all of them non-finite, so the whole step is skipped.
        if nn.utils.clip_grad_norm_(parameters, 2.0).isfinite():
            for optimizer in optimizers:
                optimizer.step()
        elif scaler.get_scale() <= 1:
            raise FloatingPointError(f"Gradients are not finite at step {step}; check the targets.")
        scaler.update()
        for optimizer in optimizers:
            optimizer.zero_grad()
        if step % CHECKPOINT_INTERVAL == 0:
            print(f"step {step}, {progress:.0%}, loss {loss.item():.3f}", flush=True)
            save_weights(options.output_directory, embedding.weight, networks)
    print(f"trained {step - 1} steps", flush=True)
    save_weights(options.output_directory, embedding.weight, networks)


def main(options: argparse.Namespace) -> None:
    torch.manual_seed(0)
    rows = pd.read_parquet(options.work_directory / "rows.parquet")
    store = TokenStore.load(options.work_directory, "student")
    train_networks(rows, store, options)
    evaluate_weights(rows, store, "validation", options.output_directory)


if __name__ == "__main__":
    main(parse_arguments())
