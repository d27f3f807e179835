"""How large things may be. docs/limits.md states each limit."""

MB = 2**20

BLOCK_BYTES = 2 * MB
"""What one chunk aims to hold: small enough to stay in the processor's cache, large enough to hide Python."""

MAX_COLUMNS = 1_000_000
MAX_FOLDER_DEPTH = 64
MAX_ROW_BYTES = 64 * MB
MAX_JSON_ARRAY_BYTES = 100 * MB
MAX_WORKBOOK_BYTES = 500 * MB
"""Unpacked, which is about ten million cells."""
MAX_SHEETS = 1000
MAX_SHEET_CELLS = 20_000_000
"""In all visible sheets, from A1 to the last row and column that hold something."""
MAX_PACKED_PART_BYTES = 2048 * MB
"""Of a Parquet or Arrow file that a zip has compressed, which is unpacked whole."""
MAX_IMAGE_BYTES = 256 * MB
MAX_IMAGE_PIXELS = 80_000_000

UNPACKED_ALLOWANCE = 1024 * MB
MAX_UNPACKED_RATIO = 500
"""A file may unpack to the allowance, or to this many times its size if that is more."""

SAMPLE_ROWS = 16
"""How many cells of a typed column tell whether it holds images or lists."""


def block_bytes(columns: int) -> int:
    """Each column costs a little in every block, so wide tables get larger blocks."""
    return min(max(1, columns // 256), 16) * BLOCK_BYTES


def block_rows(row_bytes: int, columns: int = 1) -> int:
    """A power of two, so that a model's batches usually divide it."""
    rows = max(1, block_bytes(columns) // max(row_bytes, 1))
    return 1 << (rows - 1).bit_length()
