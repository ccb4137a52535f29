import pytest

from tallybayes.io import sizes


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """Write text or bytes under a name, and give the path."""
    folder = tmp_path_factory.mktemp("files")

    def write(name, contents):
        path = folder / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of some kilobytes come in several batches."""
    monkeypatch.setattr(sizes, "BLOCK_BYTES", 2**14)
