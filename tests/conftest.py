import gc
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tallybayes import cli

# Many containers forbid caching bytecode. Each process that a test starts would then compile the package.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# The tests run on every core already, and idle BLAS threads spin. This must come before NumPy is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# An idle Dask worker would otherwise wake a hundred times a second to watch itself.
os.environ.setdefault("DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED", "False")
os.environ.setdefault("DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL", "1s")
gc.set_threshold(50_000)

# Half of Chromium's time goes on drawing its own toolbar, and on keeping a spare process ready. This list
# replaces Playwright's, so it also disables the features that would use the network.
_UNUSED_BROWSER_FEATURES = [
    *("InitialWebUI", "WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIReloadButton"),
    *("PreloadTopChromeWebUI", "SpareRendererForSitePerProcess"),
    *("DialMediaRouteProvider", "HttpsUpgrades", "MediaRouter", "OptimizationHints", "Translate"),
]

pytest_plugins = ["support.export_models", "support.sql"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # The libraries and the tests are a great many objects, and hold no garbage.


@pytest.fixture(scope="session", autouse=True)
def _skip_waiting_for_the_disk():
    """No test cuts the power. Those of the order of writing run in a process of their own, or patch this."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
        yield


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
        features = ",".join(_UNUSED_BROWSER_FEATURES)
        flags = ["--disable-gpu", "--disable-software-rasterizer", f"--disable-features={features}"]
        yield playwright.chromium.launch(
            executable_path=program, args=flags, chromium_sandbox=os.geteuid() != 0
        )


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
