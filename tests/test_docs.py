"""Examples in the README, the manual and the docstrings print what is shown, and links lead somewhere."""

import doctest
import importlib
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import tallybayes

ROOT = Path(__file__).resolve().parents[1]
RUNNER = ROOT / "scripts" / "run_doc_examples.py"
runner = SimpleNamespace(**runpy.run_path(str(RUNNER)))


def read(page):
    return page.read_text(encoding="utf-8")


def name(page):
    return str(page.relative_to(ROOT))


WITH_EXAMPLES = [page for page in runner.PAGES if re.search(r"^```(console|pycon)$", read(page), re.M)]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=name)
def test_a_pages_examples_print_what_it_shows(page):
    done = subprocess.run([sys.executable, RUNNER, page], capture_output=True, text=True)
    if done.returncode:
        pytest.fail(f"{done.stdout}{done.stderr}If the new output is right, run `make docs-update`.", False)


def test_docstring_examples_hold(tmp_path, monkeypatch, examples):
    (tmp_path / "examples").symlink_to(examples)
    monkeypatch.chdir(tmp_path)
    names = [module.name for module in pkgutil.walk_packages(tallybayes.__path__, "tallybayes.")]
    modules = [
        tallybayes,
        *(importlib.import_module(name) for name in names if name != "tallybayes.__main__"),
    ]
    modules = [module for module in modules if b">>>" in Path(module.__file__).read_bytes()]
    results = [doctest.testmod(module, verbose=False, optionflags=doctest.ELLIPSIS) for module in modules]
    assert any(result.attempted for result in results)
    assert not any(result.failed for result in results)


@pytest.mark.parametrize("page", runner.PAGES, ids=name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```", "", read(page), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_readme_links_to_every_page():
    assert [
        page for page in map(name, runner.PAGES[1:]) if f"]({page})" not in read(ROOT / "README.md")
    ] == []


@pytest.mark.parametrize(
    ("shown", "printed", "rewritten"),
    [
        ("old", "new|lines", "new|lines"),
        ("old|...", "new|b|c", "new|..."),
        ("...|old", "a|b|new", "...|new"),
        ("a|...|d|old", "a|b|c|d|new", "a|...|d|new"),
        ("took ... s|old", "took 3 s|new", "took ... s|new"),
        ("took ... s", "needed 3 s", "needed 3 s"),
        ("old", "0.12345678,0.25,1.2345678e-09", "0.123...,0.25,1.2345678e-09"),
    ],
)
def test_rewriting_an_output_keeps_the_elisions_that_fit(shown, printed, rewritten):
    shown, printed, rewritten = shown.split("|"), printed.split("|"), rewritten.split("|")
    assert not runner.matches(shown, printed)
    assert runner.rewrite(shown, printed) == rewritten
    assert runner.matches(rewritten, printed)


def test_updating_rewrites_stale_outputs_but_never_records_a_failure(tmp_path):
    page = tmp_path / "page.md"
    template = "```console\n$ echo a; echo b >&2; echo c\n{}$ true\n```\n\n```pycon\n>>> 1 + 1\n{}```\n"
    page.write_text(template.format("old\n", "3\n"))
    assert not runner.check_page(page, update=False)
    assert runner.check_page(page, update=True)
    assert read(page) == template.format("a\nb\nc\n", "2\n")

    for broken in ("```console\n$ echo oops; false\n```\n", "```pycon\n>>> 1 / 0\n```\n"):
        page.write_text(broken)
        assert not runner.check_page(page, update=True)
        assert read(page) == broken
