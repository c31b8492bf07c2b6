"""Runs the cascade on texts as written, and maps its topic outputs back to their sentences."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nightscore.models.architecture import Floats
from nightscore.models.calibration import expit
from nightscore.models.lstm.cascade import CascadeClassifier, CascadeOutput
from nightscore.models.predictions import NOT_SCORED, Predictions
from nightscore.models.text.cleaning import clean_texts
from nightscore.models.text.sentences import Sentences, split_sentences
from nightscore.models.text.tokenizer import Tokens
from nightscore.models.text.words import Offsets
from nightscore.sentiment import Sentiment
from nightscore.settings import ScoringMode

# Misspellings such as "exxclent" are above this, and random letters are below it.
_MIN_CLEAR_LOG_ODDS = 1.5


@dataclass(frozen=True)
class TextAnalysis:
    """The cascade's outputs for a batch of texts, with the sentences that it read.

    Attributes:
        output: The calibrated outputs.
        unknown_fraction: The fraction of each text's words that are out of vocabulary.
        sentences: The sentences as written.
        token_offsets: The index among all tokens at which each sentence starts, and their count.
    """

    output: CascadeOutput
    unknown_fraction: Floats
    sentences: Sentences
    token_offsets: Offsets

    @property
    def has_signal(self) -> NDArray[np.bool_]:
        """Whether each text has a known word, or pieces that give a clear sentiment."""
        is_clear = abs(self.output.log_odds) >= _MIN_CLEAR_LOG_ODDS
        return np.asarray((self.unknown_fraction < 1) | is_clear)

    def add_outputs(self, predictions: Predictions, is_analyzed: NDArray[np.bool_]) -> Predictions:
        """Return `predictions` with the tones, stars and topics of the rows in `is_analyzed`.

        Any other scored row gets its sentiment as its tone.
        """
        is_positive = predictions.class_index == Sentiment.POSITIVE.class_index
        tones = self.output.get_tone_indices(is_positive, is_analyzed)
        has_tokens = np.diff(self.token_offsets[self.sentences.offsets]) > 0
        topic_mask = (self.output.topic_margins >= 0) & (is_analyzed & has_tokens)[:, None]
        return replace(
            predictions,
            tone_index=np.where(predictions.is_scored, tones, NOT_SCORED),
            stars=np.where(is_analyzed, self.output.get_stars(is_positive), 0),
            topic_mask=topic_mask,
            topic_probabilities=expit(self.output.topic_log_odds[topic_mask]),
            passages=self._find_passages(topic_mask),
        )

    def _find_passages(self, topic_mask: NDArray[np.bool_]) -> pa.Array:
        """Return the evidence for each true element of `topic_mask`, in row order."""
        rows, labels = np.nonzero(topic_mask)
        first_tokens = self.token_offsets[self.sentences.offsets[rows]]
        tokens = first_tokens + self.output.topic_tokens[rows, labels]
        indices = np.searchsorted(self.token_offsets, tokens, side="right") - 1
        return self.sentences.take_passages(indices)


def analyze_texts(
    classifier: CascadeClassifier, texts: pa.Array, text_starts: Offsets | None, mode: ScoringMode
) -> TextAnalysis:
    """Clean, tokenize and classify `texts`. `text_starts` is passed to `split_sentences`."""
    sentences = split_sentences(texts, text_starts)
    sentence_tokens = classifier.vocabulary.encode(clean_texts(sentences.texts))
    tokens = Tokens(sentence_tokens.ids, sentence_tokens.offsets[sentences.offsets])
    output = classifier.predict_outputs(tokens, mode)
    unknown_fraction = classifier.vocabulary.compute_unknown_fraction(tokens)
    return TextAnalysis(output, unknown_fraction, sentences, sentence_tokens.offsets)
