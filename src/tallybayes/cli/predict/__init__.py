"""The command `predict`, which writes rows with their answers added."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from tallybayes import modelfile
from tallybayes._util.threads import thread_count
from tallybayes.cli import console, options
from tallybayes.cli.predict.job import Job
from tallybayes.errors import TallyError
from tallybayes.inspection.answers import AnswerOptions, Answers
from tallybayes.inspection.row_sample import RowSample
from tallybayes.inspection.unseen import UnseenValues
from tallybayes.io.files import FileSource
from tallybayes.io.writers import Writer
from tallybayes.kinds.values import Values

_HAS_LABEL, _HAS_ANOTHER_LABEL, _NOT_SURE = 0, 1, 3


@click.command()
@options.model
@click.argument("specs", metavar="[DATA]...", nargs=-1)
@options.writing
@click.option(
    "--top",
    type=click.IntRange(1),
    default=1,
    metavar="K",
    help="Add the runners-up, as predicted_2 and so on.",
)
@click.option(
    "--keep", metavar="LABEL", multiple=True, help="Write only the rows given this label. May be repeated."
)
@click.option(
    "--above", type=float, metavar="P", help="With --keep, go by that label's probability being above P."
)
@click.option("--score", metavar="LABEL", help="Add score, the probability of this label, for ranking.")
@click.option(
    "--reasons",
    type=click.IntRange(0),
    default=0,
    metavar="K",
    help="Add the K strongest words or cells, as reason_1 and so on.",
)
@click.option("--skip-bad-rows", is_flag=True, help="Count and name the rows that cannot be read, and go on.")
@click.option(
    "--exit-status", metavar="LABEL", help="For one row: exit 0 for this label, 1 for another, 3 if not sure."
)
@click.option("--cluster", metavar="ADDRESS", help="With -o FOLDER/, work on Dask; 'local' starts a cluster.")
@options.moved_encoder
@options.reading
def predict(
    path: str,
    specs: tuple[str, ...],
    output: str | None,
    output_format: str | None,
    output_separator: str | None,
    skip_bad_rows: bool,
    exit_status: str | None,
    cluster: str | None,
    encoder: str | None,
    format: str | None,
    encoding: str,
    threads: int | None,
    **asked: Any,
) -> None:
    """Write each row of DATA with predicted, probability and sure added.

    With no DATA, or -, it reads standard input. With -o FOLDER/, each file of DATA gets an output of the same
    name, and a run that was stopped is resumed.
    """

    def load_job() -> Job:
        model = modelfile.load(path, encoder)
        return Job(model, AnswerOptions.from_arguments(model, **asked), skip_bad_rows, thread_count(threads))

    data = FileSource(specs or ["-"], format=format, encoding=encoding)
    data.marks_bad_rows = skip_bad_rows
    if output and output != "-" and (output.endswith(("/", os.sep)) or os.path.isdir(output)):
        from tallybayes.cli.predict.records import checksum_file
        from tallybayes.cli.predict.shards import ModelFile, predict_shards

        if exit_status is not None:
            raise TallyError("--exit-status is for one row, and so cannot be used if -o is a folder")
        # The checksum comes first. If the model is replaced meanwhile, the next run then starts afresh.
        model_file = ModelFile(os.path.abspath(path), checksum_file(path), encoder)
        predict_shards(load_job(), model_file, data, output, output_format, output_separator, cluster)
        return
    if cluster is not None:
        raise TallyError("--cluster shares out the files of a corpus, so it needs a folder to write: -o OUT/")
    with _reserve_statuses(exit_status is not None):
        options.check_output(output, data, [path])
        job = load_job()
        if not specs and options.is_typed(data):
            console.print_message("reading from the terminal: one text a line, and Ctrl-D to end")
        show_bar = output is not None or not sys.stdout.isatty()
        writer = Writer(output, output_format, output_separator)
        status = _predict_stream(job, data, writer, show_bar, exit_status)
    if status:
        raise click.exceptions.Exit(status)


def _predict_stream(job: Job, data: FileSource, writer: Writer, show_bar: bool, label: str | None) -> int:
    """Write all the rows to one output, and return the exit status. Given a `label`, there is one row."""
    schema, unseen, sample = job.model.schema, UnseenValues(job.model), RowSample()
    wanted = None if label is None else job.model.find_class(label)
    statuses: list[int] = []

    def watch(values: list[Values], answers: Answers) -> None:
        unseen.add(values)
        sample.add(values)
        if wanted is not None and len(values[0]):
            if statuses or len(answers.predictions.sure) > 1:
                raise TallyError(
                    "--exit-status needs one row, but there are more; for mail, give --format eml"
                )
            status = _HAS_LABEL if answers.predictions.has_any([wanted])[0] else _HAS_ANOTHER_LABEL
            statuses.append(status if answers.predictions.sure[0] else _NOT_SURE)

    with options.start_reading(data, schema.label, show_bar, schema.file_columns), writer:
        # Reading ahead would hold back the answers to a pipe that is fed a row at a time.
        totals = job.run(data.batches(schema.inputs), writer, watch, may_read_ahead=data.rereadable)
        if wanted is not None and not statuses:
            raise TallyError("--exit-status needs one row, but there is none")
    unseen.report()
    job.report(totals, sample)
    return statuses[0] if statuses else 0


@contextmanager
def _reserve_statuses(is_needed: bool) -> Iterator[None]:
    """Make every failure exit with 2. After a bug Python exits with 1, which would pass for a label."""
    try:
        yield
    except Exception as error:
        if not is_needed or isinstance(error, TallyError):
            raise
        if isinstance(error, BrokenPipeError):
            from tallybayes.cli.signals import silence_standard_output

            silence_standard_output()
        raise TallyError(f"{type(error).__name__}: {error}") from error
