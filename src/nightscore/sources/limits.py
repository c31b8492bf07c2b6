"""Input size limits, which bound the memory that a corrupt or oversized file can consume."""

MB = 1024 * 1024

# Validation rejects a longer review, and the rest of its file still loads.
MAX_REVIEW_BYTES = 2 * MB
# In characters. A longer line or field fails the whole file.
MAX_ROW_SIZE = 16 * MB
# A malformed row is truncated to this size before it is stored.
MAX_RAW_BYTES = 1 * MB
MAX_COLUMNS = 2_000
MAX_NESTING_DEPTH = 32

# A larger metadata value, or a longer country or version, is dropped with a note.
MAX_METADATA_VALUE_BYTES = 2_000
MAX_METADATA_BYTES = 8_000
MAX_ATTRIBUTE_LENGTH = 100

MAX_SOURCE_NAME_LENGTH = 100

# A JSON object that wraps the reviews, an XML document and a workbook are loaded into memory whole.
MAX_JSON_OBJECT_SIZE = 64 * MB
MAX_JSON_OBJECT_VALUES = 5_000_000
MAX_WORKBOOK_BYTES = 512 * MB
MAX_SHEET_CELLS = 20_000_000

# Reviews compress about fourfold, so only a decompression bomb exceeds both of these.
MAX_COMPRESSION_RATIO = 200
MIN_DECOMPRESSION_LIMIT_BYTES = 64 * MB

CHUNK_ROWS = 20_000
CHUNK_BYTES = 16 * MB


def is_valid_source_name(name: str) -> bool:
    """Return whether `name` has 1 to `MAX_SOURCE_NAME_LENGTH` printable characters."""
    return 0 < len(name) <= MAX_SOURCE_NAME_LENGTH and name.isprintable()


def get_max_decompressed_bytes(compressed_bytes: int) -> int:
    """Return the size limit for the content of a compressed file."""
    return max(MIN_DECOMPRESSION_LIMIT_BYTES, MAX_COMPRESSION_RATIO * compressed_bytes)
