"""What the tests of the file readers share."""

from tallybayes.io.files import FileSource

WANTED = ("text", "label")


def rows_of(data, wanted=WANTED, **options):
    """Every row of a `FileSource` as a dictionary of plain values."""
    rows = []
    for batch in data.batches(wanted, **options):
        columns = {
            name: cells if isinstance(cells, list) else cells.to_pylist()
            for name, cells in batch.columns.items()
        }
        assert all(len(cells) == batch.rows for cells in columns.values())
        rows += [{name: cells[row] for name, cells in columns.items()} for row in range(batch.rows)]
    return rows


def read(path, wanted=WANTED, only=False, **options):
    """Every row of one source."""
    return rows_of(FileSource([path], **options), wanted, only=only)


def read_column(path, name="text", **options):
    """One column of one source, read with `only`."""
    found = [
        batch.columns[name] for batch in FileSource([path], **options).batches(["text", name], only=True)
    ]
    return [cell for cells in found for cell in (cells if isinstance(cells, list) else cells.to_pylist())]
