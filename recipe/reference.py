"""The networks' forward pass in NumPy, which gives the tests' expected logits.

python reference.py WEIGHTS_DIRECTORY fast|medium|large TEXT...
"""

import html
import json
import re
import sys
import unicodedata
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from nightscore.sentiment import TOPICS

DIRECTORY = Path(sys.argv[1])
STRIDES = {"fast": 8, "medium": 4, "large": 2}
TONES = ["negative", "neutral", "mixed", "positive"]
TOPIC_LABELS = [topic + sign for topic in TOPICS for sign in "+-"]
TOPIC_THRESHOLD = -0.4

_MARKUP = re.compile(r"<br\s*/?>|https?://\S+|\[/?(?:b|i|u|h[1-6]|list|spoiler|\*)\]")
_IGNORED = re.compile("[’´\u200d\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")


@cache
def load_weights(name: str) -> dict[str, np.ndarray]:
    return {
        key: value.astype(np.float32)
        for key, value in load_file(DIRECTORY / f"{name}.safetensors").items()
    }


@cache
def load_tokenizer():
    from tokenizers import Regex, Tokenizer, models, pre_tokenizers

    unspaced = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    pattern = rf"(?:[^\P{{L}}{unspaced}]|[^\P{{M}}{unspaced}]|\p{{N}})+|\.{{3}}|[^\s\p{{Z}}]"
    pieces = json.loads((DIRECTORY / "vocabulary.json").read_text("utf-8"))
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = Tokenizer(
        models.WordPiece(vocabulary, unk_token="[UNK]", max_input_chars_per_word=40)
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
    return tokenizer.compile()


def encode_text(text: str) -> list[int]:
    text = _IGNORED.sub("", _MARKUP.sub(" ", html.unescape(text)))
    [encoding] = load_tokenizer().encode_batch(
        [unicodedata.normalize("NFKC", text).lower().replace("'", "")]
    )
    return np.from_dlpack(encoding.ids_dlpack).tolist()


def run_lstm(inputs: np.ndarray, weights: dict[str, np.ndarray], prefix: str) -> np.ndarray:
    recurrent_kernel = weights[f"{prefix}.recurrent_kernel"]
    state = cell = np.zeros(len(recurrent_kernel), np.float32)
    states = []
    for projected in inputs @ weights[f"{prefix}.kernel"] + weights[f"{prefix}.bias"]:
        gates = np.split(projected + state @ recurrent_kernel, 4)
        input_gate, forget_gate, _, output_gate = (0.5 + 0.5 * np.tanh(gate / 2) for gate in gates)
        cell = forget_gate * cell + input_gate * np.tanh(gates[2])
        states.append(state := output_gate * np.tanh(cell))
    return np.array(states)


def predict_logits(name: str, ids: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the review's logits (sentiment, tones, stars) and each step's (sentiment, topics)."""
    weights, embeddings, stride = load_weights(name), load_weights("embeddings"), STRIDES[name]
    vectors = embeddings["values"][ids] * embeddings["scales"][ids]
    # Zero vectors: one before the text, and after it one plus enough to fill the last step.
    padded = np.pad(vectors, ((1, 1 + -len(ids) % stride), (0, 0)))
    convolved = sum(
        padded[tap : len(padded) - 2 + tap] @ weights["convolution.kernel"][tap] for tap in range(3)
    )
    states = (
        (convolved + weights["convolution.bias"])
        .reshape(-1, stride, convolved.shape[1])
        .max(1)
        .clip(0)
    )
    for layer in ("lstm0", "lstm1"):
        if f"{layer}.forward.bias" in weights:
            backward = run_lstm(states[::-1], weights, f"{layer}.backward")[::-1]
            states = np.hstack([run_lstm(states, weights, f"{layer}.forward"), backward])
    review_logits = states.max(0) @ weights["review_head.kernel"] + weights["review_head.bias"]
    return review_logits, states @ weights["step_head.kernel"] + weights["step_head.bias"]


def predict_text(name: str, text: str) -> dict[str, object]:
    logits, step_logits = predict_logits(name, ids := encode_text(text))
    sentiment, tone = "positive" if logits[0] > 0 else "negative", TONES[logits[1:5].argmax()]
    topic_logits = step_logits[:, 1:].max(0)
    return {
        "network": name,
        "text": text,
        "ids": ids,
        "logits": logits.astype(float).round(3).tolist(),
        "sentiment": sentiment,
        "tone": tone if tone in ("neutral", "mixed") else sentiment,
        "stars": int(logits[5:].argmax()) + 1,
        "topics": [TOPIC_LABELS[index] for index in np.flatnonzero(topic_logits > TOPIC_THRESHOLD)],
    }


if __name__ == "__main__":
    for argument in sys.argv[3:]:
        print(json.dumps(predict_text(sys.argv[2], argument), ensure_ascii=False))
