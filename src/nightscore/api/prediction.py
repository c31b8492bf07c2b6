"""`nightscore.predict`, and the `Client` methods that score texts without storing them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nightscore.api.arguments import (
    expand_path,
    find_single_input,
    parse_read_options,
    read_model_archive,
)
from nightscore.api.base import BaseClient
from nightscore.errors import InputError
from nightscore.results.scoring import PredictFileResult, Prediction
from nightscore.settings import load_settings

if TYPE_CHECKING:
    import pandas as pd

    from nightscore.models.model import Model


def predict(texts: Iterable[str | None], model: str | Path | None = None) -> pd.DataFrame:
    """Predict the sentiment, tone and topics of each text. Needs no database, and starts none.

    The model stays loaded between calls.

    Args:
        texts: A list or a pandas Series of strings. A missing value gets the status "no_text".
        model: The path of an archive that `nightscore models export` wrote. By default, the
            starter model.

    Returns:
        One row for each text, with the index of `texts` if that is a Series. The columns are
        `status`, `sentiment`, `probability` (of positive), `uncertain`, `language`, `tone`,
        `stars` and `topics` (a list of dicts with the keys `topic`, `sentiment`, `probability` and
        `passage`). Unless `status` is "scored", all but `language` are missing.

    Raises:
        InputError: `texts` holds a value of another type, or `model` is not a readable archive.
    """
    from nightscore.tasks.scoring.predict import load_cached_model, predict_frame

    if not isinstance(model, str | Path | None):
        raise InputError(
            f"model must be a path, received {type(model).__name__}. "
            "For a registered version, use Client.predict(texts, model_version=...)."
        )
    content = None if model is None else read_model_archive("model", model)
    return predict_frame(load_cached_model(content, load_settings()), texts)


class PredictionMethods(BaseClient):
    """These methods never create a database. If none exists, they use the starter model."""

    # The version that was used last, so that repeated calls do not fetch its archive again.
    _cached_model: tuple[int, Model] | None = None

    def predict(
        self, texts: Iterable[str | None], *, model_version: int | None = None
    ) -> pd.DataFrame:
        """Return the DataFrame of `nightscore.predict`, from a model in the registry.

        Args:
            texts: A list or a pandas Series of strings and missing values.
            model_version: A registered model. By default, the live model.
        """
        from nightscore.tasks.scoring.predict import predict_frame

        return predict_frame(self._load_model(model_version), texts)

    def predict_records(
        self,
        texts: Iterable[str | None],
        *,
        model_version: int | None = None,
        explain: bool = False,
    ) -> list[Prediction]:
        """Return a `Prediction` for each text, with its sentiment, tone and topics.

        Args:
            texts: A list or a pandas Series of strings and missing values.
            model_version: A registered model. By default, the live model.
            explain: Whether to compute each passage's contribution to the score.
        """
        from nightscore.tasks.scoring.predict import predict_texts

        return predict_texts(self._load_model(model_version), texts, explain=explain)

    def predict_file(
        self,
        input_path: str | Path,
        output_path: str | Path,
        *,
        model_version: int | None = None,
        text: str | Sequence[str] | None = None,
        title: str | None = None,
        product: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
    ) -> PredictFileResult:
        """Copy a file row for row, and append the prediction columns. Memory use is bounded.

        The input's cells are copied as strings. A prediction column whose name is already in the
        input gets the prefix `predicted_`.

        Args:
            input_path: One file or URL, in any format that `ingest` reads.
            output_path: A .csv, .parquet, .jsonl or .xlsx file. It is replaced atomically.
            model_version: A registered model. By default, the live model.
            text: The text column, or several. This and the options below are inferred by default.
            title: The title column, or "none".
            product: The product column, or "none". A title that equals the product is ignored.
            encoding: The input's character encoding.
            delimiter: The input's column separator.
        """
        from nightscore.atomic_write import write_atomically
        from nightscore.sources.files.inputs import LocalFile
        from nightscore.sources.table_reader import open_text_table
        from nightscore.tasks.data_access.writers import get_writer
        from nightscore.tasks.scoring.predict_table import append_predictions, build_output_schema

        output_path = expand_path("output_path", output_path)
        write_tables = get_writer(output_path)
        input = find_single_input("input_path", input_path)
        # Types and malformed rows are not copied, so replacing the input would lose data.
        if (
            isinstance(input, LocalFile)
            and output_path.exists()
            and output_path.samefile(input.path)
        ):
            raise InputError(f"The output {output_path} is the input file. Choose another path.")
        columns = {"text": text, "title": title, "product": product}
        options = parse_read_options(columns | {"encoding": encoding, "delimiter": delimiter})
        table = open_text_table(input, options)
        model = self._load_model(model_version)
        schema = build_output_schema(model, table.column_names)
        with write_atomically(output_path) as file:
            write_tables(file, schema, append_predictions(model, table, schema))
        return PredictFileResult(
            path=output_path,
            rows=table.row_count,
            added_columns=schema.names[len(table.column_names) :],
            notes=table.notes,
        )

    def _load_model(self, version: int | None) -> Model:
        from nightscore.models.starter import compute_starter_checksum
        from nightscore.sql.database import database_exists
        from nightscore.tasks.registry import (
            fetch_model_archive,
            get_live_model,
            install_starter_if_new,
        )
        from nightscore.tasks.scoring.predict import load_cached_model

        if not database_exists(self.settings):
            # A new database registers the starter as version 1.
            if version not in (None, 1):
                raise InputError(
                    f"There is no model {version}, because {self.settings.home} has no database "
                    "yet. Omit the model version to use the starter model."
                )
            return load_cached_model(None, self.settings)
        if version is None:
            install_starter_if_new(self.database)
            with self.database.transaction() as transaction:
                version, checksum = get_live_model(transaction)
            if checksum == compute_starter_checksum():
                return load_cached_model(None, self.settings)
        cached = self._cached_model
        if cached is None or cached[0] != version:
            _, content = fetch_model_archive(self.database, version)
            cached = self._cached_model = version, load_cached_model(content, self.settings)
        return cached[1]
