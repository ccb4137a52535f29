"""From a source's batches to rows that can be counted: which column is what, and each row's labels."""
