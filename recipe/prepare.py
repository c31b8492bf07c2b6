"""Split WORK/corpus.parquet into sentences, learn the student's vocabulary, and tokenize twice.

python prepare.py WORK_DIRECTORY TEACHER_DIRECTORY VOCABULARY_SIZE
"""

import json
import multiprocessing
import os
import re
import sys
import unicodedata
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from common import clean_text, find_sentence_ends
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

# The pre-tokenizer and case folding of model format 1.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = rf"(?:[^\P{{L}}{_UNSPACED}]|[^\P{{M}}{_UNSPACED}]|\p{{N}})+|\.{{3}}|[^\s\p{{Z}}]"
_IGNORED = re.compile("[’´\u200d\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")
_worker_tokenizers: dict[str, Tokenizer] = {}


def fold_text(text: str) -> str:
    return unicodedata.normalize("NFKC", _IGNORED.sub("", text)).lower().replace("'", "")


def build_tokenizer(pieces: list[str]) -> Tokenizer:
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = Tokenizer(
        models.WordPiece(vocabulary, unk_token="[UNK]", max_input_chars_per_word=40)
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_TOKEN), "removed", invert=True)
    return tokenizer


def learn_vocabulary(texts: list[str], size: int) -> list[str]:
    tokenizer = build_tokenizer(["[PAD]", "[UNK]"])
    trainer = trainers.WordPieceTrainer(
        vocab_size=size,
        min_frequency=3,
        limit_alphabet=8000,
        special_tokens=["[PAD]", "[UNK]"],
        show_progress=False,
    )
    tokenizer.train_from_iterator((fold_text(clean_text(text)) for text in texts), trainer)
    vocabulary = tokenizer.get_vocab()
    return sorted(vocabulary, key=vocabulary.__getitem__)


def load_tokenizers(teacher_directory: Path | None, pieces: list[str]) -> None:
    _worker_tokenizers["student"] = build_tokenizer(pieces)
    if teacher_directory:
        _worker_tokenizers["teacher"] = Tokenizer.from_file(
            str(teacher_directory / "tokenizer.json")
        )


def encode_texts(texts: list[str]) -> dict[str, np.ndarray]:
    ends = [find_sentence_ends(text) for text in texts]
    sentences = [
        clean_text(text[start:end])
        for text, text_ends in zip(texts, ends, strict=True)
        for start, end in pairwise([0, *text_ends])
    ]
    arrays = {"sentence_counts": list(map(len, ends)), "sentence_ends": list(chain(*ends))}
    for name, tokenizer in _worker_tokenizers.items():
        inputs = list(map(fold_text, sentences)) if name == "student" else sentences
        rows = [
            encoding.ids for encoding in tokenizer.encode_batch(inputs, add_special_tokens=False)
        ]
        arrays |= {f"{name}_ids": list(chain(*rows)), f"{name}_lengths": list(map(len, rows))}
    return {name: np.array(values, np.int32) for name, values in arrays.items()}


def tokenize_texts(
    texts: list[str], work_directory: Path, pieces: list[str], teacher_directory: Path | None
) -> None:
    """Write tokens.npz: the student's token ids, and the teacher's if teacher_directory is set."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    chunks = [texts[start : start + 2000] for start in range(0, len(texts), 2000)]
    context = multiprocessing.get_context("spawn")
    with context.Pool(initializer=load_tokenizers, initargs=(teacher_directory, pieces)) as pool:
        parts = pool.map(encode_texts, chunks, chunksize=1)
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    for source, target in (
        ("sentence_counts", "review_offsets"),
        ("teacher_lengths", "teacher_offsets"),
        ("student_lengths", "student_offsets"),
    ):
        if source in arrays:
            arrays[target] = np.concatenate([[0], arrays.pop(source).cumsum(dtype=np.int64)])
    np.savez(work_directory / "tokens.npz", **arrays)
    print({name: len(array) for name, array in arrays.items()}, len(pieces), "pieces")


def main(work_directory: Path, teacher_directory: Path, vocabulary_size: int) -> None:
    corpus = pd.read_parquet(work_directory / "corpus.parquet")
    vocabulary_path = work_directory / "vocabulary.json"
    if not vocabulary_path.exists():
        # The cap keeps English from filling the vocabulary.
        sample = corpus[corpus.split == "train"].sample(frac=1, random_state=0)
        sample = sample.groupby("language").head(150_000)
        pieces = learn_vocabulary(sample.text.tolist(), vocabulary_size)
        vocabulary_path.write_text(json.dumps(pieces, ensure_ascii=False), "utf-8")
    pieces = json.loads(vocabulary_path.read_text("utf-8"))
    tokenize_texts(corpus.text.tolist(), work_directory, pieces, teacher_directory)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
