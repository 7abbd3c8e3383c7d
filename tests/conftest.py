import os
import shutil
import sys

import pytest

# Tiny models gain nothing from threads, and lose much to them on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Triton reads this when a kernel is defined. The interpreter runs its kernels with no GPU.
if os.environ.setdefault("TEST_DEVICE", "cpu") == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")


@pytest.fixture(scope="session")
def tiny():
    from tiny_models import tiny_model

    return tiny_model()


@pytest.fixture(scope="session")
def smollm2():
    from simulator.sampling import load_model

    return load_model("HuggingFaceTB/SmolLM2-135M-Instruct", device="cpu")


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `simulator` in a new folder, and gives its exit code, output and errors."""
    from simulator.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["simulator", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not CHROMIUM:
        pytest.skip("needs chromium on PATH, or CHROMIUM set to a Chromium's path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def tab(browser):
    tab = browser.new_page(viewport={"width": 1280, "height": 900})
    errors = []
    tab.on("pageerror", errors.append)
    tab.on("request", lambda request: request.url.startswith(("file:", "http://127.0.0.1")) or errors.append(request))
    yield tab
    assert tab.evaluate("window.ran") is None
    assert errors == []
    tab.close()
