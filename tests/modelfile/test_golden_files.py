"""Each version of the format has its golden files."""

from pathlib import Path

from tallybayes.modelfile.container import VERSION

FILES = sorted((Path(__file__).parents[1] / "golden").glob("*.tally"))


def test_each_kind_has_a_file_of_the_current_version():
    kinds = {path.stem.rpartition("-")[0] for path in FILES}
    assert len(kinds) >= 8
    assert {f"{kind}-{VERSION}" for kind in kinds} <= {path.stem for path in FILES}
