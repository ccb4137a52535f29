"""Input and output: files and Python data become batches of rows, and batches become files."""
