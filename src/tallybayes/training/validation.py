"""`Validation`: which rows tuning predicts, and which counts predict them, where rows have a context.

As a rule, each row of a sample is predicted from all the other rows. That flatters a model if rows come in
groups that are alike, or if the world changes over time. So a row may instead be predicted from the rows of
other groups, or from earlier rows. Those counts are found by subtraction.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from tallybayes._util.progress import start_stage
from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.errors import TallyError, count_of, notice, quote, quote_all
from tallybayes.features.context import NO_GROUP, RANDOM_COLUMN
from tallybayes.features.examples import Examples
from tallybayes.features.schema import Schema
from tallybayes.kinds.column import derive_columns
from tallybayes.tally import Tally
from tallybayes.training.count import CountResult, CountSpec
from tallybayes.training.spool import Spool
from tallybayes.tuning.loo.rows import FOLDS, HoldoutRows
from tallybayes.tuning.sample import fingerprint_rows
from tallybayes.tuning.sampling import find_most_rows

_GROUP_FOLDS = 10  # The groups are dealt into this many folds, and each is predicted from the others.
_LATEST_SHARE = 0.2
_FEWEST_LATEST = 0.05  # If ties make the latest rows a smaller share than this, a notice says so.
_MOST_HIDDEN = 0.6  # So it does if they, or one group, are a larger share than this.
_WORTH_A_NOTICE = 0.02  # The share of held-out rows whose class is scarce.


class _Stratum(NamedTuple):
    """Rows that are all treated alike."""

    fold: int
    is_latest: bool
    is_judged: bool
    """Whether the estimate comes from them."""


class Validation:
    """The division of a spool's rows, whose values are those of `schema` and which have their contexts."""

    def __init__(self, spool: Spool, schema: Schema, threads: int) -> None:
        self._spool, self._schema, self._threads = spool, schema, threads
        contexts = np.concatenate([part.contexts for part in spool.read() if part.contexts is not None])
        self._cutoff = np.inf if schema.time is None else _find_cutoff(contexts["time"], schema.time)
        # Groups are dealt by their rank, so that even a few of them fall into different folds.
        self._groups = _list_groups(contexts["group"], schema.group)
        self.n_folds = 1 if schema.group is None else min(len(self._groups), _GROUP_FOLDS)
        may_be_judged = contexts["time"] >= self._cutoff if schema.time else np.ones(len(contexts), bool)
        self._has_random = bool((contexts["is_random"] & may_be_judged).any())

    @property
    def basis(self) -> tuple[str, ...]:
        """What `AccuracyEstimate` is to say of the rows that it came from."""
        flags = {"group": self._schema.group, "time": self._schema.time, "random": self._has_random}
        return tuple(name for name, flag in flags.items() if flag)

    @property
    def hides_rows(self) -> bool:
        """Whether the rows that are judged are predicted from counts that lack more than each row itself."""
        return self._schema.group is not None or self._schema.time is not None

    def find_hidden(self, rows: Examples, fold: int) -> Flags:
        """Return which rows are not in the counts that predict a fold."""
        hidden: Flags = self._is_latest(rows) | ((self._find_folds(rows) == fold) & (self.n_folds > 1))
        return hidden

    def count_earlier(self) -> CountResult:
        """Count the rows that are not among the latest."""
        strata = self._count_strata(self._schema).items()
        return reduce(CountResult.plus, (counted for stratum, counted in strata if not stratum.is_latest))

    def make_rows(self, tally: Tally, are_counted: bool = True) -> HoldoutRows:
        """Return the rows to tune a tally on. Those that the estimate is to come from are reserved.

        They come first, and the part of each is its fold.
        """
        start_stage("setting rows apart")
        schema, strata = tally.schema, self._count_strata(tally.schema)
        earlier = _subtract(tally, (counted for stratum, counted in strata.items() if stratum.is_latest))
        tallies = [earlier]
        if self.n_folds > 1:
            tallies = [
                _subtract(earlier, (c for s, c in strata.items() if s.fold == fold and not s.is_latest))
                for fold in range(self.n_folds)
            ]
        # With times, the search for crosses has seen none of the latest rows. Otherwise it has seen most.
        was_searched = are_counted and self._schema.time is None and any(c.sources for c in schema.columns)
        # With groups and times, all the earlier rows may be in one fold, and then nothing can predict it.
        strata = {each: counted for each, counted in strata.items() if tallies[each.fold].totals.all_rows > 0}
        if not any(stratum.is_judged for stratum in strata):
            raise TallyError("the latest rows have no earlier rows of other groups to be predicted from")
        parts = []
        for stratum in sorted(strata, key=lambda each: (not each.is_judged, each)):
            is_hidden = self.n_folds > 1 or stratum.is_latest or not are_counted
            rows = _draw_rows(strata, stratum, tally, not is_hidden, was_searched)
            parts.append(
                replace(
                    rows,
                    folds=np.full(len(rows), stratum.fold % FOLDS) if self.n_folds >= FOLDS else rows.folds,
                    is_reserved=(rows.is_judged if was_searched else np.ones(len(rows), bool))
                    & stratum.is_judged,
                    parts=np.full(len(rows), stratum.fold + self.n_folds * (not stratum.is_judged)),
                )
            )
        rows = replace(HoldoutRows.concat(parts), tallies=(*tallies, *tallies), basis=self.basis)
        self._check_classes(tally, rows)
        return rows

    def _check_classes(self, tally: Tally, rows: HoldoutRows) -> None:
        """Say if judged rows have classes that the counts that predict them mostly lack."""
        causes = {
            f"in one group of {quote(self._schema.group)}": self._schema.group,
            f"among the latest by {quote(self._schema.time)}": self._schema.time,
        }
        where = " or ".join(cause for cause, column in causes.items() if column is not None)
        truth = rows.truth(len(tally.classes)) & rows.is_judged[:, None]
        is_lost = truth & rows.find_scarce(tally.totals)
        share = np.average(is_lost.any(axis=1), weights=rows.sample_weight * rows.is_judged)
        if share >= _WORTH_A_NOTICE:
            lost = quote_all([tally.classes[at] for at in np.flatnonzero(is_lost.any(axis=0))])
            notice(
                f"most or all rows of {lost} are {where}, so {share:.0%} of the held-out rows are predicted "
                "from few or none of their class, and the estimate may be too low"
            )

    def _count_strata(self, schema: Schema) -> dict[_Stratum, CountResult]:
        """Count and sample the rows of each stratum. The schema may have crosses that the spool lacks."""
        spec = CountSpec(schema, keep_sample=True)

        def count_part(rows: Examples) -> Iterator[tuple[_Stratum, CountResult]]:
            keys = np.column_stack([self._find_folds(rows), self._is_latest(rows), self._is_judged(rows)])
            read = {
                column.name: values for column, values in zip(self._schema.columns, rows.values, strict=True)
            }
            rows = replace(rows, values=derive_columns(schema.columns, read))
            for key in np.unique(keys, axis=0):
                own = replace(rows, weights=rows.weights * (keys == key).all(axis=1)).drop_weightless()
                yield _Stratum(int(key[0]), bool(key[1]), bool(key[2])), spec.count(own)

        strata: dict[_Stratum, CountResult] = {}
        for part in ordered_map(lambda rows: list(count_part(rows)), self._spool.read(), self._threads):
            for stratum, counted in part:
                strata[stratum] = strata[stratum].plus(counted) if stratum in strata else counted
        return strata

    def _find_folds(self, rows: Examples) -> Ints:
        """A row with no group is a group of its own, along with its copies."""
        assert rows.contexts is not None
        groups = rows.contexts["group"]
        ranks = np.searchsorted(self._groups, groups)
        if self.n_folds > 1 and (groups == NO_GROUP).any():
            hashes, _ = fingerprint_rows(rows.values, self._schema)
            ranks = np.where(groups == NO_GROUP, (hashes >> np.uint64(8)).astype(np.int64), ranks)
        return ranks % self.n_folds

    def _is_latest(self, rows: Examples) -> Flags:
        assert rows.contexts is not None
        is_latest: Flags = rows.contexts["time"] >= self._cutoff
        return is_latest

    def _is_judged(self, rows: Examples) -> Flags:
        assert rows.contexts is not None
        is_judged: Flags = rows.contexts["is_random"] | (not self._has_random)
        return is_judged if self._schema.time is None else is_judged & self._is_latest(rows)


def plan_validation(spool: Spool, schema: Schema, threads: int) -> Validation | None:
    """Return None if the rows' contexts turn out to change nothing."""
    if (validation := Validation(spool, schema, threads)).basis:
        return validation
    notice(
        f"no row is marked in {RANDOM_COLUMN!r}, so the estimate is from all rows. It is too low if they "
        "were picked for being hard"
    )
    return None


def _draw_rows(
    strata: Mapping[_Stratum, CountResult],
    stratum: _Stratum,
    tally: Tally,
    are_counted: bool,
    for_crosses: bool,
) -> HoldoutRows:
    """Return a stratum's share of a sample. The strata that are judged share half of it, unless all are."""
    side = [counted for each, counted in strata.items() if each.is_judged == stratum.is_judged]
    side_quota = find_most_rows(tally.schema) / (1 if len(side) == len(strata) else 2)
    own = strata[stratum]
    side_rows = sum(counted.tally.totals.all_rows for counted in side)
    quota = int(np.ceil(side_quota * own.tally.totals.all_rows / side_rows))
    assert own.sample is not None
    rows = own.sample.to_holdout(tally.schema, tally.classes, are_counted, for_crosses, quota)
    if tally.schema.weight is None:
        return rows
    # Each sample's weights average 1, however much its stratum weighs.
    side_size = min(sum(len(counted.sample or ()) for counted in side), side_quota)
    scale = side_size * own.tally.totals.all_rows / side_rows / rows.sample_weight.sum()
    return replace(rows, sample_weight=rows.sample_weight * scale)


def _list_groups(groups: Keys, name: str | None) -> Keys:
    """Return the distinct groups, in ascending order."""
    distinct, rows = np.unique(groups[groups != NO_GROUP], return_counts=True)
    if name is not None and len(distinct) < 2:
        raise TallyError(f"column {name!r} has fewer than two groups, so none can be left out")
    if name is not None and (share := rows.max() / len(groups)) > _MOST_HIDDEN:
        notice(
            f"one group of {name!r} has {share:.0%} of the rows. They are predicted from the few others, "
            "so the estimate may be too low and the model less well tuned"
        )
    return distinct


def _find_cutoff(times: Floats, name: str) -> float:
    """Return the time at which the latest fifth of the rows starts, or as near to that as ties allow."""
    distinct, rows = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(distinct) < 2:
        raise TallyError(f"column {name!r} has fewer than two times, so no rows are later than others")
    if missing := len(times) - rows.sum():
        notice(f"column {name!r} has no time for {count_of(missing, 'row')}, which count as early ones")
    shares_from = np.cumsum(rows[::-1])[::-1] / len(times)
    first = 1 + abs(shares_from[1:] - _LATEST_SHARE).argmin()
    if not _FEWEST_LATEST <= shares_from[first] <= _MOST_HIDDEN:
        notice(
            f"so many rows tie in {name!r} that the latest are {shares_from[first]:.1%} of them, and not a "
            "fifth, so the estimate is rough and the model less well tuned; give finer times"
        )
    return float(distinct[first])


def _subtract(tally: Tally, parts: Iterable[CountResult]) -> Tally:
    return reduce(Tally.without, (part.tally for part in parts), tally)
