"""Builds an architecture from the layers between a word embedding and the logit."""

from abc import abstractmethod
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import pyarrow as pa
from pydantic import AfterValidator, Field

from nightscore.models.architecture import Architecture, FitResult, Floats, Parameters, TrainingData
from nightscore.models.backend.device import import_keras
from nightscore.models.classics.keras_classifier import KerasClassifier, KerasSettings
from nightscore.models.classics.vector_files import read_vectors
from nightscore.models.classics.word2vec import learn_vectors
from nightscore.models.classics.word_vocabulary import WordVocabulary

if TYPE_CHECKING:
    import keras
else:
    keras = import_keras()

type VocabularySize = Annotated[int, Field(ge=100)]
type Width = Annotated[int, Field(ge=1, le=2048)]
type Depth = Annotated[int, Field(ge=1, le=8)]
# Absolute, because a saved setting may be read from another working directory.
type AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]


class WordNetwork(KerasSettings):
    """A network over words. A subclass defines its layers and its default hyperparameters."""

    vocabulary_size: VocabularySize = 20_000
    embedding: Width = 128
    units: Width = 64
    depth: Depth = 1

    @abstractmethod
    def layers(self) -> list[Any]:
        """Return the layers that reduce a sequence of word vectors to one vector."""

    def create_initial_vectors(
        self, texts: pa.Array, vocabulary: WordVocabulary, seed: int
    ) -> Floats | None:
        """Return the initial embedding matrix, or None for random initialisation."""
        return None

    @classmethod
    def architecture(cls) -> Architecture:
        """Return the architecture that trains and restores this network."""
        return Architecture(cls, _fit_network, partial(_restore_network, cls))


class Word2VecNetwork(WordNetwork):
    """A network whose embedding starts from word vectors. A `vectors` file sets its width."""

    embedding: Width = 100
    vectors: AbsolutePath | None = None

    def create_initial_vectors(
        self, texts: pa.Array, vocabulary: WordVocabulary, seed: int
    ) -> Floats:
        """Read the vectors from the `vectors` file, or else learn them from `texts`."""
        if self.vectors:
            return read_vectors(self.vectors, vocabulary)
        return learn_vectors(texts, vocabulary, self.embedding, seed)


def _fit_network(data: TrainingData, settings: WordNetwork, parent: object, seed: int) -> FitResult:
    keras.utils.set_random_seed(seed)
    vocabulary = WordVocabulary.learn(data.train.texts, settings.vocabulary_size)
    texts = pa.concat_arrays([data.train.texts, data.unlabelled])
    vectors = settings.create_initial_vectors(texts, vocabulary, seed)
    if vectors is None:
        return _build_classifier(settings, vocabulary).fit(data, settings)
    classifier = _build_classifier(
        settings.model_copy(update={"embedding": vectors.shape[1]}), vocabulary
    )
    classifier.network.layers[0].set_weights([vectors])
    return classifier.fit(data, settings)


def _restore_network(settings_class: type[WordNetwork], parameters: Parameters) -> KerasClassifier:
    settings = settings_class.model_validate(parameters.values["settings"])
    return _build_classifier(settings, WordVocabulary(parameters.values["words"])).load_weights(
        parameters.arrays
    )


def _build_classifier(settings: WordNetwork, vocabulary: WordVocabulary) -> KerasClassifier:
    network = keras.Sequential(
        [
            keras.Input((settings.tokens,), dtype="int32"),
            keras.layers.Embedding(len(vocabulary), settings.embedding),
            *settings.layers(),
            keras.layers.Dense(1),
        ]
    )
    values = {"settings": settings.model_dump(mode="json"), "words": vocabulary.words}
    return KerasClassifier(
        partial(vocabulary.encode_padded, length=settings.tokens), network, values
    )
