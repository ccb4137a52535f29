"""`Classifier` and `load`: every operation that the command has, for Python.

The methods here only turn arguments into a source of rows, and hand it to the package that does the work.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from tallybayes import modelfile
from tallybayes._util import limits
from tallybayes._util.estimator import EstimatorConventions
from tallybayes._util.threads import thread_count
from tallybayes._util.typing import FilePath, Floats, Label
from tallybayes.errors import TallyError, check_count
from tallybayes.inspection.answers import AnswerOptions, answer_rows
from tallybayes.io import convert
from tallybayes.io.arguments import (
    Data,
    FileOptions,
    Targets,
    Weights,
    is_row_of_frame,
    list_paths,
    name_label_column,
    open_labelled,
    open_one_row,
    open_unlabelled,
)
from tallybayes.io.header import join_labels, parse_columns
from tallybayes.io.memory import WEIGHT_COLUMN
from tallybayes.io.python_data import open_data
from tallybayes.io.source import DEFAULT_ENCODING, DEFAULT_LABEL, Source
from tallybayes.io.writers.output_columns import to_arrow, to_python
from tallybayes.kinds import KINDS
from tallybayes.kinds.column import list_arguments
from tallybayes.kinds.tokens.spellings import tokenise
from tallybayes.kinds.values import Values
from tallybayes.model.decisions import Decisions
from tallybayes.model.known_values import attach_known_values
from tallybayes.model.model import Model
from tallybayes.model.predictions import predict_rows
from tallybayes.model.settings import Settings
from tallybayes.modelfile.overwrite import check_output
from tallybayes.training import notices, update
from tallybayes.training.labelled_source import LabelledSource
from tallybayes.training.options import TrainOptions
from tallybayes.training.train import train_model

if TYPE_CHECKING:
    import pyarrow as pa

    from tallybayes.inspection.compare import Comparison
    from tallybayes.inspection.explain import Explanation
    from tallybayes.inspection.metrics import Metrics

Frame = TypeVar("Frame")
Names: TypeAlias = str | Iterable[str] | None
ColumnKey: TypeAlias = str | int | Sequence[str]
ByClass: TypeAlias = Mapping[Any, float] | None
_Array: TypeAlias = np.ndarray[Any, Any]


class _Fitted(NamedTuple):
    """These are replaced together, so that a call on another thread never sees one without the other."""

    model: Model
    classes: _Array


class Classifier(EstimatorConventions):
    """Naive Bayes on texts or a table, held as one linear model.

    >>> model = Classifier().fit(["refund my card", "the app crashes"], ["billing", "bug"])
    >>> model.predict(["it crashes on start"]).tolist()
    ['bug']

    In every method, `X` is one of these:

    - a list or a column of texts;
    - a table: pandas, polars, Arrow, NumPy, a dict of columns or a list of dicts;
    - any iterable of Arrow record batches, or a Hugging Face `Dataset`, which is read a batch at a time;
    - the path of a file or a folder.

    `y` has a label, or a list of labels, for each row. Without it, the labels are in the column of `X` that
    `label` names. `sample_weight` says how much each row counts. A mistake in the data or the arguments
    raises `TallyError`, and changes nothing. Several threads may use one Classifier, and no edit is lost.

    Args:
        rule: `auto`, which tunes itself, or a classic rule: `multinomial`, `ova`, `complement`, `bernoulli`.
        alpha: What a classic rule adds to every count.
        prior: `counted`, `uniform`, or each class's share. The default is `uniform` only for `complement`.
        variance: Under a classic rule, whether a number's variance is by `class` or `shared`.
        features: Some of `words`, `pairs` and `subwords`. The default is all for `auto`, and else words.
        buckets: Hash pairs of words into this many buckets, to bound memory.
        precision: Be `sure` only of so few rows that this share of them is right, such as 0.95. A dict
            sets it for single classes, and its key None for the others.
        recall: A dict of the share of some classes' rows that should be found, such as `{"spam": 0.9}`.
        cost: A dict of what missing a row of some classes costs, where any other mistake costs 1.
        reject: Give up this share of familiar rows as not `sure`, to catch rows of no known class.
        refine: Add a linear SVM for more accuracy. The model can then no longer learn, forget or merge.
        interactions: Search a table for columns that act together, and count their joint values too.
        like: A trained Classifier or a model's path. Its columns and crosses are used, so that the two merge.
        label: The column of labels: its name or, in a frame or an array, its position. Or a list of
            columns that each hold 0 or 1 for one label.
        text: Columns of text. Once any kind of column is named, only named columns are used.
        category: Columns of categories.
        number: Columns of numbers.
        date: Columns of dates, with or without a time. They give the weekday, the month and the hour.
        vector: Columns of vectors, such as embeddings.
        encoder: A sentence encoder's name on the Hugging Face Hub, or its folder. It embeds the text columns.
        ignore: Columns to leave out.
        weight: A column that says how much each row counts.
        group: A column, such as a customer or a thread, whose rows are left out together for the estimate.
        time: A column of dates or numbers. The estimate is for its latest fifth, as the rest predicts it.
        multilabel: Whether a row may have several labels. Lists of labels imply it.
        label_separator: What stands between several labels in one cell.
        columns: Names for the columns of files that have no header, in order. The model remembers them.
        format: The format of a file whose name does not say.
        encoding: The text encoding of files.
        threads: How many threads to use. The default is one for each core.
        cluster: Count on Dask: `local`, a scheduler's address, or a `Client`.

    Attributes:
        classes_: The labels of a trained model, sorted, in an array.
    """

    def __init__(
        self,
        *,
        rule: str = Settings.rule,
        alpha: float = Settings.alpha,
        prior: str | Mapping[Any, float] | None = None,
        variance: str = Settings.variance,
        features: Names = None,
        buckets: int | None = None,
        precision: float | ByClass = None,
        recall: ByClass = None,
        cost: ByClass = None,
        reject: float | None = None,
        refine: bool = False,
        interactions: bool = False,
        like: "Classifier | FilePath | None" = None,
        label: ColumnKey = DEFAULT_LABEL,
        text: Names = None,
        category: Names = None,
        number: Names = None,
        date: Names = None,
        vector: Names = None,
        encoder: FilePath | None = None,
        ignore: Names = None,
        weight: str | None = None,
        group: str | None = None,
        time: str | None = None,
        multilabel: bool = False,
        label_separator: str | None = None,
        columns: Names = None,
        format: str | None = None,
        encoding: str = DEFAULT_ENCODING,
        threads: int | None = None,
        cluster: object = None,
    ) -> None:
        self.rule, self.alpha, self.prior, self.variance = rule, alpha, prior, variance
        self.features, self.buckets, self.precision, self.refine = features, buckets, precision, refine
        self.recall, self.cost, self.reject = recall, cost, reject
        self.interactions, self.like = interactions, like
        self.label, self.weight, self.group, self.time = label, weight, group, time
        self.multilabel, self.label_separator = multilabel, label_separator
        self.text, self.category, self.number, self.ignore = text, category, number, ignore
        self.date, self.vector, self.encoder, self.columns = date, vector, encoder, columns
        self.format, self.encoding, self.threads, self.cluster = format, encoding, threads, cluster

    # Training and changing

    def fit(
        self, X: Data, y: Targets = None, sample_weight: Weights = None, *, label: ColumnKey | None = None
    ) -> Self:
        """Train on labelled rows, in place of anything learned before, and return this Classifier.

        >>> table = {"plan": ["free", "team", "free"], "churned": ["yes", "no", "yes"]}
        >>> Classifier().fit(table, label="churned").classes_.tolist()
        ['no', 'yes']
        """
        source, options = self._open_for_training(X, y, sample_weight, label)
        with self._lock:
            model = train_model(source, options).model
            self._said_tuning_is_due = False
            return self._set_model(model)

    def learn(
        self, X: Data, y: Targets = None, sample_weight: Weights = None, *, label: ColumnKey | None = None
    ) -> Self:
        """Add rows to the counts, as if they had been there at training. They may bring new classes.

        An untrained Classifier is trained on them. A refined or shrunk one raises `TallyError`.

        >>> model = Classifier().fit(["refund my card", "the app crashes"], ["billing", "bug"])
        >>> model.learn(["where is my parcel"], ["shipping"]).predict(["parcel"]).tolist()
        ['shipping']
        """
        with self._lock:
            if not self.__sklearn_is_fitted__():
                return self.fit(X, y, sample_weight, label=label)
            return self._edit(
                lambda model: update.learn(model, self._open(model, X, y, sample_weight, label))
            )

    def forget(
        self, X: Data, y: Targets = None, sample_weight: Weights = None, *, label: ColumnKey | None = None
    ) -> Self:
        """Take rows that were learned out of the counts, as if they had never been there.

        If the counts show that the rows were not learned, it raises `TallyError`, and nothing changes.
        """
        return self._edit(lambda model: update.forget(model, self._open(model, X, y, sample_weight, label)))

    def merge(self, *others: "Classifier") -> Self:
        """Add the counts of other trained Classifiers, which must read the same columns in the same way.

        The result has the settings and the tuning of the one with the most rows. The others are not changed.
        """
        if not all(isinstance(other, Classifier) for other in others):
            raise TallyError("merge takes other Classifiers; open a file with load")
        return self._edit(lambda model: update.merge([model, *(other._model for other in others)]))

    def relabel(self, names: Mapping[Any, Any]) -> Self:
        """Rename classes, given a mapping from old labels to new. Those that come to share one are joined."""
        with self._lock:
            settings = self._edit(lambda model: update.relabel(model, names))._model.settings
            # A clone, or the next `fit`, will meet the new labels.
            if isinstance(self.prior, Mapping) and isinstance(settings.prior, Mapping):
                self.prior = dict(settings.prior)
            for name, value in settings.to_target_arguments().items():
                if isinstance(getattr(self, name), Mapping):
                    setattr(self, name, value)
            return self

    def tune(
        self,
        X: Data,
        y: Targets = None,
        sample_weight: Weights = None,
        *,
        label: ColumnKey | None = None,
        precision: float | ByClass = None,
        recall: ByClass = None,
        cost: ByClass = None,
        reject: float | None = None,
        holdout: bool = False,
    ) -> Self:
        """Tune the probabilities, the threshold for `sure` and the estimate again, with the same counts.

        The rows must be ones that the model has learned or, with `holdout`, ones that it has not, such as
        later rows. `precision`, `recall`, `cost` and `reject` set targets, beside those that it has.
        """
        with self._lock:
            model = self._model
            rows = self._open(model, X, y, sample_weight, label)
            tuned = update.retune(model, rows, precision, holdout, recall=recall, cost=cost, reject=reject)
            self._said_tuning_is_due = False
            return self._set_model(tuned)

    # Predicting

    def predict(self, X: Data) -> Any:
        """Return each row's label, in an array. With several labels a row, return lists, likeliest first."""
        model, classes = self._require_fitted()
        if not model.schema.multilabel:
            return classes[self._collect(model, X, Decisions.predicted)]
        threads, source = thread_count(self.threads), self._open_unlabelled(model, X)
        parts = (predict_rows(model, values, threads) for values in _read_values(model, source, threads))
        return [labels for part in parts for labels in to_python(part.to_columns(model.classes)["predicted"])]

    def predict_proba(self, X: Data) -> Floats:
        """Return each row's probability of each class, in the order of `classes_`."""
        return self._collect(self._model, X, Decisions.probabilities)

    def predict_log_proba(self, X: Data) -> Floats:
        """Return the natural logarithms of `predict_proba`. They stay finite where those round to 0."""
        return self._collect(self._model, X, Decisions.log_probabilities)

    def decision_function(self, X: Data) -> Floats:
        """Return each row's score for each class. For two classes, return the second's less the first's."""
        model = self._model
        scores = self._collect(model, X, lambda decisions: decisions.scores.copy())
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 and not model.schema.multilabel else scores

    def answers(self, X: Data, top: int = 1, *, score: Label | None = None, reasons: int = 0) -> "pa.Table":
        """Return an Arrow table of each row's `predicted` label, its `probability`, and whether it is `sure`.

        With `top` above 1, the runners-up follow as `predicted_2`, `probability_2` and so on. Given a
        label, `score` adds each row's probability of it, for ranking. `reasons` adds so many of the words or
        cells that most favour the scored class, or else the predicted one, as `reason_1` and so on.

        >>> model = Classifier().fit(["refund my card", "the app crashes"], ["billing", "bug"])
        >>> model.answers(["refund please"], top=2).column_names
        ['predicted', 'probability', 'sure', 'predicted_2', 'probability_2']
        """
        model = self._model
        options = AnswerOptions.from_arguments(model, top, score, reasons)
        return self._tabulate(model, self._open_unlabelled(model, X), options)

    def annotate(
        self, frame: Frame, top: int = 1, prefix: str = "", *, score: Label | None = None, reasons: int = 0
    ) -> Frame:
        """Return a copy of a frame with the columns of `answers` added, each with `prefix` before its name.

        The result is of the frame's own kind: pandas (with its index), polars, Arrow, a Hugging Face
        `Dataset`, a dict of columns or a list of dicts. A Series of texts becomes a frame.

        >>> model = Classifier().fit(["refund my card", "the app crashes"], ["billing", "bug"])
        >>> model.annotate({"id": [7], "text": ["refund please"]})["predicted"]
        ['billing']
        """
        from tallybayes.io.frames import append_columns, check_frame

        model = self._model
        if not isinstance(prefix, str):
            raise TallyError(f"prefix must be a string, such as 'new_', not {prefix!r}")
        if is_row_of_frame(frame, model.schema.inputs):
            raise TallyError("annotate takes a frame, not one of its rows; select it as frame.iloc[[0]]")
        check_frame(frame, [prefix + name for name in ("predicted", "probability", "sure")])
        options = AnswerOptions.from_arguments(model, top, score, reasons, prefix)
        table = self._tabulate(model, open_data(frame), options)
        annotated: Frame = append_columns(frame, dict(zip(table.column_names, table.columns, strict=True)))
        return annotated

    def pick(self, X: Data, count: int) -> _Array:
        """Return the positions of the `count` rows that are most worth labelling, best first.

        An untrained Classifier picks a varied set. A trained one picks the rows that it is least sure of,
        without near copies.

        >>> model = Classifier().fit(["refund my card", "the app crashes"], ["billing", "bug"])
        >>> model.pick(["refund my card please", "my app", "the app crashes again"], 1).tolist()
        [1]
        """
        from tallybayes.picking import pick_rows

        threads = thread_count(self.threads)
        if (fitted := self._fitted) is not None:
            return pick_rows(self._open_unlabelled(fitted.model, X), fitted.model, count, threads)
        label = str(join_labels(self.label))
        names = (*KINDS.keys() & _DEFAULTS.keys(), "encoder", "ignore")
        spec = TrainOptions.from_arguments(label=label, **{name: vars(self)[name] for name in names}).columns
        source = open_unlabelled(X, ["text"], FileOptions(self.format, self.encoding, label, self.columns))
        return pick_rows(source, spec, count, threads)

    # Inspecting

    def score(
        self, X: Data, y: Targets = None, sample_weight: Weights = None, *, label: ColumnKey | None = None
    ) -> float:
        """Return the accuracy on labelled rows: the share whose labels are all right."""
        from tallybayes.inspection.metrics import measure_accuracy

        model = self._model
        return measure_accuracy(model, self._open(model, X, y, sample_weight, label))

    def evaluate(
        self, X: Data, y: Targets = None, sample_weight: Weights = None, *, label: ColumnKey | None = None
    ) -> "Metrics":
        """Test the model on labelled rows that it has not learned, and return the fields of `test --json`.

        They are `rows`, `accuracy`, `baseline` (that of always answering the commonest training class),
        `macro_f1`, `auc`, `average_precision`, `log_loss`, `ece` (the calibration error), `coverage` (the
        share of rows that are sure), `precision` (the accuracy of those) and `per_class`. With several labels
        a row, there is `micro_f1` too.

        >>> model = Classifier().fit(["refund my card", "the app crashes"], ["billing", "bug"])
        >>> model.evaluate(["refund please", "my card crashes the app"], ["billing", "billing"])["accuracy"]
        0.5
        """
        from tallybayes.inspection.metrics import evaluate

        model = self._model
        return evaluate(model, self._open(model, X, y, sample_weight, label))

    def report(
        self,
        X: Data,
        y: Targets = None,
        path: FilePath | None = None,
        *,
        sample_weight: Weights = None,
        label: ColumnKey | None = None,
    ) -> "Metrics":
        """Test the model as `evaluate` does, and write a page of charts and mistakes to `path`, as HTML.

        It returns what `evaluate` would, and needs the `report` extra. If the labels are in `X`, write
        `report("later.csv", path="report.html")`.
        """
        from tallybayes.inspection.report import write_report

        if not isinstance(path, str | os.PathLike) or path == "-":
            raise TallyError("report needs a file to write: report(X, y, path), or report(X, path=...)")
        model = self._model
        rows = self._open(model, X, y, sample_weight, label)
        check_output(path, list_paths(rows.source))
        return write_report(path, model, rows, "Classifier")

    def explain(
        self, row: object, against: Label | None = None, *, label: Label | None = None
    ) -> "Explanation":
        """Say exactly why one text, or one row of a table, gets its label.

        It explains the lead of `label`, by default the row's, over `against`, by default the runner-up.

        >>> model = Classifier().fit(["refund my card", "the app crashes"], ["billing", "bug"])
        >>> why = model.explain("refund please")
        >>> why.label, why.against, why.features[0].feature
        ('billing', 'bug', 'refund')
        """
        from tallybayes.inspection.explain import explain_row

        model = self._model
        source = open_one_row(row, model.schema.inputs, self._file_options(model))
        batches = list(source.batches(model.schema.inputs, only=True))
        if (n_rows := sum(batch.rows for batch in batches)) != 1:
            raise TallyError(f"explain takes one row, not {n_rows:,}")
        return explain_row(model, model.read(max(batches, key=lambda batch: batch.rows)), against, label)

    def tokens(self, text: str) -> list[str]:
        """Return the tokens that any model sees in a text.

        >>> Classifier().tokens("Refund it, please")
        ['refund', 'it', ',', 'please']
        """
        return tokenise(convert.to_text(text))

    def audit(
        self, X: Data, y: Targets = None, sample_weight: Weights = None, *, label: ColumnKey | None = None
    ) -> "pa.Table":
        """Look for wrong labels. Return an Arrow table of the rows, with the most doubtful label first.

        Each row is scored as if it had never been learned, and gets `row`, `predicted`, `probability` and the
        `words` behind that answer. An untrained Classifier trains a model just for the purpose.
        """
        from tallybayes.inspection.audit import audit_model, audit_untrained

        if not self.__sklearn_is_fitted__():
            return audit_untrained(*self._open_for_training(X, y, sample_weight, label)).to_table()
        model = self._model
        return audit_model(model, self._open(model, X, y, sample_weight, label)).to_table()

    def compare(
        self, X: Data, y: Targets = None, sample_weight: Weights = None, *, label: ColumnKey | None = None
    ) -> "Comparison":
        """Estimate the accuracy of every rule on labelled rows, and return the fields of `compare --json`.

        They are `rows`, `rules` (each with `rule`, `alpha` and `accuracy`), and the `disagreement` between
        `multinomial` and `ova`, with `examples`. It uses only the arguments that say how columns are read, so
        the Classifier need not be trained, and is not changed.
        """
        from tallybayes.inspection.compare import compare_rules

        unused = ("rule", "alpha", "prior", "variance", "precision", "recall", "cost", "reject", "refine")
        defaults = {name: _DEFAULTS[name] for name in unused}
        return compare_rules(*self._open_for_training(X, y, sample_weight, label, **defaults))

    def info(self, top: int | None = None) -> dict[str, Any]:
        """Describe the model, with the fields of `info --json`. `top` adds so many features of each class."""
        from tallybayes.inspection.info import describe_model

        return describe_model(self._model, None if top is None else check_count(top, "top", limits.TOP))

    # Shipping

    def save(self, path: FilePath, *, force: bool = False) -> None:
        """Write the model to one file, which `load` opens. It replaces an old file only once it is whole.

        If `path` holds something other than a model, it raises `TallyError`, unless `force` is true.
        """
        modelfile.save_guarded(self._model, path, force)

    def shrink(self, size: int | str) -> "Classifier":
        """Return a new Classifier whose file has at most `size` bytes, such as 500_000 or "500kB".

        It keeps the features that matter most, and no counts. So it predicts, explains and exports, but
        cannot learn. This Classifier is not changed.
        """
        from tallybayes.training.shrink.search import parse_size, shrink_model

        return type(self)(**self.get_params())._set_model(shrink_model(self._model, parse_size(size)))

    def export(
        self,
        to: Literal["weights", "sql", "js"],
        path: FilePath,
        *,
        table: str | None = None,
        verify: Data | None = None,
        dialect: str | None = None,
        prefix: str = "",
    ) -> None:
        """Write the model as a file that works without tallybayes.

        `to` is `weights` for a table of them (end `path` in .csv or .parquet), `sql` for a query that reads
        the database table `table`, or `js` for a JavaScript module. Given rows to `verify` on, it then runs
        the file on them, and raises `TallyError` if a label differs from the model's.

        A query runs on SQLite and DuckDB, or with `dialect="postgresql"` on PostgreSQL. `prefix` goes before
        the names of the columns that it adds.
        """
        from tallybayes.export import Export

        model = self._model
        export = Export.from_arguments(to, path, table, verify is not None, dialect=dialect, prefix=prefix)
        rows = None if verify is None else self._open_unlabelled(model, verify)
        check_output(path, () if rows is None else list_paths(rows))
        export.write(model)
        if rows is not None and (
            fault := export.find_fault(export.verify(model, rows, thread_count(self.threads)))
        ):
            raise TallyError(fault)

    # The conventions of scikit-learn and of pickle

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name, as scikit-learn's estimators do."""
        return {name: getattr(self, name) for name in _DEFAULTS}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments. Those for training take effect at the next `fit`."""
        if unknown := sorted(set(params) - set(_DEFAULTS)):
            raise TallyError(f"Classifier has no argument {unknown[0]!r}; it has {', '.join(_DEFAULTS)}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        params = self.get_params().items()
        changed = [f"{name}={value!r}" for name, value in params if repr(value) != repr(_DEFAULTS[name])]
        return f"Classifier({', '.join(changed)})"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the arguments and the model's file, but no connection to a cluster."""
        state = self.get_params()
        state["cluster"] = self.cluster if isinstance(self.cluster, str) else None
        if self._weight_requests:
            state["_weight_requests"] = self._weight_requests
        if self.__sklearn_is_fitted__():
            state["model"] = modelfile.to_bytes(self._model)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_DEFAULTS, **{name: value for name, value in state.items() if name != "model"})
        if "model" in state:
            self._set_model(modelfile.from_bytes(state["model"]))

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    # The model, which never changes. An edit holds the lock while it makes the next one; reading needs none.

    _fitted: _Fitted | None = None
    _said_tuning_is_due = False

    @property
    def _lock(self) -> threading.RLock:
        own = vars(self)
        lock: threading.RLock = own.get("_edit_lock") or own.setdefault("_edit_lock", threading.RLock())
        return lock

    @property
    def _model(self) -> Model:
        return self._require_fitted().model

    def _require_fitted(self) -> _Fitted:
        if (fitted := self._fitted) is None:
            raise TallyError("this Classifier is not trained yet; call fit, or open a model with load")
        return fitted

    def _set_model(self, model: Model) -> Self:
        if self._fitted is None or model.classes is not self._fitted.model.classes:
            are_text = any(isinstance(label, str) for label in model.classes[:1])
            self.classes_ = np.array(model.classes, object if are_text else None)
        self._fitted = _Fitted(attach_known_values(model), self.classes_)
        return self

    def _edit(self, change: Callable[[Model], Model]) -> Self:
        with self._lock:
            model = change(self._model)
            self._said_tuning_is_due = self._said_tuning_is_due or notices.report_if_tuning_is_due(model)
            return self._set_model(model)

    # From arguments to rows

    def _file_options(self, model: Model, label: object = None) -> FileOptions:
        """The `columns` of training are only remembered, so later files may have headers or other widths."""
        remembered = model.schema.file_columns
        columns = None if self.columns is None or parse_columns(self.columns) == remembered else self.columns
        name = model.schema.label if label in (None, "") else str(label)
        return FileOptions(self.format, self.encoding, name, columns, remembered)

    def _open_for_training(
        self, X: Data, y: Targets, sample_weight: Weights, label: ColumnKey | None, **overrides: object
    ) -> tuple[Source, TrainOptions]:
        from tallybayes.training.python_arguments import open_for_training

        arguments = {**self.get_params(), **overrides}
        if isinstance(self.like, Classifier):
            arguments["like"] = self.like._model
        return open_for_training(X, y, sample_weight, label, arguments)

    def _open(
        self, model: Model, X: Data, y: Targets, sample_weight: Weights, label: ColumnKey | None
    ) -> LabelledSource:
        if isinstance(y, str):
            y, label = None, y
        key = None if label is None else join_labels(label)
        source = open_labelled(X, y, sample_weight, self._file_options(model, key))
        name = None if key is None else name_label_column(source, key)
        weight = None if sample_weight is None else WEIGHT_COLUMN
        return LabelledSource(source, thread_count(self.threads), name, weight, self.label_separator)

    def _open_unlabelled(self, model: Model, X: Data) -> Source:
        return open_unlabelled(X, model.schema.inputs, self._file_options(model))

    def _collect(self, model: Model, X: Data, function: Callable[[Decisions], _Array]) -> _Array:
        """Apply a function to the decisions for each part of the rows, and join its results."""
        threads = thread_count(self.threads)
        parts: list[_Array] = []
        for values in _read_values(model, self._open_unlabelled(model, X), threads):
            parts += model.map_decisions(function, values, threads)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _tabulate(self, model: Model, source: Source, options: AnswerOptions) -> "pa.Table":
        import pyarrow as pa

        threads = thread_count(self.threads)
        parts = (
            answer_rows(model, values, options, threads).columns
            for values in _read_values(model, source, threads)
        )
        return pa.concat_tables(
            pa.Table.from_arrays(list(map(to_arrow, part.values())), list(part)) for part in parts
        )


_DEFAULTS: dict[str, Any] = dict(Classifier.__init__.__kwdefaults__ or {})


def _read_values(model: Model, source: Source, threads: int) -> Iterator[list[Values]]:
    return (model.read(batch, threads) for batch in source.batches(model.schema.inputs, only=True))


def load(path: FilePath, *, encoder: FilePath | None = None) -> Classifier:
    """Open a model file that `Classifier.save` or the command wrote.

    The Classifier has the arguments that would train such a model again. A file that is damaged, or is not a
    model, raises `TallyError`. Opening a file never runs code from it.

    If the model has an encoder that is no longer where it was, `encoder` is its folder or name now.
    """
    model = modelfile.load(path, encoder)
    schema, settings = model.schema, model.settings
    classifier = Classifier(
        rule=settings.rule,
        alpha=settings.alpha,
        prior=settings.prior,
        variance=settings.variance,
        features=list(schema.text_options.families),
        buckets=schema.text_options.buckets or None,
        **settings.to_target_arguments(),
        refine=model.refinement is not None,
        interactions=schema.has_crosses,
        encoder=None if schema.encoder is None else schema.encoder.name,
        label=schema.label,
        weight=None if schema.weight == WEIGHT_COLUMN else schema.weight,
        group=schema.group,
        time=schema.time,
        multilabel=schema.multilabel,
        label_separator=schema.label_separator,
        columns=list(schema.file_columns) or None,
    )
    for kind in KINDS.keys() & _DEFAULTS.keys():
        classifier.set_params(**{kind: list_arguments(schema.columns, kind) or None})
    return classifier._set_model(model)
