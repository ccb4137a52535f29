"""`Classifier`, and `load`."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tallybayes import editing, explaining, modelfile, outputs, training
from tallybayes._util import atomic
from tallybayes._util.threads import thread_count
from tallybayes._util.typing import Floats
from tallybayes.answers import Answers
from tallybayes.counting import Rows, Source
from tallybayes.decisions import Decisions
from tallybayes.errors import TallyError
from tallybayes.explaining import Explanation
from tallybayes.features import display
from tallybayes.features.rows import Values
from tallybayes.io import convert
from tallybayes.io.files import FileSource
from tallybayes.io.memory import WEIGHT_COLUMN, MemorySource
from tallybayes.io.writers import output_columns
from tallybayes.model import Model
from tallybayes.plan import Plan, name_list

if TYPE_CHECKING:
    import pyarrow as pa


class Classifier:
    """Naive Bayes on texts or a table, held as one linear model. The arguments mirror `train`'s flags.

    X is a list or a column of texts; a table (pandas, polars, Arrow, NumPy, a dict of columns or a list of
    dicts); or the path of a file. y holds a label, or a list of labels, for each row. Without y, the labels
    are in X's column `label`.

    >>> model = Classifier().fit(["refund my card", "the app crashes"], ["billing", "bug"])
    >>> model.predict(["it crashes on start"]).tolist()
    ['bug']
    """

    def __init__(
        self,
        *,
        rule: str = "auto",
        alpha: float = 1.0,
        prior: str | Mapping[Any, float] | None = None,
        variance: str = "class",
        features: Any = None,
        buckets: int | None = None,
        precision: float | None = None,
        refine: bool = False,
        label: str = "label",
        text: Any = None,
        category: Any = None,
        number: Any = None,
        ignore: Any = None,
        weight: str | None = None,
        multilabel: bool = False,
        label_separator: str | None = None,
        format: str | None = None,
        encoding: str = "utf-8",
        threads: int | None = None,
        cluster: Any = None,
    ) -> None:
        self.rule, self.alpha, self.prior, self.variance = rule, alpha, prior, variance
        self.features, self.buckets, self.precision, self.refine = features, buckets, precision, refine
        self.label, self.weight = label, weight
        self.multilabel, self.label_separator = multilabel, label_separator
        self.text, self.category, self.number, self.ignore = text, category, number, ignore
        self.format, self.encoding, self.threads, self.cluster = format, encoding, threads, cluster

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, label: str | None = None) -> Self:
        """Train afresh."""
        source, plan = self._planned(X, y, sample_weight, label)
        self._due = False
        model = training.train(source, plan).model
        if isinstance(source, MemorySource):
            training.report_leaks(source, model)
        return self._hold(model)

    def predict(self, X: Any) -> Any:
        """Each row's label, in an array. With several labels a row, a list of lists, likeliest first."""
        model = self._fitted()
        if not model.schema.multilabel:
            return self.classes_[self._joined(X, Decisions.best)]
        return [labels for part in self._answers(X) for labels in output_columns.to_python(part["predicted"])]

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of `classes_`."""
        probabilities: Floats = self._joined(X, Decisions.probabilities)
        return probabilities

    def predict_log_proba(self, X: Any) -> Floats:
        """The natural logarithms of `predict_proba`, worked out without rounding small ones to 0."""
        logs: Floats = self._joined(X, Decisions.log_probabilities)
        return logs

    def decision_function(self, X: Any) -> Floats:
        """Each row's score for each class. For two classes, as in scikit-learn, the second less the first."""
        scores: Floats = self._joined(X, lambda decisions: decisions.scores.copy())
        return (
            scores[:, 1] - scores[:, 0]
            if scores.shape[1] == 2 and not self._fitted().schema.multilabel
            else scores
        )

    def answers(self, X: Any) -> "pa.Table":
        """An Arrow table of `predicted`, `probability` and `sure`."""
        import pyarrow as pa

        parts = [
            {name: output_columns.to_arrow(cells) for name, cells in part.items()}
            for part in self._answers(X)
        ]
        return pa.concat_tables(pa.Table.from_arrays(list(part.values()), list(part)) for part in parts)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, *, label: str | None = None) -> float:
        """The share of rows whose labels are right."""
        from tallybayes import evaluation

        return evaluation.evaluate(self._fitted(), self._rows(X, y, sample_weight, label)).accuracy

    def explain(self, row: Any, against: Any = None, *, label: Any = None) -> Explanation:
        """Why one text, or one row of a table, gets its label and not `against`, by default the runner-up."""
        if hasattr(row, "iloc") and row.ndim == 1:
            row = dict(row.items())
        whole = hasattr(row, "__arrow_c_stream__") or getattr(row, "ndim", 1) == 2
        values = next(self._values(row if whole else [row]))
        if len(values[0]) != 1:
            raise TallyError(f"explain takes one row, not {len(values[0]):,}")
        return explaining.explain(self._fitted(), values, against, label)

    def tokens(self, text: str) -> list[str]:
        """The tokens that any model sees in a text."""
        return display.tokens(convert.to_text(text))

    def learn(self, X: Any, y: Any = None, sample_weight: Any = None, *, label: str | None = None) -> Self:
        """Add rows, as if they had been there at training. An untrained model is trained on them."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight, label=label)
        return self._edited(editing.learn(self._fitted(), self._rows(X, y, sample_weight, label)))

    def forget(self, X: Any, y: Any = None, sample_weight: Any = None, *, label: str | None = None) -> Self:
        """Take out rows that were learned. If any count would fall below zero, nothing changes."""
        return self._edited(editing.forget(self._fitted(), self._rows(X, y, sample_weight, label)))

    def merge(self, *others: "Classifier") -> Self:
        """Add the counts of other models."""
        if not all(isinstance(other, Classifier) for other in others):
            raise TallyError("merge takes other Classifiers; open a file with load")
        return self._edited(editing.merge([self._fitted(), *(other._fitted() for other in others)]))

    def relabel(self, names: Mapping[Any, Any]) -> Self:
        """Rename classes, from old to new. Those that come to share a name are joined."""
        return self._edited(editing.relabel(self._fitted(), names))

    def tune(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        label: str | None = None,
        precision: float | None = None,
        holdout: bool = False,
    ) -> Self:
        """Refit the blend, threshold and estimate on learned rows or, with `holdout`, on others."""
        self._due = False
        return self._hold(
            editing.tune(self._fitted(), self._rows(X, y, sample_weight, label), precision, holdout)
        )

    def audit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, label: str | None = None
    ) -> "pa.Table":
        """An Arrow table of the rows, most doubtful label first. Each is judged as if never learned."""
        from tallybayes import auditing

        if not self.__sklearn_is_fitted__():
            return auditing.afresh(*self._planned(X, y, sample_weight, label)).table()
        return auditing.by_model(self._fitted(), self._rows(X, y, sample_weight, label)).table()

    def info(self) -> dict[str, Any]:
        """The fields of `info --json`."""
        from tallybayes import summary

        return summary.info(self._fitted())

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model to one file, which is replaced only once the new one is whole.

        Raises `TallyError` if `path` holds something other than a model, unless `force` is true.
        """
        model = self._fitted()
        outputs.check_model_target(path, force)
        with atomic.lock_file(path):
            modelfile.save(model, path)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DEFAULTS}

    def set_params(self, **params: Any) -> Self:
        if unknown := sorted(set(params) - set(_DEFAULTS)):
            raise TallyError(f"Classifier has no argument {unknown[0]!r}; it has {', '.join(_DEFAULTS)}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        given = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(_DEFAULTS[name])
        ]
        return f"Classifier({', '.join(given)})"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model's file, and no connection to a cluster."""
        state = self.get_params()
        state["cluster"] = self.cluster if isinstance(self.cluster, str) else None
        if self.__sklearn_is_fitted__():
            state["model"] = b"".join(modelfile.pieces(self._model))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_DEFAULTS, **{name: value for name, value in state.items() if name != "model"})
        if "model" in state:
            self._hold(modelfile.from_bytes(state["model"]))

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        inputs = InputTags(one_d_array=True, string=True, dict=True, categorical=True, allow_nan=True)
        return Tags(
            "classifier", TargetTags(required=True), classifier_tags=ClassifierTags(), input_tags=inputs
        )

    _due = False

    def _hold(self, model: Model) -> Self:
        if not self.__sklearn_is_fitted__() or model.classes is not self._model.classes:
            textual = any(isinstance(label, str) for label in model.classes[:1])
            self.classes_ = np.array(model.classes, object if textual else None)
        self._model: Model = model
        return self

    def _edited(self, model: Model) -> Self:
        self._due = self._due or editing.report_if_tuning_is_due(model)
        return self._hold(model)

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise TallyError("this Classifier is not trained yet; call fit, or open a model with load")
        return self._model

    def _source(self, X: Any, y: Any, sample_weight: Any, label: str) -> Source:
        several = y is None and isinstance(X, list | tuple) and X and isinstance(X[0], str | os.PathLike)
        paths = X if several else None
        if paths is None and not isinstance(X, str | os.PathLike):
            beside = {label: y, WEIGHT_COLUMN: sample_weight}
            return MemorySource(X, {name: cells for name, cells in beside.items() if cells is not None})
        if y is not None or sample_weight is not None:
            raise TallyError(
                "a file holds its own labels and weights; name their columns with label= and weight="
            )
        if paths is not None and not any(os.path.exists(str(paths[0]).split("=", cut)[-1]) for cut in (0, 1)):
            raise TallyError(f"texts need their labels as y, and there is no file {str(paths[0])[:60]!r}")
        return FileSource(paths or [X], format=self.format, encoding=self.encoding, label=label)

    def _planned(self, X: Any, y: Any, sample_weight: Any, label: str | None) -> tuple[Source, Plan]:
        if isinstance(y, str):
            y, label = None, y
        elif label is None and isinstance(name := getattr(y, "name", None), str):
            named = [name for names in (self.text, self.category, self.number) for name in name_list(names)]
            if name not in ("", "text", self.weight, *named, *name_list(self.ignore)):
                label = name  # So that the column is not taken for evidence, if X still has it.
        options = {**self.get_params(), "label": label or self.label}
        del options["format"], options["encoding"]
        if sample_weight is not None:
            if self.weight is not None:
                raise TallyError(f"the weights are in column {self.weight!r}, so leave out sample_weight")
            options["weight"] = WEIGHT_COLUMN
        plan = Plan.of(**options)
        return self._source(X, y, sample_weight, options["label"]), plan

    def _rows(self, X: Any, y: Any, sample_weight: Any, label: str | None) -> Rows:
        if isinstance(y, str):
            y, label = None, y
        source = self._source(X, y, sample_weight, label or self._fitted().schema.label)
        weight = None if sample_weight is None else WEIGHT_COLUMN
        return Rows(source, thread_count(self.threads), label, weight, self.label_separator)

    def _values(self, X: Any) -> Iterator[list[Values]]:
        model = self._fitted()
        if hasattr(X, "iloc") and X.ndim == 1:
            names = model.schema.names
            if sum(name in X.index for name in names) >= min(len(names), 2) and X.index.is_unique:
                X = [dict(X.items())]  # A frame's row, and not a column of texts.
        several = isinstance(X, list) and X and isinstance(X[0], os.PathLike)
        if isinstance(X, str) and not os.path.exists(X):
            raise TallyError(f"there is no file {X[:60]!r}; to classify one text, put it in a list")
        source: Source = (
            self._source(X, None, None, model.schema.label)
            if several or isinstance(X, str | os.PathLike)
            else MemorySource(X)
        )
        return map(model.values, source.batches(model.schema.names, only=True))

    def _joined(self, X: Any, work: Callable[[Decisions], Any]) -> Any:
        model, threads = self._fitted(), thread_count(self.threads)
        parts = [part for values in self._values(X) for part in model.each_part(values, work, threads)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _answers(self, X: Any) -> Iterator[dict[str, output_columns.OutputColumn]]:
        model, threads = self._fitted(), thread_count(self.threads)
        return (Answers.of(model, values, threads).columns(model.classes) for values in self._values(X))


_DEFAULTS: dict[str, Any] = dict(Classifier.__init__.__kwdefaults__ or {})


def load(path: str | os.PathLike[str]) -> Classifier:
    """Open a model file.

    The Classifier has the arguments that train such a model again.
    """
    model = modelfile.load(path)
    schema, settings = model.schema, model.settings
    kinds = ("text", "category", "number")
    names = {
        kind: [column.name for column in schema.columns if column.kind == kind] or None for kind in kinds
    }
    return (
        Classifier(
            rule=settings.rule,
            alpha=settings.alpha,
            prior=settings.prior,
            variance=settings.variance,
            features=list(schema.families),
            buckets=schema.buckets or None,
            precision=settings.precision,
            refine=model.refinement is not None,
            label=schema.label,
            weight=None if schema.weight == WEIGHT_COLUMN else schema.weight,
            multilabel=schema.multilabel,
            label_separator=schema.label_separator,
        )
        .set_params(**names)
        ._hold(model)
    )
