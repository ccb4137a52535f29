"""`WideIntegers`: arrays of integers of any size, for sums that must never be rounded."""

from dataclasses import dataclass

import numpy as np

from tallybayes._util.typing import Floats, Ints

LIMB_BITS = 40
"""A limb has this many bits, which leaves an int64 room to add up millions of them before carrying."""

_MASK = (1 << LIMB_BITS) - 1
_HALF = 1 << (LIMB_BITS - 1)


@dataclass(frozen=True, eq=False)
class WideIntegers:
    """The integers Σ limbs[k] × 2^(40 k).

    Every limb is in [−2^39, 2^39), and the last is not all zero unless it is the only one. So equal integers
    have equal limbs, however they were arrived at.
    """

    limbs: Ints

    @staticmethod
    def from_limbs(limbs: Ints) -> "WideIntegers":
        """Carry between limbs of any size under 2^62. This may change the array that it is given."""
        carry = np.zeros(limbs.shape[1:], np.int64)
        for limb in limbs:
            limb += carry
            carry = (limb + _HALF) >> LIMB_BITS
            limb -= carry << LIMB_BITS
        if carry.any():
            return WideIntegers(np.concatenate([limbs, carry[None]]))
        n_limbs = len(limbs)
        while n_limbs > 1 and not limbs[n_limbs - 1].any():
            n_limbs -= 1
        return WideIntegers(limbs[:n_limbs])

    @staticmethod
    def from_shifted(values: Ints, shift: int) -> "WideIntegers":
        """Return `values` × 2^`shift`."""
        index, within = divmod(shift, LIMB_BITS)
        limbs = np.zeros((index + 2, *values.shape), np.int64)
        limbs[index] = (values & (_MASK >> within)) << within
        limbs[index + 1] = values >> (LIMB_BITS - within)
        return WideIntegers.from_limbs(limbs)

    @staticmethod
    def zeros(*shape: int) -> "WideIntegers":
        return WideIntegers(np.zeros((1, *shape), np.int64))

    def plus(self, other: "WideIntegers", sign: int = 1) -> "WideIntegers":
        limbs = np.zeros((max(len(self.limbs), len(other.limbs)), *self.limbs.shape[1:]), np.int64)
        limbs[: len(self.limbs)] = self.limbs
        limbs[: len(other.limbs)] += sign * other.limbs
        return WideIntegers.from_limbs(limbs)

    def sum_rows_into(self, new_indices: Ints, n_rows: int) -> "WideIntegers":
        """Add row i into row `new_indices[i]` of a new array, or drop it if that is −1."""
        limbs, kept = np.zeros((len(self.limbs), n_rows, *self.limbs.shape[2:]), np.int64), new_indices >= 0
        for new, old in zip(limbs, self.limbs, strict=True):
            np.add.at(new, new_indices[kept], old[kept])
        return WideIntegers.from_limbs(limbs)

    def to_floats(self, unit: float) -> Floats:
        """Return the nearest floats to the integers times `unit`."""
        floats = np.zeros(self.limbs.shape[1:])
        for limb in self.limbs[::-1]:
            floats = floats * 2.0**LIMB_BITS + limb
        return floats * unit
