"""`Client` methods that filter and aggregate stored reviews, for the dashboard."""

from collections.abc import Sequence

from nightscore.api.base import BaseClient
from nightscore.results.browsing import (
    DropExplanation,
    FieldValues,
    LengthBin,
    ModelChange,
    ProductRange,
    ProductRanking,
    RejectCount,
    Review,
    ReviewCursor,
    ReviewFilter,
    ReviewPage,
    ReviewQuery,
    RunRecord,
    SentimentTrend,
    SourceHealth,
    TimeUnit,
    TopicTrend,
)
from nightscore.results.registry import Deployment


class BrowsingMethods(BaseClient):
    def list_product_ranges(self) -> list[ProductRange]:
        """Return each source and product, with the days of its oldest and newest review."""
        from nightscore.tasks.data_access.browsing import list_product_ranges

        return list_product_ranges(self.database)

    def get_sentiment_trend(
        self, review_filter: ReviewFilter, unit: TimeUnit | None = None
    ) -> SentimentTrend:
        """Return review counts and positive fractions over time.

        Args:
            review_filter: The reviews to count.
            unit: "day", "week" or "month". By default, the period and the volume determine it.
        """
        from nightscore.tasks.data_access.trends import compute_trend, fetch_daily_counts

        return compute_trend(fetch_daily_counts(self.database, review_filter), review_filter, unit)

    def rank_products(self, review_filter: ReviewFilter) -> ProductRanking:
        """Return the best and the worst products, by the bounds of their positive fraction.

        Args:
            review_filter: The period and the source. Its product is ignored.
        """
        from nightscore.tasks.data_access.trends import rank_products

        return rank_products(self.database, review_filter)

    def rank_topics(self, review_filter: ReviewFilter, trend: SentimentTrend) -> list[TopicTrend]:
        """Return the complaints and the praise of each topic over time, most frequent first.

        Args:
            review_filter: The reviews to count.
            trend: The result of `get_sentiment_trend` for that filter, which defines the buckets.
        """
        from nightscore.tasks.data_access.trends import rank_topics

        return rank_topics(self.database, review_filter, trend)

    def find_worst_period(self, review_filter: ReviewFilter) -> ReviewFilter | None:
        """Return the days with the most significant excess of negative reviews, if there are any.

        Args:
            review_filter: The reviews to search. The result covers at most a third of its period.
        """
        from nightscore.tasks.data_access.sentiment_drops import find_worst_period
        from nightscore.tasks.data_access.trends import fetch_daily_counts

        return find_worst_period(fetch_daily_counts(self.database, review_filter), review_filter)

    def explain_drop(self, review_filter: ReviewFilter) -> DropExplanation:
        """Return the phrases that rose most among negative reviews.

        Args:
            review_filter: The reviews to compare with those of the preceding, equally long period.
        """
        from nightscore.tasks.data_access.sentiment_drops import explain_drop

        return explain_drop(self.database, review_filter)

    def get_reviews(self, review_ids: Sequence[int]) -> list[Review]:
        """Return stored reviews with their scores.

        Args:
            review_ids: The ids, in the order of the result. Unknown ids are omitted.
        """
        from nightscore.tasks.data_access.search import get_reviews

        return get_reviews(self.database, review_ids)

    def search_reviews(
        self,
        review_filter: ReviewFilter,
        query: ReviewQuery | None = None,
        *,
        cursor: ReviewCursor | None = None,
        limit: int = 20,
        timeout_seconds: float | None = None,
    ) -> ReviewPage:
        """Return matching reviews, newest first.

        Args:
            review_filter: The period, source and product.
            query: Further conditions.
            cursor: The `next_cursor` of the previous page.
            limit: The maximum number of reviews.
            timeout_seconds: After about this long, return the matches so far and a cursor.
        """
        from nightscore.tasks.data_access.search import search_reviews

        return search_reviews(
            self.database, review_filter, query or ReviewQuery(), cursor, limit, timeout_seconds
        )

    def list_field_values(self, review_filter: ReviewFilter) -> FieldValues:
        """Return the ratings, languages, countries and versions of the newest matching reviews.

        Args:
            review_filter: The reviews to sample.
        """
        from nightscore.tasks.data_access.search import list_field_values

        return list_field_values(self.database, review_filter)

    def list_model_changes(self, period: ReviewFilter) -> list[ModelChange]:
        """Return the last change of the live model on each day.

        Args:
            period: The days to list. Its source and product are ignored.
        """
        from nightscore.tasks.data_access.browsing import list_model_changes

        return list_model_changes(self.database, period)

    def get_length_histogram(self, *, limit: int = 10_000) -> list[LengthBin]:
        """Return the histogram of word counts, by sentiment.

        Args:
            limit: The number of newest scored reviews to count.
        """
        from nightscore.tasks.data_access.browsing import get_length_histogram

        return get_length_histogram(self.database, limit)

    def list_deployments(self, *, limit: int = 100) -> list[Deployment]:
        """Return the intervals in which each model was live, newest first.

        Args:
            limit: The maximum number of deployments.
        """
        from nightscore.tasks.data_access.browsing import list_deployments

        return list_deployments(self.database, limit)

    def list_source_health(self) -> list[SourceHealth]:
        """Return the latest value of each health measure of each source."""
        from nightscore.tasks.data_access.browsing import list_source_health

        return list_source_health(self.database)

    def list_runs(self, *, kind: str | None = None, limit: int = 100) -> list[RunRecord]:
        """Return runs with their row counts, newest first.

        Args:
            kind: Only runs of this kind, such as "nightly" or "retrain".
            limit: The maximum number of runs.
        """
        from nightscore.tasks.data_access.browsing import list_runs

        return list_runs(self.database, kind, limit)

    def count_rejects(self, *, limit: int = 50) -> list[RejectCount]:
        """Return the number of uncorrected rejects by source and reason, most frequent first.

        Args:
            limit: The maximum number of groups.
        """
        from nightscore.tasks.data_access.browsing import count_rejects

        return count_rejects(self.database, limit)
