"""`compare`."""

from typing import Any

import click

from tallybayes import comparing
from tallybayes.cli import console, options
from tallybayes.comparing import ALPHAS, USUAL_ALPHA, Comparison
from tallybayes.io.files import FileSource
from tallybayes.plan import Plan


@click.command()
@options.data
@options.columns
@options.as_json
@options.reading
def compare(specs: tuple[str, ...], as_json: bool, format: str | None, encoding: str, **given: Any) -> None:
    """Estimate every rule's accuracy on labelled DATA.

    It counts once, and then leaves out each row of a sample in turn.
    """
    plan = Plan.of(**given)
    families = Plan.of(rule="multinomial", features=given["features"]).layout.template.families
    data = FileSource(specs, format=format, encoding=encoding)
    options.check_output(None, data)
    with options.opened(data, given["label"]):
        comparison = comparing.compare(data, plan, families)
    if as_json:
        console.say_json(comparison.to_dict())
    else:
        _show(comparison)


def _show(comparison: Comparison) -> None:
    auto, *named = comparison.rules
    lines: dict[str, list[str]] = {}
    for result in named:
        lines.setdefault(result.rule, [result.rule]).append(f"{result.accuracy:.1%}")
    leader = max(named, key=lambda result: result.accuracy)
    console.say(f"Accuracy on {console.counted(comparison.rows, 'row')}, each left out in turn")
    console.say()
    console.say_table(
        ["alpha", *(f"{alpha:g}" for alpha in ALPHAS)], lines.values(), range(1, len(ALPHAS) + 1)
    )
    console.say()
    console.say(f"Best named rule: {leader.accuracy:.1%}, with --rule {leader.rule} --alpha {leader.alpha:g}")
    console.say(f"auto: {auto.accuracy:.1%}")
    console.say()
    console.say(
        f"At alpha {USUAL_ALPHA:g}, multinomial and ova disagree on {comparison.disagreement:.1%} of rows"
    )
    for example in comparison.examples:
        console.say()
        console.say(f"  {example.text}")
        console.say(f"  labelled {example.label!r}; multinomial {example.multinomial!r}; ova {example.ova!r}")
