"""Near copies: rows that share passages of text, as a message does with the replies that quote it.

A row that is left out would be predicted from its near copies, and the estimate would be far too high.
`native/scoring/quotes.hpp` says how they are found in the counts. Some texts look like near copies by
chance, so nothing is done unless a clear share of the rows plainly have them.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tallybayes import _native
from tallybayes._util.chunks import chunk_slices
from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Floats
from tallybayes.errors import notice
from tallybayes.kinds.interfaces import PAIRS
from tallybayes.kinds.text import TextColumn
from tallybayes.tally import Tally
from tallybayes.tuning.loo.rows import HoldoutRows, NearCopies

_EXAMINED_ROWS = 500
_ENOUGH_RARE_PAIRS = 8  # A text with fewer cannot plainly show whether it has a near copy.
_PLAIN_EVIDENCE = 4.0  # A log-likelihood ratio.
_MIN_PASSAGE = 0.25  # As a share of its text.
_MIN_SHARE, _MIN_ROWS = 0.03, 3
_WHOLE_TEXT = 0.8  # If this share of a row's text is quoted, its other cells are taken to be copied too.
_WORTH_A_NOTICE = 0.1


def mark_near_copies(tally: Tally, rows: HoldoutRows, threads: int = 1) -> HoldoutRows:
    """Return the rows, set to leave the counts along with any near copies."""
    evidence, extra, largest_share = {}, np.zeros(len(rows)), 0.0
    for index, column in enumerate(tally.schema.columns):
        if not isinstance(column, TextColumn) or PAIRS not in column.families:
            continue
        if (share := _measure_share(tally, rows, index, threads)) < _MIN_SHARE:
            continue
        # The commoner near copies are, the less it takes to believe that a row has one.
        evidence[index] = float(np.clip(np.log((1.001 - share) / share), -_PLAIN_EVIDENCE, _PLAIN_EVIDENCE))
        _, _, quoted, weights = _find_quotes(tally, rows, index, evidence[index], threads)
        extra = np.maximum(extra, (quoted >= _WHOLE_TEXT) * weights / rows.removed_weight.clip(1e-300))
        largest_share = max(largest_share, share)
    if not evidence:
        return rows
    # Rows that are predicted from earlier ones keep their near copies among those, as later rows will.
    if largest_share >= _WORTH_A_NOTICE and rows.removed_weight[rows.is_judged].any():
        notice(
            f"about {largest_share:.0%} of rows share passages with others, as quoted replies do. The "
            "estimate is for new rows that do not"
        )
    # A row and its near copies are one observation between them.
    observations = rows.observations / (1 + extra)
    sample_weight = rows.sample_weight / (1 + extra)
    return replace(
        rows,
        observations=observations,
        sample_weight=sample_weight * observations.sum() / sample_weight.sum(),
        near_copies=NearCopies(evidence, extra),
    )


def report_if_pairs_are_needed(tally: Tally, rows: HoldoutRows, uses_auto: bool) -> None:
    """Give notice of near copies among the rows themselves, where they cannot be left out."""
    if not rows.removed_weight[rows.is_judged].any():
        return
    config, each, ones = _native.FeatureConfig(pairs=True), np.arange(len(rows)), np.ones(len(rows))
    for column, texts in zip(tally.schema.columns, rows.values, strict=True):
        if isinstance(column, TextColumn) and not (uses_auto and PAIRS in column.families):
            assert isinstance(texts, _native.StringColumn)
            _, pairs = _native.count(texts, config, each, 0 * each, ones, 1)
            some = texts[:_EXAMINED_ROWS]
            found = _native.find_quotes(pairs, config, False, some, ones[: len(some)], _PLAIN_EVIDENCE)
            if _find_plain_share(found.T) >= _WORTH_A_NOTICE:
                notice(
                    f"many rows of {column.name!r} share passages with others, so the estimate and any "
                    "threshold may be far too hopeful. The default rule and features allow for that"
                )


def _measure_share(tally: Tally, rows: HoldoutRows, column: int, threads: int) -> float:
    """Return the share of rows that plainly have a near copy, among those that are long enough to tell."""
    some = rows.select(rows.groups % -(-(rows.groups[-1] + 1) // _EXAMINED_ROWS) == 0)
    return _find_plain_share(_find_quotes(tally, some, column, _PLAIN_EVIDENCE, threads))


def _find_plain_share(found: Floats) -> float:
    _, rare_pairs, quoted, _ = found
    has_copy = (quoted >= _MIN_PASSAGE)[rare_pairs >= _ENOUGH_RARE_PAIRS]
    return float(has_copy.mean()) if has_copy.sum() >= _MIN_ROWS else 0.0


def _find_quotes(tally: Tally, rows: HoldoutRows, index: int, min_evidence: float, threads: int) -> Floats:
    """Return the four figures of `_native.find_quotes`, each for all the rows."""
    column = tally.schema.columns[index]
    assert isinstance(column, TextColumn)

    def cut() -> Iterator[tuple[_native.CountTable, slice]]:
        for part, own in rows.list_parts(tally):
            pairs = own.counts[index].table(PAIRS)  # type: ignore[attr-defined]
            for chunk in chunk_slices(part.stop - part.start, len(tally.rows), threads=threads):
                yield pairs, slice(part.start + chunk.start, part.start + chunk.stop)

    def find(piece: tuple[_native.CountTable, slice]) -> Floats:
        pairs, span = piece
        values, removed = rows.take(span, tally.totals)
        texts = values[index]
        assert isinstance(texts, _native.StringColumn)
        return _native.find_quotes(
            pairs, column.config, tally.schema.multilabel, texts, removed, min_evidence
        )

    return np.concatenate(list(ordered_map(find, cut(), threads))).T
