"""The sizes past which input is refused."""

CELL_BYTES = 16 * 2**20
COLUMNS = 10_000
CLASSES = 100_000
JSON_DEPTH = 100
NUMBER = 1e100  # The square of a number, summed over any data, must fit in a float.
WEIGHT = 2.0**53
WEIGHT_STEP = 2.0**-20  # Weights are rounded to this step, so their sums do not depend on order.
