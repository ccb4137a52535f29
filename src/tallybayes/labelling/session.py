"""`Session`: one sitting at the labelling page."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tallybayes._util.progress import start_stage
from tallybayes.errors import TallyError, quote
from tallybayes.features.extract import extract_values
from tallybayes.io.format_value import escape_controls
from tallybayes.io.source import Source
from tallybayes.kinds.values import Values, take_rows
from tallybayes.labelling.chooser import Choice, Chooser
from tallybayes.labelling.label_file import Entry, LabelFile
from tallybayes.labelling.review import Review, review_labels, to_examples
from tallybayes.labelling.table import Table
from tallybayes.model.model import Model
from tallybayes.picking.unlabelled import infer_unlabelled_schema
from tallybayes.tally import Tally
from tallybayes.training.options import TrainOptions
from tallybayes.tuning.prior import make_default_recipe

_LONGEST_LABEL = 200
_REVIEW_EVERY = 50  # A review is due once one label in this many is new.


class Session:
    """Each label is counted at once. Tuning takes longer, so the caller runs a review when one is due.

    Only one thread may use a session at a time.
    """

    def __init__(self, source: Source, path: str, options: TrainOptions, classes: Sequence[str] = ()) -> None:
        self._offered_classes = [_check_label(name) for name in classes]
        self.table = Table.read(source, options.columns)
        self.file = LabelFile(path, self.table, options.columns.template.label)
        batch = self.table.to_batch()
        self.schema, self._settings = infer_unlabelled_schema([batch], options.columns), options.settings
        self._values = extract_values(batch, self.schema, threads=options.threads)
        start_stage("choosing")
        self._chooser = Chooser(self.schema, self._values)
        self.history = self._list_labelled()
        """What can be undone, in order. A row that was skipped has an empty label."""
        for entry in self.history:
            self._chooser.set_waiting(entry.row, False)
        self._changes = 0
        self.review = self.start_review()()
        self._tally = self._count(self.history)
        self._chosen_tally = self._count([entry for entry in self.history if not entry.is_random])
        self.current = self._choose()
        """The row that is showing, or None if none is left."""

    @property
    def n_labelled(self) -> int:
        return round(self._tally.totals.all_rows)

    @property
    def n_waiting(self) -> int:
        return self._chooser.n_waiting

    def make_model(self) -> Model:
        """Return the model of all the labels so far."""
        return self._to_model(self._tally)

    def count_classes(self) -> dict[str, int]:
        """Return how many rows each class has, with the classes that were offered but not yet used."""
        counts = zip(map(str, self._tally.classes), self._tally.rows.astype(int).tolist(), strict=True)
        return dict.fromkeys(self._offered_classes, 0) | dict(counts)

    def read_row(self, row: int) -> list[Values]:
        return take_rows(self._values, np.array([row]))

    def label(self, label: object) -> None:
        """Give the current row its label, on disk first, and move on."""
        row, is_random = self._require_current()
        entry = Entry(row, _check_label(label), is_random)
        self.file.save([*(other for other in self.file.entries if other.row != row), entry])
        self._recount(entry, Tally.plus)
        self._move_past(entry)

    def skip(self) -> None:
        """Leave the current row until the next session."""
        row, is_random = self._require_current()
        self._move_past(Entry(row, "", is_random))

    def undo(self) -> None:
        """Take back the last label or skip, and show its row again."""
        if not self.history:
            raise TallyError("there is nothing to undo")
        if (entry := self.history[-1]).label:
            self.file.save([other for other in self.file.entries if other != entry])
            self._recount(entry, Tally.minus)
        self.history.pop()
        self._chooser.set_waiting(entry.row, True)
        self.current = Choice(entry.row, entry.is_random)

    @property
    def is_review_due(self) -> bool:
        return self._changes > (0 if self.current is None else self.n_labelled // _REVIEW_EVERY)

    def start_review(self) -> Callable[[], Review]:
        """Return the work of reviewing the labels so far, which any thread may do while labelling goes on.

        Its result belongs in `review`.
        """
        self._changes = 0
        return partial(review_labels, self.schema, self._settings, self._values, self._list_labelled())

    def _list_labelled(self) -> list[Entry]:
        return [entry for entry in self.file.entries if entry.label]

    def _require_current(self) -> Choice:
        if self.current is None:
            raise TallyError("no row is waiting")
        return self.current

    def _count(self, entries: Sequence[Entry]) -> Tally:
        return Tally.from_examples(to_examples(self._values, entries), self.schema)

    def _recount(self, entry: Entry, combine: Callable[[Tally, Tally], Tally]) -> None:
        counts = self._count([entry])
        self._tally, self._changes = combine(self._tally, counts), self._changes + 1
        if not entry.is_random:
            self._chosen_tally = combine(self._chosen_tally, counts)

    def _to_model(self, tally: Tally) -> Model:
        return Model(tally, self._settings, self.review.recipe or make_default_recipe(self.schema))

    def _move_past(self, entry: Entry) -> None:
        self.history.append(entry)
        self._chooser.set_waiting(entry.row, False)
        self.current = self._choose()

    def _choose(self) -> Choice | None:
        model, shown = self._to_model(self._chosen_tally), [entry.row for entry in self.history]
        return self._chooser.choose(model, self.n_labelled, len(self.count_classes()), shown)


def _check_label(label: object) -> str:
    name = label.strip() if isinstance(label, str) else ""
    if not 0 < len(name) <= _LONGEST_LABEL or escape_controls(name) != name:
        raise TallyError(f"a label is one line of 1 to {_LONGEST_LABEL} characters, not {quote(label)}")
    return name
