"""What the Python fuzz targets share. Import it first, since it loads tallybayes with instrumentation."""

import importlib
import importlib.util
import logging
import os
import pkgutil
import sys
import sysconfig
import tempfile
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import atheris

os.environ["HF_HUB_OFFLINE"] = "1"  # A forged model may name any encoder.
os.fsync = lambda descriptor: None  # Waiting for the disk would take most of the time.

# The native module that `run` built with sanitizers takes the place of the installed one.
_native_path = os.environ.get("FUZZ_NATIVE") or next(
    Path(sysconfig.get_path("platlib")).glob("tallybayes/_native.*.so")
)
_spec = importlib.util.spec_from_file_location("tallybayes._native", _native_path)
_native = sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_native)

# An editable install has a loader of its own, under which atheris would see none of the code.
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in type(finder).__module__]
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

_SLOW_TO_IMPORT = ("tallybayes.sklearn", "tallybayes.training.dask")

# Much of the package is imported only on first use, which would be too late.
with atheris.instrument_imports(include=["tallybayes"]):
    import tallybayes

    for module in pkgutil.walk_packages(tallybayes.__path__, "tallybayes."):
        if not module.name.startswith((*_SLOW_TO_IMPORT, "tallybayes.__main__")):
            importlib.import_module(module.name)

logging.disable()
_folder = tempfile.TemporaryDirectory(prefix="tallybayes-fuzz-")
SCRATCH = Path(_folder.name)


def fuzz(one_input: Callable[[bytes], None], seeds: Iterable[bytes] = ()) -> None:
    """Put the seeds in the corpus, which is the last argument, and fuzz. With a file there, run just that."""
    if (corpus := Path(sys.argv[-1])).is_dir():
        for index, seed in enumerate(seeds):
            (corpus / f"seed-{index}").write_bytes(seed)
    warnings.simplefilter("error", RuntimeWarning)  # NumPy's word of an overflow or a NaN.
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
