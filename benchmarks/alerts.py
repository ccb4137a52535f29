"""Notices of drift and of leaks, which must be rare on ordinary data, and the figures that `test` adds."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from sklearn.metrics import average_precision_score, roc_auc_score

import tallybayes
from benchmarks.measure import COMMAND, show

TEXTS = (
    "20newsgroups",
    "banking77",
    "goemotions",
    "hwu64",
    "imdb",
    "langid",
    "mr",
    "naics",
    "r52",
    "reuters_multilabel",
    "sms_spam",
    "subj",
    "thucnews_titles",
    "trec",
    "udhr_languages",
)
LABELS = {
    "reuters_multilabel": "labels",
    "adult": "income",
    "house_votes_84": "party",
    "mushroom": "class",
    "penguins": "species",
    "titanic": "Survived",
}
SIGNS = {"mean probability": "confidence", "class shares": "class shares", "are unknown": "unknown words"}


def run(data: Path, scratch: Path) -> None:
    folders = [*(data / name for name in TEXTS), *sorted((data / "tables").iterdir())]
    show(
        "Notices on ordinary data, and ranking against scikit-learn",
        ["Set", "Leak in training", "Drift on the test rows", "Sorted by label", "Largest gap in AUC or AP"],
        (_check_set(folder, scratch) for folder in folders),
    )
    _show_drift(data, scratch)
    _show_misleading_figures(data, scratch)


def _run_command(*arguments: object) -> str:
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=True)
    return done.stdout + done.stderr


def _read(folder: Path, part: str) -> pa.Table:
    path = next(folder.glob(f"{part}.*"))
    return pq.read_table(path) if path.suffix == ".parquet" else pyarrow.csv.read_csv(path)


def _write(table: pa.Table, scratch: Path) -> Path:
    pq.write_table(table, path := scratch / "rows.parquet")
    return path


def _replace_column(table: pa.Table, name: str, cells: object) -> pa.Table:
    return table.drop_columns(name).append_column(name, [cells])


def _find_drift(model: Path, rows: pa.Table, scratch: Path) -> str:
    said = _run_command("predict", model, _write(rows, scratch), "-o", scratch / "answers.parquet")
    said = said.partition("unlike the training rows")[2]
    signs = [name for words, name in SIGNS.items() if words in said]
    return ", ".join(signs + [f"`{name}`" for name in re.findall(r"column '(.*?)'", said)]) or "quiet"


def _find_leaks(said: str) -> str:
    return (
        ", ".join(f"`{name}`" for name in re.findall(r"column '(.*?)' gives the answer away", said))
        or "quiet"
    )


def _check_set(folder: Path, scratch: Path) -> list[str]:
    path, label = scratch / f"{folder.name}.tally", LABELS.get(folder.name, "label")
    said = _run_command("train", next(folder.glob("train.*")), "--label", label, "-o", path)
    model, rows = tallybayes.load(path), _read(folder, "test")
    labels = [own if isinstance(own, list) else [own] for own in rows[label].to_pylist()]
    labels = [{str(each).strip() for each in own} for own in labels]
    file = next(folder.glob("test.*"))
    per_class, gaps = model.evaluate(file)["per_class"], []
    for name, scores in zip(model.classes_.tolist(), model.predict_proba(file).T, strict=True):
        if any(truth := [str(name) in own for own in labels]):
            gaps.append(abs(per_class[name]["auc"] - roc_auc_score(truth, scores)))
            gaps.append(abs(per_class[name]["average_precision"] - average_precision_score(truth, scores)))
    in_order = rows.take(np.argsort([min(own, default="") for own in labels], kind="stable"))
    drifts = _find_drift(path, rows, scratch), _find_drift(path, in_order, scratch)
    return [folder.name, _find_leaks(said), *drifts, f"{max(gaps):.0e}"]


def _show_drift(data: Path, scratch: Path) -> None:
    adult, texts = _read(data / "tables/adult", "test"), _read(data / "sms_spam", "test")
    cases = [
        ("banking77", "hwu64's requests", _read(data / "hwu64", "test")),
        ("mr", "Sentences in 75 languages", _read(data / "langid", "test")),
        ("mr", "Text messages", texts),
        ("sms_spam", "Half spam", pa.concat_tables([texts[:200], texts.filter(pc.field("label") == "spam")])),
        ("adult", "Age in months", _replace_column(adult, "age", adult["age"].to_numpy() * 12)),
        ("adult", "No occupations", _replace_column(adult, "occupation", [""] * len(adult))),
    ]
    show(
        "Drift that should be noticed",
        ["Model", "Rows", "The notice names"],
        ([name, what, _find_drift(scratch / f"{name}.tally", rows, scratch)] for name, what, rows in cases),
    )


def _show_misleading_figures(data: Path, scratch: Path) -> None:
    def train(rows: pa.Table) -> str:
        return _run_command("train", _write(rows, scratch), "--label", "income", "-o", scratch / "m.tally")

    adult, banking = _read(data / "tables/adult", "train"), _read(data / "banking77", "train")
    random = np.random.default_rng(0)
    is_rich = np.array([">" in label for label in adult["income"].to_pylist()])
    leaks = {
        "A copy of the label": adult["income"].to_pylist(),
        "A code for the label, wrong in 1 row of 1,000": (is_rich ^ (random.random(len(adult)) < 0.001)) * 7,
        "A number that only one class has": np.where(is_rich, random.random(len(adult)), np.nan),
    }
    rows = [
        [what, _find_leaks(train(adult.append_column("extra", [cells])))] for what, cells in leaks.items()
    ]

    rich = np.flatnonzero(is_rich)[: round((~is_rich).sum() * 11 / 89)]
    said = train(adult.take(np.sort(np.r_[rich, np.flatnonzero(~is_rich)])))
    accuracy, baseline = re.findall(r"(?:accuracy:|is right on) ([\d.]+%)", said)[:2]
    rows.append(["11% in the rarer class", f"Estimate {accuracy}, baseline {baseline}"])

    chosen = set(random.choice(len(banking), 150, replace=False).tolist())
    labels = [label if row in chosen else None for row, label in enumerate(banking["label"].to_pylist())]
    said = _run_command(
        "audit", _write(_replace_column(banking, "label", labels), scratch), "-o", scratch / "a.csv"
    )
    rows.append(
        ["`audit`, with 150 of banking77's rows labelled", re.findall(r"\d+ of [\d,]+ rows", said)[-1]]
    )
    show(
        "Figures that would mislead, on adult unless another set is named", ["Case", "The command says"], rows
    )
