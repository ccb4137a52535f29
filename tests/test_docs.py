"""The examples in the README, the manual and the docstrings run, and their links lead somewhere."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tallybayes.classifier
import tallybayes.rules

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|python|pycon)\n(.*?)^```$", re.M | re.S)


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(read(page))], ids=lambda p: p.name)
def test_a_pages_examples_run_in_order(page, examples, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {}
    for language, code in EXAMPLE.findall(read(page)):
        if language == "python":
            exec(code, names)
        elif language == "pycon":
            session = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            assert not doctest.DocTestRunner().run(session, clear_globs=False).failed
            names = session.globs
        elif shutil.which("node") or not re.search(r"\bnode\b|--to js.*--verify", code):
            done = subprocess.run(["sh", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, code + done.stderr


@pytest.mark.parametrize("module", [tallybayes.classifier, tallybayes.rules])
def test_docstring_examples_hold(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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
