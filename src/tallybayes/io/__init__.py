"""Input and output: files and Python data become batches of rows, and batches become files.

Start with `batch` and `source`. The sources are `files`, `memory`, `record_batches` and `buffered`, and
`python_data` chooses one for a Python caller. `convert` and `numbers` turn a batch's cells into strings and
floats, and `vectors` into matrices. `writers` and `frames` put the answers beside the rows.

PyArrow is slow to import, so a module that a list of texts passes through imports it only when needed.
"""
