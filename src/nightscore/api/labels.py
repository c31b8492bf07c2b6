"""`Client` methods that correct tones and topics, and that apply user-defined topics."""

from collections.abc import Iterable
from pathlib import Path

from nightscore.api.arguments import (
    find_single_input,
    validate_argument,
)
from nightscore.api.base import BaseClient
from nightscore.results.maintenance import LabelImportResult
from nightscore.sentiment import Sentiment, Tone


class LabelMethods(BaseClient):
    def import_labels(self, path: str | Path) -> LabelImportResult:
        """Save the corrections in a sheet from `export_labels`. If a row is invalid, none is saved.

        Args:
            path: The path or URL of the sheet.
        """
        from nightscore.tasks.maintenance.label_sheet import import_labels

        return import_labels(self.database, find_single_input("path", path))

    def correct_label(
        self,
        review_id: int,
        tone: Tone | Sentiment | str | None = None,
        *,
        complaints: Iterable[str] | None = None,
        praise: Iterable[str] | None = None,
        content_hash: str = "",
    ) -> None:
        """Correct the tone and the topics of one review, until it is edited.

        An argument that is None changes nothing.

        Args:
            review_id: A value of `review_scores.review_id`.
            tone: "positive", "negative", "neutral" or "mixed".
            complaints: Every topic that the review complains about.
            praise: Every topic that the review praises.
            content_hash: From `get_reviews`. The correction fails if the review has changed since.
        """
        from nightscore.tasks.maintenance.corrections import Correction, correct_review

        complaint_set, praise_set = (
            None if topics is None else frozenset(validate_argument(name, topics, list[str]))
            for name, topics in (("complaints", complaints), ("praise", praise))
        )
        correction = Correction(
            None if tone is None else validate_argument("tone", tone, Tone),
            complaint_set,
            praise_set,
        )
        review_id = validate_argument("review_id", review_id, int)
        correct_review(self.database, review_id, correction, content_hash)

    def delete_corrections(self, review_id: int) -> None:
        """Delete the corrections of one review, so that the model's outputs count again.

        Args:
            review_id: A value of `review_scores.review_id`.
        """
        from nightscore.tasks.maintenance.corrections import delete_corrections

        delete_corrections(self.database, validate_argument("review_id", review_id, int))

    def accept_labels(self, load_id: int) -> None:
        """Allow training on the labels of a load that were excluded as probably inverted.

        Args:
            load_id: An id from `list_loads`.
        """
        from nightscore.tasks.training.label_validation import accept_labels

        accept_labels(self.database, validate_argument("load_id", load_id, int))

    def list_topic_names(self) -> list[str]:
        """Return the built-in topics, followed by those of topics.yml as last applied."""
        from nightscore.tasks.user_topics import list_topic_names

        with self.database.transaction() as transaction:
            return list_topic_names(transaction)

    def apply_topics(self) -> None:
        """Store the definitions in topics.yml and apply them to stored reviews, as a run does."""
        from nightscore.tasks.maintenance.topic_definitions import apply_user_topics

        apply_user_topics(self.database)
