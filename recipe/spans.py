"""Texts assembled from spans of the token store, and the networks' outputs for them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from common import DEVICE, LOGIT_COUNT, TOPIC_LABELS, to_device
from student import MAX_TOKENS, Network

MAX_SPANS = 17


@dataclass
class Texts:
    """Each row is the concatenation of MAX_SPANS token spans, which may be empty."""

    starts: torch.Tensor
    lengths: torch.Tensor

    @classmethod
    def from_spans(cls, starts: np.ndarray, lengths: np.ndarray) -> Self:
        """Build texts from arrays of shape (rows,) or (rows, spans)."""
        columns = (to_device(array.astype(np.int32)) for array in (starts, lengths))
        matrices = (tensor if tensor.ndim == 2 else tensor[:, None] for tensor in columns)
        return cls(*(torch.nn.functional.pad(m, (0, MAX_SPANS - m.shape[1])) for m in matrices))

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        return cls(torch.cat([p.starts for p in parts]), torch.cat([p.lengths for p in parts]))

    def count_tokens(self) -> np.ndarray:
        """Return each row's token count, capped at MAX_TOKENS."""
        return self.lengths.sum(1).clamp(max=MAX_TOKENS).cpu().numpy()

    def gather_positions(self, rows: torch.Tensor, width: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the store positions of each row's last `width` tokens, and a validity mask."""
        lengths = self.lengths[rows]
        ends = lengths.cumsum(1)
        totals = ends[:, -1:]
        offsets = torch.arange(width, device=DEVICE) + (totals - width).clamp(min=0)
        is_token = offsets < totals
        offsets = offsets.minimum(totals - 1).clamp(min=0)
        span_index = torch.searchsorted(ends, offsets, right=True).clamp(max=MAX_SPANS - 1)
        return (self.starts[rows] + lengths - ends).gather(1, span_index) + offsets, is_token


@torch.no_grad()
def predict_texts(
    table: torch.Tensor, network: Network, ids: torch.Tensor, texts: Texts
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each text's logits and, for each topic, the middle token of its evidence step."""
    step_counts = -(-texts.count_tokens().clip(1) // network.stride)
    logits = torch.zeros((len(step_counts), LOGIT_COUNT), device=DEVICE)
    evidence = torch.zeros((len(step_counts), len(TOPIC_LABELS)), dtype=torch.int16, device=DEVICE)
    for step_count in np.unique(step_counts):
        width = int(step_count) * network.stride
        for rows in to_device(np.flatnonzero(step_counts == step_count)).split(2**18 // width):
            positions, is_token = texts.gather_positions(rows, width)
            logits[rows], step_logits = network(table[ids[positions] * is_token])
            steps = step_logits[..., 1:].argmax(1)
            evidence[rows] = (steps * network.stride + (network.stride - 1) // 2).short()
    return logits, evidence
