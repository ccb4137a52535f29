"""Embed many texts: each distinct one once, in batches of equal length, on threads.

Forgetting a row must undo learning it, so a text's vector may depend on nothing but the text. Padding would
change its last digits. A batch therefore holds only texts with the same number of tokens.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Floats
from tallybayes.encoder.cache import LruCache
from tallybayes.encoder.locate import name_encoder_in_errors, open_encoder
from tallybayes.encoder.session import Session
from tallybayes.encoder.spec import EncoderSpec

CACHE_BYTES = 128 * 2**20
_ENTRY_BYTES = 280  # What Python spends on an entry, beyond the vector.

_vectors: LruCache[tuple[str, bytes], bytes] = LruCache(CACHE_BYTES, lambda data: len(data) + _ENTRY_BYTES)
"""Recent vectors, by the encoder's checksum and the text's hash."""


class _Batch(NamedTuple):
    rows: list[int]
    n_tokens: int


def embed(
    spec: EncoderSpec, texts: Sequence[str], threads: int, progress: Callable[[int, int], None] | None = None
) -> Floats:
    """Return a float32 array with a row for each text: its pooled vector, not normalised.

    A text that has no tokens at all gets zeros. `progress(done, total)` is called on this thread, before the
    first batch and after each one. It counts the tokens to be run, and is not called if there are none.
    Raises TallyError if the encoder is not where the spec says, or is no longer the same.

        vectors = embed(find_encoder("Xenova/all-MiniLM-L6-v2"), ["my card is lost"], threads=1)
    """
    session = open_encoder(spec)
    vectors = np.zeros((len(texts), spec.width), np.float32)

    def run(batch: _Batch) -> int:
        prepared = [session.prepare(texts[row]) for row in batch.rows]
        computed = vectors[batch.rows] = session.run(prepared)
        for text, vector in zip(prepared, computed, strict=True):
            _vectors.put((spec.checksum, _hash_text(text)), vector.tobytes())
        return batch.n_tokens

    with name_encoder_in_errors(spec.name):
        rows_by_length, first_rows = _fill_from_cache(vectors, texts, session, spec.checksum)
        done, total = 0, sum(length * len(rows) for length, rows in rows_by_length.items())
        if progress and total:
            progress(done, total)
        for n_tokens in ordered_map(run, _split_into_batches(rows_by_length, session), threads):
            done += n_tokens
            if progress:
                progress(done, total)
    for row, first_row in enumerate(first_rows):
        if first_row != row:
            vectors[row] = vectors[first_row]
    return vectors


def _fill_from_cache(
    vectors: Floats, texts: Sequence[str], session: Session, checksum: str
) -> tuple[dict[int, list[int]], list[int]]:
    """Fill in the known vectors. Return the rows to run, by length, and the first row with each row's text.

    The tokens are counted and dropped. Making them again costs little, and keeping them all would not.
    """
    rows_by_length = defaultdict(list)
    first_row_of_hash: dict[bytes, int] = {}
    first_rows = []
    for row, text in enumerate(map(session.prepare, texts)):
        text_hash = _hash_text(text)
        first_rows.append(first_row_of_hash.setdefault(text_hash, row))
        if first_rows[row] != row:
            continue
        if cached := _vectors.get((checksum, text_hash)):
            vectors[row] = np.frombuffer(cached, np.float32)
        elif length := session.count_tokens(text):
            rows_by_length[length].append(row)
    return rows_by_length, first_rows


def _split_into_batches(rows_by_length: dict[int, list[int]], session: Session) -> Iterator[_Batch]:
    """Yield the longest texts first, so that an early estimate of the time left errs on the long side."""
    for length, rows in sorted(rows_by_length.items(), reverse=True):
        size = session.choose_batch_size(length)
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            yield _Batch(batch, length * len(batch))


def _hash_text(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
