import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from tallybayes import cli

pytest_plugins = ["support.export_models", "support.sql"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets beside the checkout. Tests that ask for it skip where it is absent."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def examples():
    """The folder of sample tickets."""
    return Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture(scope="module")
def browser():
    """Chromium. Playwright holds an event loop while it runs, so it must not outlast the module."""
    program = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder. It must exit with `status`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capfd.readouterr()
        found = cli.run([str(argument) for argument in arguments])
        printed = capfd.readouterr()
        assert found == status, printed.err
        return printed

    return run
