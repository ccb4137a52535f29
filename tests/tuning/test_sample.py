from support.auto import corpus

from tallybayes.io.memory import MemorySource
from tallybayes.training.first_pass import count_for_training
from tallybayes.training.options import TrainOptions


def counted(X, y):
    with count_for_training(
        MemorySource(X, {"label": y}), TrainOptions.from_arguments(), keep_sample=True
    ) as counts:
        return counts.plain


def test_the_sample_is_the_same_however_the_rows_are_split():
    texts, labels = corpus(6000, 3)
    whole = counted(texts, labels)
    parts = counted(texts[4500:], labels[4500:]).plus(counted(texts[:4500], labels[:4500]))
    assert whole.sample.contents[-1] == 3999
    for name in ("hashes", "weights", "copies", "labels"):
        assert getattr(whole.sample, name).tolist() == getattr(parts.sample, name).tolist()


def test_rare_classes_keep_their_rows_however_the_rows_are_split():
    texts, labels = corpus(12000, 3)
    labels = [9 if row % 400 == 0 else 8 if row % 20 == 1 else label for row, label in enumerate(labels)]
    whole = counted(texts, labels)
    parts = counted(texts[9000:], labels[9000:]).plus(counted(texts[:9000], labels[:9000]))
    assert whole.sample.copies[[own == (9,) for own in whole.sample.labels]].sum() == 30
    for name in ("hashes", "weights", "copies", "labels"):
        assert getattr(whole.sample, name).tolist() == getattr(parts.sample, name).tolist()
