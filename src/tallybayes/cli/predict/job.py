"""Answering the rows of one source and writing them, and what `predict` says of them at the end."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from tallybayes._util.threads import ordered_map
from tallybayes.cli import console
from tallybayes.errors import count_of, notice, quote
from tallybayes.inspection.answers import AnswerOptions, Answers, answer_rows
from tallybayes.inspection.row_sample import FEWEST_ROWS, RowSample
from tallybayes.io.batch import Batch
from tallybayes.io.writers import Writer
from tallybayes.kinds.values import Values, take_rows
from tallybayes.model.model import Model

_MOST_NAMED = 20  # Bad rows, in one run or in each shard.
_FEWEST_SCORES = 10


@dataclass
class Totals:
    """What became of some rows."""

    rows: int = 0
    """Those that were answered, whether or not they were kept."""
    written: int = 0
    bad_rows: int = 0
    scores: Counter[int] = field(default_factory=Counter)
    """A histogram, as `count_scores` makes it."""

    def add(self, other: "Totals") -> None:
        self.rows += other.rows
        self.written += other.written
        self.bad_rows += other.bad_rows
        self.scores.update(other.scores)


@dataclass(frozen=True)
class Job:
    model: Model
    asked: AnswerOptions
    skips_bad_rows: bool
    threads: int

    def run(
        self,
        batches: Iterable[Batch],
        writer: Writer,
        watch: Callable[[list[Values], Answers], None],
        may_read_ahead: bool = True,
    ) -> Totals:
        """Write the batches with their answers. `watch` is shown each one's good rows before that."""
        # An encoder keeps all the threads busy with one batch.
        ahead = self.threads if may_read_ahead and self.model.schema.encoder is None else 1
        totals = Totals()
        answered = ordered_map(lambda batch: self._answer(batch, self.threads // ahead), batches, ahead)
        for batch, values, answers in answered:
            is_kept, scores = answers.is_kept, answers.scores
            if batch.faults:
                for row in sorted(batch.faults)[: max(_MOST_NAMED - totals.bad_rows, 0)]:
                    notice(f"skipped {batch.faults[row]}")
                is_good = ~np.isin(np.arange(batch.rows), list(batch.faults))
                is_kept = is_good if is_kept is None else is_kept & is_good
                values = take_rows(values, np.flatnonzero(is_good))
                scores = None if scores is None else scores[is_good]
            watch(values, answers)
            writer.write(batch, answers.columns, is_kept)
            n_written = batch.rows if is_kept is None else int(is_kept.sum())
            totals.add(Totals(len(values[0]), n_written, len(batch.faults)))
            if scores is not None:
                from tallybayes.inspection.deciles import count_scores

                totals.scores.update(count_scores(scores))
        return totals

    def report(self, totals: Totals, sample: RowSample) -> None:
        """Count the bad rows, give notice of drift, and print the deciles of the score."""
        if totals.bad_rows:
            notice(f"skipped {count_of(totals.bad_rows, 'bad row')} in all")
        if len(sample) >= FEWEST_ROWS:
            from tallybayes.inspection.drift import report_drift

            report_drift(self.model, sample)
        if self.asked.score is not None and totals.rows >= _FEWEST_SCORES:
            from tallybayes.inspection.deciles import format_deciles

            label = quote(self.model.classes[self.asked.score])
            console.print_message(f"Deciles of the score of {label}, over {count_of(totals.rows, 'row')}:")
            for tenths, score in enumerate(format_deciles(totals.scores), 1):
                console.print_message(f"  {10 * tenths}% are at or below {score}")

    def _answer(self, batch: Batch, threads: int) -> tuple[Batch, list[Values], Answers]:
        if self.skips_bad_rows:
            from tallybayes.io.bad_rows import read_good_cells

            values = read_good_cells(batch, lambda rows: self.model.read(rows, threads))
        else:
            values = self.model.read(batch, threads)
        return batch, values, answer_rows(self.model, values, self.asked, threads)
