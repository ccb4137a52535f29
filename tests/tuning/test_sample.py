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
