"""Each file format, streamed as batches of rows."""
