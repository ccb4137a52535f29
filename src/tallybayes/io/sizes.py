"""How much is read or written at a time. These sizes trade speed against memory, and change no result.

The sizes past which input is refused are in `_util/limits.py`.
"""

BLOCK_BYTES = 2 * 2**20
"""A file is read in blocks of this size, and each block becomes about one batch."""

PIPE_BYTES = 2**16
"""The most that one read takes from a pipe."""

PARQUET_BUFFER_BYTES = 2**20
"""The size of PyArrow's read buffer for each column of a Parquet file."""

PARQUET_PROBE_ROWS = 256
"""This many rows of a Parquet file are read first, to measure how large a row is."""

MAX_BATCH_ROWS = 2**17
"""The most rows in a batch of a Parquet file, however narrow they are."""

FILES_PER_PART = 2000
"""In a folder where each file is a row, this many files make one part for a worker."""

GATHERED_ROWS = 8192
"""Small record batches from a stream are joined until they have this many rows, or `BLOCK_BYTES`."""

DATASET_ROWS = 1000
"""A Hugging Face dataset is asked for this many rows at a time, which is the size that it stores them in."""

REORDERED_BATCH_BYTES = 128 * 2**20
"""The size of a batch of reordered rows. It is far below the 2 GiB that Arrow strings can hold."""

PARSED_VECTOR_NUMBERS = 2**19
"""Vectors that are text or Python objects are parsed about this many numbers at a time."""

WRITEBACK_BYTES = 8 * 2**20
"""Once this much output is waiting in the system's cache, the disk is asked to take it."""

SHORT_OUTPUT_ROWS = 200
"""Up to this many rows are written in plain Python, which spares the import of PyArrow's kernels."""

SHORT_LABEL_ROWS = 1000
"""Up to this many rows, a constant label column is a list, which spares the import of PyArrow."""

SHORT_JSON_ROWS = 200
"""Python parses a block of up to this many JSON rows. It also parses this many to learn a file's types."""

SHORT_JSON_BYTES = 2**20
"""PyArrow parses a block of more bytes than this, however few its rows: they may hold long vectors."""
