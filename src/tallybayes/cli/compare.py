"""The command `compare`, which sets the rules side by side."""

from typing import Any

import click

from tallybayes.cli import console, options
from tallybayes.errors import count_of
from tallybayes.inspection.compare import ALPHAS, Comparison, compare_rules
from tallybayes.io.files import FileSource
from tallybayes.model.settings import Settings
from tallybayes.training.options import TrainOptions


@click.command()
@options.data
@options.columns
@click.option("--group", metavar="COL", help="Leave rows with the same COL out together.")
@click.option("--time", metavar="COL", help="Compare on the latest fifth by COL, from the earlier rows.")
@options.as_json
@options.reading
def compare(specs: tuple[str, ...], as_json: bool, format: str | None, encoding: str, **given: Any) -> None:
    """Estimate every rule's accuracy on labelled DATA.

    It counts the rows once, and then predicts each row of a sample as if it had not been counted.
    """
    train_options = TrainOptions.from_arguments(**given)
    data = FileSource(specs, format=format, encoding=encoding)
    options.check_output(None, data)
    with options.start_reading(data, given["label"]):
        comparison = compare_rules(data, train_options)
    if as_json:
        console.print_json(comparison)
    else:
        _print_comparison(comparison)


def _print_comparison(comparison: Comparison) -> None:
    auto, *classic = comparison["rules"]
    table: dict[str, list[str]] = {}
    for result in classic:
        table.setdefault(result["rule"], [result["rule"]]).append(f"{result['accuracy']:.1%}")
    best = max(classic, key=lambda result: result["accuracy"])
    console.print_result(
        f"Accuracy of each rule, from predicting {count_of(comparison['rows'], 'row')} as if they were new"
    )
    console.print_result()
    console.print_table(
        ["alpha", *(f"{alpha:g}" for alpha in ALPHAS)], table.values(), range(1, len(ALPHAS) + 1)
    )
    console.print_result()
    console.print_result(
        f"Best classic rule: {best['accuracy']:.1%}, with --rule {best['rule']} --alpha {best['alpha']:g}"
    )
    console.print_result(f"The default, which tunes itself: {auto['accuracy']:.1%}")
    if (found := comparison["interactions"]) is not None:
        kept = f"keeps {count_of(found['crosses'], 'cross', 'crosses')}" if found["crosses"] else "finds none"
        console.print_result(f"With --interactions, which {kept}: {found['accuracy']:.1%}")
    console.print_result()
    console.print_result(
        f"At alpha {Settings.alpha:g}, multinomial and ova disagree on "
        f"{comparison['disagreement']:.1%} of rows"
    )
    for example in comparison["examples"]:
        console.print_result()
        console.print_result(f"  {example['text']}")
        console.print_result(
            f"  labelled {example['label']!r}; multinomial {example['multinomial']!r}; ova {example['ova']!r}"
        )
