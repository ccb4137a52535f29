import random
from pathlib import Path

import naive
import pytest

from tallybayes.io import sizes
from tallybayes.training import count


def saved(path="m.tally"):
    return Path(path).read_bytes()


@pytest.fixture(scope="module")
def rows(examples):
    """More distinct numbers than a histogram holds, more rows than the tuning sample, and many copies."""
    tickets, draw = naive.read_csv((examples / "tickets.csv").read_text(encoding="utf-8")), random.Random(0)
    return [
        {
            "text": " ".join(draw.sample(row["body"].split() * 2, 2)),
            "plan": row["plan"],
            "amount": draw.gauss(int(row["seats"] or 0), 5) if at % 9 else None,
            "w": draw.choice([1, 0.1, 2.5]),
            "label": row["queue"],
            "labels": f"{row['queue']}|{row['plan']}",
        }
        for at, row in enumerate(tickets * 14)
    ]


@pytest.mark.parametrize(
    "flags",
    [
        "--ignore labels --weight w --precision 0.8",
        "--text text --buckets 500",
        "--category plan,w",
        "--text text --number amount --label labels --label-separator |",
        "--ignore labels --weight w --rule ova",
    ],
)
def test_the_file_depends_on_neither_threads_nor_batches_nor_row_order(command, monkeypatch, rows, flags):
    def write(name, part):
        return naive.write_csv(name, {column: [row[column] for row in part] for column in rows[0]})

    command("train", write("a.csv", rows), *flags.split(), "--threads", 1, "-o", "m.tally")
    monkeypatch.setattr(sizes, "BLOCK_BYTES", 2**15)
    monkeypatch.setattr(count, "COUNT_BYTES", 2**13)
    mixed = random.Random(1).sample(rows, len(rows))
    files = write("b.csv", mixed[:3]), write("c.csv", mixed[3:])
    command("train", *files, *flags.split(), "--threads", 5, "-o", "again.tally")
    assert saved("again.tally") == saved()
