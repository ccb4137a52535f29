"""Each version of the format has its golden files."""

from pathlib import Path

import pytest

from tallybayes import load
from tallybayes.kinds import KINDS
from tallybayes.modelfile.container import PREAMBLE, VERSION

FOLDER = Path(__file__).parents[1] / "golden"


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_each_version_has_files_that_hold_all_of_its_kinds_of_column(version):
    paths = sorted(FOLDER.glob(f"*-{version}.tally"))
    assert {PREAMBLE.unpack_from(path.read_bytes())[1] for path in paths} == {version}
    held = {column.kind for path in paths for column in load(path)._model.schema.columns}
    assert held >= {name for name, kind in KINDS.items() if kind.format_version == version}
