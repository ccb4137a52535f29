"""Folders and archives: which of their files are read, in what format, and with what label.

`listing` and `archives` list their files. `layout` turns a listing into parts by the same rules for
both, with the help of `partitions`. `FileSource` imports these only when it meets a folder or an archive.
"""
