"""Model files that lie under a right checksum. Whatever loads must work, or refuse with a TallyError.

An input is the choices that `lying.mutated` makes. Keep a finding as a case in test_refusals.py.
"""

import importlib.util
import logging
import os
import sys
import warnings

import atheris

# The native module that `run` built with sanitizers takes the place of the installed one.
spec = importlib.util.spec_from_file_location("tallybayes._native", os.environ["FUZZ_NATIVE"])
native = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(native)

with atheris.instrument_imports(include=["tallybayes"]):
    from modelfile import kinds, lying


def one_input(choices: bytes) -> None:
    lying.exercise(lying.mutated(choices))


logging.disable()
for kind in kinds.KINDS:
    assert lying.exercise(kinds.file(kind))
warnings.simplefilter("error", RuntimeWarning)  # NumPy's word of an overflow or a NaN.
atheris.Setup(sys.argv, one_input)
atheris.Fuzz()
