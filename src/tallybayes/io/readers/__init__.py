"""One reader for each file format.

Each has a function `read(stream, part, request)` that yields at least one `Batch`. The exception is
`folders`, which opens its own files. `FileSource` imports a reader only when it meets that format.
`orange` and `sheet_size` look at a file before its reader does.
"""
