"""The report, in a real browser."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

HOSTILE = [
    "</script><script>alert(1)</script>",
    '"><img src=//x onerror=alert(1)>',
    "__proto__",
    "=1+'{{7*7}}",
]


@pytest.fixture
def report(command, browser):
    """Trains, tests, and opens the report offline. The page may ask for nothing and log nothing."""
    page, events = browser.new_page(offline=True), []
    for event in ("request", "console", "dialog", "pageerror"):
        page.on(event, lambda happened: events.append(happened))

    def opened(train, test, *flags):
        for name, rows in (("train.jsonl", train), ("test.jsonl", test)):
            Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        command("train", "train.jsonl", *flags, "-o", "m.tally")
        printed = command("test", "m.tally", Path("test.jsonl").resolve(), "--json", "--report", "r.html")
        page.goto(Path("r.html").resolve().as_uri())
        assert len(events) == 1
        return page, json.loads(printed.out)

    yield opened
    page.close()


def made_up(seed, classes, several=False):
    random = np.random.default_rng(seed)
    for row in range(max(6 * classes, 200)):
        own = sorted({row % classes, *random.integers(0, classes, int(several)).tolist()})
        words = [f"Word{word:.0f}" for at in own for word in random.normal(10 + 3 * at, 3, 4)]
        labels = [f"a_rather_long_name_without_any_spaces_in_it_{at}" for at in own]
        yield {"text": " ".join(words), "label": labels if several else labels[0]}


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def brightness(page, selector, part):
    colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{part}")
    return np.mean([int(level) for level in re.findall(r"\d+", colour)[:3]])


@pytest.mark.parametrize(("classes", "several"), [(2, False), (10, False), (77, False), (5, True)])
def test_the_page_shows_everything_and_fits_a_phone(report, classes, several):
    page, found = report(made_up(0, classes, several), made_up(1, classes, several), "--rule", "multinomial")
    figures = page.locator("#figures .value").all_inner_texts()
    assert figures[:2] == [
        f"{found['micro_f1']:.3f}" if several else f"{found['accuracy']:.1%}",
        f"{found['macro_f1']:.3f}",
    ]
    assert sorted(page.locator(".class h3").all_text_contents()) == sorted(found["per_class"])
    for selector in (
        "#reliability .dot",
        "#tradeoff .line",
        "#tradeoff .ring",
        ".pairs .bar",
        ".class .chips bdi",
    ):
        assert page.locator(selector).first.is_visible()
    assert page.locator("#mistakes mark").first.inner_text().startswith("Word")
    assert os.getcwd() not in page.content()
    if classes <= 10 and not several:
        cells = [int(cell) for cell in page.locator(".matrix td:not(.note)").all_inner_texts()]
        assert (sum(cells), sum(cells[:: classes + 1])) == (200, round(200 * found["accuracy"]))
    if classes > 10:
        assert not page.locator(".class").last.is_visible()
        page.click("summary")
    assert page.locator(".class").last.is_visible()
    for width in (1280, 740, 320):
        page.set_viewport_size({"width": width, "height": 700})
        assert fits(page)


def test_dark_mode_turns_the_page_and_its_charts(report):
    page, _ = report(made_up(0, 2), made_up(1, 2), "--precision", "0.9")
    for scheme, sign in (("light", 1), ("dark", -1)):
        page.emulate_media(color_scheme=scheme)
        card = brightness(page, ".card", "backgroundColor")
        for selector, part in (("h2", "color"), (".note", "color"), ("mark", "color"), ("svg text", "fill")):
            assert sign * (card - brightness(page, selector, part)) > 120


def test_a_test_with_no_mistake_and_no_sure_row_still_reads(report):
    page, _ = report([{"text": "xx", "label": 0}], [{"text": "qq", "label": 0}])
    text = page.inner_text("main")
    assert "No row was wrong" in text and "sure of none" in text and "nan" not in page.content().lower()


def test_hostile_words_labels_values_and_column_names_stay_text(report):
    text, category = "<script>t</script>", "<img src=c>"
    names = [*HOSTILE, "constructor", "\x1b[2J\u202e"]
    train = [{text: f"{name} w{at}", category: name, "label": name} for at, name in enumerate(names)] * 3
    test = [{**row, "label": names[at - 1]} for at, row in enumerate(train[:6])]
    page, _ = report(train, test, "--text", text, "--category", category, "--rule", "ova")
    assert page.locator("script, img, [onerror], [src]").count() == 0
    shown = [*names[:-1], "\\u001b[2J\\u202e"]
    assert sorted(page.locator(".class h3").all_inner_texts()) == sorted(shown)
    assert sorted(page.locator("blockquote p").all_inner_texts()) == sorted(
        f"{name} w{at}" for at, name in enumerate(shown)
    )
    assert {span.get_attribute("title") for span in page.locator(".matrix span").all()} == set(shown)
    assert f"{category} = {names[0]}" in page.inner_text("#classes")
    assert set(page.locator("blockquote small").all_inner_texts()) == {text}
