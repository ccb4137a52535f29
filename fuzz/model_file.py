"""Model files that lie under a right checksum. Whatever loads must work, or refuse with a TallyError.

An input is the choices that `lying.mutated` makes. Keep a finding as a case in test_refusals.py.
"""

import harness
from modelfile import lying


def one_input(choices: bytes) -> None:
    lying.exercise(lying.mutated(choices), harness.SCRATCH)


for kind in lying.KINDS:
    assert lying.exercise(lying.read_original(kind), harness.SCRATCH)
harness.fuzz(one_input)
