"""The starter's classifier: networks of increasing size over one vocabulary and embedding table."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, PositiveInt

from nightscore.models.architecture import ClassifierOutput, Floats, Parameters
from nightscore.models.lstm.inference import NetworkOutput, NetworkRunner
from nightscore.models.lstm.layout import (
    SENTIMENT_COLUMN,
    STAR_COLUMNS,
    TONE_COLUMNS,
    Indices,
    NetworkSize,
    NetworkWeights,
    get_checked_array,
)
from nightscore.models.text.tokenizer import Tokens, Vocabulary
from nightscore.sentiment import TOPIC_LABELS, Tone
from nightscore.settings import ScoringMode

_NEGATIVE, _NEUTRAL, _MIXED, _POSITIVE = range(len(Tone))
_INT8_MAX, _MIN_SCALE = 127, 1e-4


@dataclass(frozen=True)
class QuantizedEmbeddings:
    """An embedding table as int8 `values`, with one float16 scale for each row."""

    values: NDArray[np.int8]
    scales: NDArray[np.float16]

    @classmethod
    def from_floats(cls, table: Floats) -> Self:
        """Quantize a table."""
        largest = abs(table).max(axis=1, keepdims=True)
        scales = np.maximum(largest / _INT8_MAX, _MIN_SCALE).astype(np.float16)
        return cls((table / scales).round().clip(-_INT8_MAX, _INT8_MAX).astype(np.int8), scales)

    def take(self, ids: NDArray[np.integer[Any]]) -> Floats:
        """Return the float32 embeddings of `ids`."""
        scales = self.scales.take(ids, axis=0).astype(np.float32)
        return np.asarray(self.values.take(ids, axis=0) * scales)


class NetworkCalibration(BaseModel):
    """Converts one network's logits to calibrated ones. The default is the identity."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sentiment_slope: FiniteFloat = 1.0
    sentiment_intercept: FiniteFloat = 0.0
    tone_biases: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] = (0, 0, 0, 0)
    topic_slope: FiniteFloat = 1.0
    topic_intercept: FiniteFloat = 0.0
    # A review has a topic label whose calibrated probability is at least this.
    topic_threshold: float = Field(0.4, gt=0, lt=1)


class Escalation(BaseModel):
    """A rule of the balanced mode: `target` rescores a review that `source` leaves in doubt.

    It applies to reviews of at most `max_tokens` tokens. A review is in doubt if a calibrated
    logit is nearer to its decision threshold than that output's margin. Beyond `taper_tokens`, the
    sentiment margin falls with the square root of the length, since rescoring costs more and gains
    no more. The new log-odds of positive are a weighted sum of both networks', because the doubt
    of `source` is also evidence.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    source: str
    target: str
    max_tokens: int | None = None
    taper_tokens: PositiveInt | None = None
    sentiment_margin: FiniteFloat = 0.0
    tone_margin: FiniteFloat = 0.0
    topic_margin: FiniteFloat = 0.0
    source_weight: FiniteFloat = 0.0
    target_weight: FiniteFloat = 1.0

    def select_rows(self, output: CascadeOutput, token_counts: Indices) -> NDArray[np.bool_]:
        """Return whether each row is in doubt and short enough."""
        tones = output.tone_logits
        polar = np.maximum(tones[:, _NEGATIVE], tones[:, _POSITIVE])
        ranked = np.sort(np.column_stack([polar, tones[:, _NEUTRAL], tones[:, _MIXED]]))
        taper = np.sqrt(np.maximum(token_counts / (self.taper_tokens or np.inf), 1))
        is_uncertain = (
            (abs(output.log_odds) * taper < self.sentiment_margin)
            | (ranked[:, -1] - ranked[:, -2] < self.tone_margin)
            | (abs(output.topic_margins).min(axis=1) < self.topic_margin)
        )
        return np.asarray(is_uncertain & (token_counts <= (self.max_tokens or np.inf)))


@dataclass(frozen=True)
class CascadeOutput:
    """Calibrated outputs with one row for each text, from the last network that read it.

    Attributes:
        network_index: That network's position in `CascadeClassifier.networks`.
        log_odds: The log-odds of positive.
        tone_logits: Columns in the order of `Tone`.
        star_logits: Columns for 1 to 5 stars.
        topic_log_odds: Columns in the order of `TOPIC_LABELS`.
        topic_margins: `topic_log_odds` less the threshold. A review has the labels at 0 or above.
        topic_tokens: For each label, the index in the text of the token that is its evidence.
    """

    network_index: Indices
    log_odds: Floats
    tone_logits: Floats
    star_logits: Floats
    topic_log_odds: Floats
    topic_margins: Floats
    topic_tokens: Indices

    def replace_rows(self, rows: Indices, other: CascadeOutput) -> None:
        """Overwrite `rows` with the rows of `other`."""
        for name, array in vars(self).items():
            array[rows] = getattr(other, name)

    def get_tone_indices(
        self, is_positive: NDArray[np.bool_], is_analyzed: NDArray[np.bool_] | bool = True
    ) -> Indices:
        """Return each row's tone: neutral or mixed if `is_analyzed`, else from `is_positive`."""
        tones = self.tone_logits.argmax(axis=1)
        is_between = ((tones == _NEUTRAL) | (tones == _MIXED)) & is_analyzed
        return np.where(is_between, tones, np.where(is_positive, _POSITIVE, _NEGATIVE))

    def get_stars(self, is_positive: NDArray[np.bool_]) -> Indices:
        """Return each row's most probable rating among those that fit `is_positive`."""
        logits = self.star_logits
        return np.where(is_positive, logits[:, 2:].argmax(1) + 3, logits[:, :3].argmax(1) + 1)


@dataclass(frozen=True)
class CascadeClassifier:
    """Gives sentiment, tone, stars and topics.

    Attributes:
        vocabulary: The word pieces.
        embeddings: One row for each piece.
        networks: By name, smallest first. The fast mode uses the first, and accurate the last.
        calibrations: By network name.
        escalations: The rules that the balanced mode applies in order, after the first network.
    """

    vocabulary: Vocabulary
    embeddings: QuantizedEmbeddings = field(repr=False)
    networks: dict[str, NetworkWeights] = field(repr=False)
    calibrations: dict[str, NetworkCalibration]
    escalations: list[Escalation]

    def predict_logits(self, texts: pa.Array) -> ClassifierOutput:
        """Classify the sentiment of cleaned, non-empty texts in the balanced mode."""
        tokens = self.vocabulary.encode(texts)
        return ClassifierOutput.from_log_odds(
            self.predict_outputs(tokens, "balanced").log_odds,
            self.vocabulary.compute_unknown_fraction(tokens),
        )

    def predict_outputs(self, tokens: Tokens, mode: ScoringMode) -> CascadeOutput:
        """Return every calibrated output of each text."""

        def compute_output(name: str, rows: Indices) -> CascadeOutput:
            selected = tokens if len(rows) == len(tokens) else tokens.select(rows)
            return self.calibrate_output(name, self.run_network(name, selected), selected.lengths)

        return self.run_cascade(compute_output, tokens.lengths, mode)

    def run_cascade(
        self,
        compute_output: Callable[[str, Indices], CascadeOutput],
        token_counts: Indices,
        mode: ScoringMode,
    ) -> CascadeOutput:
        """Route each row through the networks. `compute_output` runs a named one on some rows."""
        names = list(self.networks)
        output = compute_output(
            names[-1 if mode == "accurate" else 0], np.arange(len(token_counts))
        )
        for rule in self.escalations if mode == "balanced" else []:
            is_at_source = output.network_index == names.index(rule.source)
            rows = np.flatnonzero(is_at_source & rule.select_rows(output, token_counts))
            if len(rows):
                source_log_odds = output.log_odds[rows]
                output.replace_rows(rows, compute_output(rule.target, rows))
                output.log_odds[rows] *= rule.target_weight
                output.log_odds[rows] += rule.source_weight * source_log_odds
        return output

    def run_network(self, name: str, tokens: Tokens) -> NetworkOutput:
        """Return the uncalibrated logits of the network `name`."""
        return self._runners[name].compute_outputs(tokens)

    def calibrate_output(
        self, name: str, logits: NetworkOutput, token_counts: Indices
    ) -> CascadeOutput:
        """Apply the calibration of the network `name` to its logits."""
        calibration, stride = self.calibrations[name], self.networks[name].size.stride
        sentiment = logits.review[:, SENTIMENT_COLUMN]
        topics = calibration.topic_slope * logits.topics + calibration.topic_intercept
        threshold = np.log(calibration.topic_threshold / (1 - calibration.topic_threshold))
        # Training gave each step the labels of the sentence that holds its middle token.
        middle_tokens = logits.topic_steps * stride + (stride - 1) // 2
        return CascadeOutput(
            network_index=np.full(len(sentiment), list(self.networks).index(name)),
            log_odds=calibration.sentiment_slope * sentiment + calibration.sentiment_intercept,
            tone_logits=logits.review[:, TONE_COLUMNS] + calibration.tone_biases,
            star_logits=logits.review[:, STAR_COLUMNS].copy(),
            topic_log_odds=topics,
            topic_margins=topics - float(threshold),
            topic_tokens=np.minimum(middle_tokens, token_counts[:, None] - 1),
        )

    def compute_token_log_odds(self, tokens: Tokens, mode: ScoringMode) -> Floats:
        """Return the sentiment logit of each token's step, for the one text in `tokens`."""
        name = list(self.networks)[self.predict_outputs(tokens, mode).network_index[0]]
        step_logits = self._runners[name].compute_step_logits(tokens)[:, SENTIMENT_COLUMN]
        return step_logits.repeat(self.networks[name].size.stride)[: len(tokens.ids)]

    def get_parameters(self) -> Parameters:
        """Return the state that `restore` reads."""
        arrays: dict[str, NDArray[Any]] = {
            f"embeddings.{name}": array for name, array in vars(self.embeddings).items()
        }
        networks = {}
        for name, network in self.networks.items():
            calibration = self.calibrations[name].model_dump(mode="json")
            networks[name] = {"size": asdict(network.size), "calibration": calibration}
            for key, array in network.to_named_arrays().items():
                arrays[f"{name}.{key}"] = array.astype(np.float16)
        escalations = [rule.model_dump(mode="json") for rule in self.escalations]
        return Parameters(
            {"pieces": self.vocabulary.pieces, "networks": networks, "escalations": escalations},
            arrays,
        )

    @classmethod
    def restore(cls, parameters: Parameters) -> Self:
        """Rebuild a classifier. Raise ValueError or LookupError if the parameters are invalid."""
        values, arrays = parameters.values, parameters.arrays
        vocabulary, networks, calibrations = Vocabulary(values["pieces"]), {}, {}
        for name, network in values["networks"].items():
            outputs = {"review_outputs": STAR_COLUMNS.stop, "step_outputs": 1 + len(TOPIC_LABELS)}
            size = NetworkSize(**network["size"] | outputs)
            networks[name] = NetworkWeights.from_named_arrays(size, arrays, f"{name}.")
            calibrations[name] = NetworkCalibration.model_validate(network["calibration"])
        [embedding_size] = {network.size.embedding for network in networks.values()}
        embeddings = QuantizedEmbeddings(
            get_checked_array(arrays, "embeddings.values", (len(vocabulary), embedding_size)),
            get_checked_array(arrays, "embeddings.scales", (len(vocabulary), 1)),
        )
        escalations = [Escalation.model_validate(rule) for rule in values["escalations"]]
        for rule in escalations:
            if not {rule.source, rule.target} <= networks.keys():
                raise ValueError(f"an escalation names a network outside {list(networks)}")
        return cls(vocabulary, embeddings, networks, calibrations, escalations)

    @cached_property
    def _runners(self) -> dict[str, NetworkRunner]:
        return {
            name: NetworkRunner(network, self.embeddings.take)
            for name, network in self.networks.items()
        }
