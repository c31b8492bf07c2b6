"""A classifier with the steps around it: cleaning, language check, calibration and decision."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import JsonValue

from nightscore.models import archive
from nightscore.models.architecture import Classifier, Floats
from nightscore.models.calibration import Calibration, expit
from nightscore.models.explanation import Passage, explain_by_occlusion, explain_by_steps
from nightscore.models.lstm.analysis import TextAnalysis, analyze_texts
from nightscore.models.lstm.cascade import CascadeClassifier
from nightscore.models.lstm.layout import Indices
from nightscore.models.predictions import (
    NO_TEXT,
    NOT_SCORED,
    PROBABILITY_DECIMALS,
    SCORED,
    UNCERTAIN_MARGIN,
    UNSUPPORTED_LANGUAGE,
    Predictions,
)
from nightscore.models.text.cleaning import Texts, clean_texts, to_string_array
from nightscore.models.text.languages import (
    IdentifiedLanguages,
    guess_unsupported_languages,
    identify_languages,
)
from nightscore.models.text.tokenizer import split_by_size
from nightscore.models.text.words import Offsets, count_words
from nightscore.sentiment import TOPIC_LABELS, TOPICS, Sentiment, Tone
from nightscore.settings import ScoringMode

_UNCERTAIN_LOG_ODDS = np.log((0.5 + UNCERTAIN_MARGIN) / (0.5 - UNCERTAIN_MARGIN))
_NEUTRAL_INDEX = list(Tone).index(Tone.NEUTRAL)
_NEUTRAL_STARS = 3
# Above this fraction of out-of-vocabulary words, a sentiment-only model is uncertain.
_MAX_CERTAIN_UNKNOWN_FRACTION = 0.5
# A sentiment-only model's vocabulary covers only its own languages. So below this fraction, a text
# is in one of them whatever the detector says.
_MIN_UNKNOWN_FRACTION_TO_DECLINE = 0.1
# These bound the memory of one batch.
_BATCH_BYTES, _ROW_OVERHEAD_BYTES = 12_000_000, 400


@dataclass(frozen=True)
class Model:
    """A trained model. Its methods take texts as written, and clean them.

    Attributes:
        architecture: A key of `catalogue.ARCHITECTURES`.
        languages: The codes of the languages that it scores. If empty, it scores all.
        settings: The hyperparameters with which it was trained.
        classifier: The learned weights.
        calibration: Applied to the classifier's log-odds of positive.
        scoring_mode: Which of a cascade's networks run. It is not stored in the archive.
        reads_unticked_options: True for a format-1 model, whose cleaning kept them.
    """

    architecture: str
    languages: list[str]
    settings: dict[str, JsonValue]
    classifier: Classifier = field(repr=False)
    calibration: Calibration
    scoring_mode: ScoringMode = "balanced"
    reads_unticked_options: bool = False

    @property
    def has_topics(self) -> bool:
        """Whether this model gives tones, stars and topics. If not, they come from the starter."""
        return isinstance(self.classifier, CascadeClassifier)

    @property
    def manifest(self) -> archive.Manifest:
        """The metadata that this model's archive holds."""
        return archive.Manifest(
            architecture=self.architecture,
            languages=self.languages,
            settings=self.settings,
            tones=list(Tone) if self.has_topics else [],
            topics=list(TOPICS) if self.has_topics else [],
            reads_unticked_options=self.reads_unticked_options,
            **asdict(self.calibration),
        )

    def predict(
        self, texts: Texts, text_starts: Offsets | None = None, *, sentiment_only: bool = False
    ) -> Predictions:
        """Return every output for each text. A null is an empty text.

        Args:
            texts: The texts as written.
            text_starts: For a text that `get_model_text` joined to a title, the byte offset at
                which the text starts. Otherwise 0. A passage is then from one or the other.
            sentiment_only: Whether a model without topics leaves out the starter's outputs.
        """
        written = to_string_array(texts)
        starts = np.zeros(len(written), np.int64) if text_starts is None else text_starts
        sizes = pc.binary_length(written).to_numpy() + _ROW_OVERHEAD_BYTES
        batches = list(split_by_size(sizes, _BATCH_BYTES)) or [slice(0)]
        return Predictions.concatenate(
            [self._predict_batch(written[rows], starts[rows], sentiment_only) for rows in batches]
        )

    def predict_positive_probability(self, texts: Texts) -> Floats:
        """Return the probability of positive, even for texts that `predict` does not score."""
        return expit(self._compute_log_odds(texts))

    def explain(self, text: str) -> list[Passage]:
        """Return each passage's contribution to the score, or [] if `text` is not scored.

        The contributions add up to the log-odds of positive, less those of the threshold.
        """
        predictions = self.predict([text], sentiment_only=True)
        if not predictions.is_scored[0]:
            return []
        distance = abs(self._compute_log_odds([text])[0] - self.calibration.threshold_log_odds)
        is_positive = predictions.class_index[0] == Sentiment.POSITIVE.class_index
        margin = float(distance if is_positive else -distance)
        if not isinstance(self.classifier, CascadeClassifier):
            return explain_by_occlusion(text, margin, self._compute_log_odds)
        compute_log_odds = partial(self.classifier.compute_token_log_odds, mode=self.scoring_mode)
        return explain_by_steps(text, margin, self.classifier.vocabulary.encode, compute_log_odds)

    def to_bytes(self) -> bytes:
        """Serialize the model to an archive, which `loading.load_model` reads."""
        return archive.write_archive(self.manifest, self.classifier.get_parameters())

    def _predict_batch(self, texts: pa.Array, starts: Offsets, sentiment_only: bool) -> Predictions:
        # Splitting and tokenizing use one core and mostly release the GIL, so this overlaps them.
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(self._inspect_texts, texts)
            analysis = self._analyze_texts(texts, starts)
        cleaned, word_count, languages = future.result()
        has_text = pc.binary_length(cleaned).to_numpy() > 0
        codes, is_unsupported = languages.codes, languages.is_unsupported
        if analysis:
            log_odds = self.calibration.apply(analysis.output.log_odds)
            unknown_fraction = analysis.unknown_fraction
            has_unknown_words = languages.is_unclear & ~analysis.has_signal
            # One unknown word may be a misspelling, so it is scored, as uncertain and neutral.
            is_unknown = has_unknown_words & (word_count > 1)
            codes[is_unknown] = guess_unsupported_languages(
                cleaned.filter(is_unknown), self.languages
            )
            is_unsupported |= is_unknown
        else:
            log_odds, fraction = self._run_classifier(cleaned)
            unknown_fraction = np.zeros(len(texts)) if fraction is None else fraction
            has_unknown_words = unknown_fraction > _MAX_CERTAIN_UNKNOWN_FRACTION
            if fraction is not None:
                is_unsupported &= fraction >= _MIN_UNKNOWN_FRACTION_TO_DECLINE
        is_scored = has_text & ~is_unsupported

        probability = np.where(is_scored, expit(log_odds), np.nan)
        # Rounded, so that a stored probability at the threshold always has the positive class.
        is_positive = probability.round(PROBABILITY_DECIMALS) >= self.calibration.threshold
        class_index = np.where(
            is_positive, Sentiment.POSITIVE.class_index, Sentiment.NEGATIVE.class_index
        )
        distance = np.minimum(abs(log_odds), abs(log_odds - self.calibration.threshold_log_odds))
        is_uncertain = (distance < _UNCERTAIN_LOG_ODDS) | has_unknown_words
        predictions = Predictions(
            status=np.select([is_scored, has_text], [SCORED, UNSUPPORTED_LANGUAGE], NO_TEXT),
            probabilities=np.column_stack([1 - probability, probability]),
            class_index=np.where(is_scored, class_index, NOT_SCORED),
            uncertain=is_uncertain & is_scored,
            unknown_fraction=unknown_fraction,
            word_count=np.where(has_text, word_count, 0).astype(np.int64),
            language=np.where(has_text, codes, ""),
            tone_index=np.full(len(texts), NOT_SCORED),
            stars=np.zeros(len(texts), np.int64),
            topic_mask=np.zeros((len(texts), len(TOPIC_LABELS)), np.bool_),
            topic_probabilities=np.zeros(0, np.float32),
            passages=pa.array([], pa.string()),
        )
        if analysis:
            predictions = analysis.add_outputs(predictions, is_scored)
            is_neutral = is_scored & has_unknown_words
            predictions.tone_index[is_neutral] = _NEUTRAL_INDEX
            predictions.stars[is_neutral] = _NEUTRAL_STARS
            return predictions
        return (
            predictions if sentiment_only else self._add_starter_outputs(predictions, texts, starts)
        )

    def _add_starter_outputs(
        self, predictions: Predictions, texts: pa.Array, starts: Offsets
    ) -> Predictions:
        from nightscore.models.loading import load_starter

        starter = load_starter(self.scoring_mode)
        analysis = starter._analyze_texts(texts, starts)
        assert analysis
        is_supported = np.isin(predictions.language, starter.languages) & analysis.has_signal
        return analysis.add_outputs(predictions, predictions.is_scored & is_supported)

    def _clean_texts(self, texts: Texts) -> pa.Array:
        return clean_texts(texts, keep_unticked_options=self.reads_unticked_options)

    def _inspect_texts(self, texts: pa.Array) -> tuple[pa.Array, Indices, IdentifiedLanguages]:
        """Return the cleaned texts, their word counts and their languages."""
        cleaned = self._clean_texts(texts)
        word_count = count_words(cleaned)
        return cleaned, word_count, identify_languages(cleaned, self.languages)

    def _analyze_texts(self, texts: pa.Array, starts: Offsets | None = None) -> TextAnalysis | None:
        """Return the cascade's outputs, or None if the classifier gives only sentiment."""
        if not isinstance(self.classifier, CascadeClassifier):
            return None
        return analyze_texts(self.classifier, texts, starts, self.scoring_mode)

    def _run_classifier(self, cleaned: pa.Array) -> tuple[Floats, Floats | None]:
        """Return calibrated log-odds and unknown fractions. Both are 0 for an empty text."""
        log_odds, unknown_fraction = np.zeros(len(cleaned)), np.zeros(len(cleaned))
        indices = np.flatnonzero(pc.binary_length(cleaned).to_numpy())
        if len(indices):
            output = self.classifier.predict_logits(cleaned.take(indices))
            log_odds[indices] = self.calibration.apply(output.log_odds)
            if output.unknown_fraction is None:
                return log_odds, None
            unknown_fraction[indices] = output.unknown_fraction
        return log_odds, unknown_fraction

    def _compute_log_odds(self, texts: Texts) -> Floats:
        if analysis := self._analyze_texts(to_string_array(texts)):
            return self.calibration.apply(analysis.output.log_odds)
        return self._run_classifier(self._clean_texts(texts))[0]
