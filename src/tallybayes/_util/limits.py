"""The sizes past which input is refused, and the precision of row weights."""

CELL_BYTES = 16 * 2**20
COLUMNS = 10_000
VECTOR_WIDTH = 4096
CLASSES = 100_000
BUCKETS = 2**32
TOP = 10**6  # The most runners-up, or features of a class, that may be asked for.
JSON_DEPTH = 100
ARCHIVE_BYTES = 256 * 2**20  # Any archive may expand to this size, and a larger one by ARCHIVE_RATIO.
ARCHIVE_RATIO = 200
ARCHIVE_ENTRIES = 1_000_000
ARCHIVE_DEPTH = 100
ARCHIVED_PARQUET_BYTES = 2**30  # A Parquet file in an archive is held in memory.
SHEET_BYTES = 512 * 2**20
SHEET_CELLS = 20_000_000
NUMBER = 1e100  # The square of a number, summed over any data, must fit in a float.
WEIGHT = 2.0**53
WEIGHT_STEP = 2.0**-20  # Weights are rounded to this step, so their sums do not depend on order.
EXACT_ROWS = 2.0**53 * WEIGHT_STEP  # Any sum of weights below this is exact. Above it, whole weights are.
