"""The data split and the model registry."""

from alembic import op

from nightscore.sql.migrate import execute_revision_script
from nightscore.sql.row_stream import to_arrow_table
from nightscore.sql.transaction import Transaction

revision = "0009"
down_revision = "0008"

_BATCH_SIZE = 2000
_CREATE_CHANGES = """
CREATE TEMP TABLE new_split_hashes (id bigint NOT NULL, split_hash bigint NOT NULL) ON COMMIT DROP
"""
_SELECT_VERSIONS = "SELECT id, split_hash, title, text, product FROM review_versions WHERE has_text"
_APPLY_CHANGES = """
ANALYZE new_split_hashes;
UPDATE review_versions v SET split_hash = n.split_hash FROM new_split_hashes n WHERE n.id = v.id;
UPDATE reviews r SET split_hash = n.split_hash FROM new_split_hashes n WHERE n.id = r.version_id
"""


def upgrade() -> None:
    execute_revision_script(__file__)
    _recompute_split_hashes(Transaction(op.get_bind()))


def _recompute_split_hashes(transaction: Transaction) -> None:
    """Replace the hashes that ignored only ASCII punctuation, reading one batch at a time."""
    with transaction.cursor() as writer, transaction.cursor("stored_versions") as reader:
        writer.execute(_CREATE_CHANGES)
        reader.execute(_SELECT_VERSIONS)
        while rows := reader.fetchmany(_BATCH_SIZE):
            # Imported here, because a new database has no rows.
            import pyarrow as pa
            import pyarrow.compute as pc

            from nightscore.tasks.model_input import clean_rows

            schema = pa.schema(
                dict.fromkeys(("id", "stored_hash"), pa.int64())
                | dict.fromkeys(("title", "text", "product"), pa.string())
            )
            versions = clean_rows(to_arrow_table(rows, schema))
            changed = versions.filter(pc.field("split_hash") != pc.field("stored_hash"))
            transaction.copy_rows("new_split_hashes", changed.select(["id", "split_hash"]))
        writer.execute(_APPLY_CHANGES)
