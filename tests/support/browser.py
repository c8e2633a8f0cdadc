"""The Chromium on PATH, driven by Playwright."""

import shutil
from contextlib import contextmanager

from tests.support.needs import missing

# Chromium would otherwise start spare renderers, and render its address bar's pop-ups, for every context.
_UNNEEDED = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,SpareRendererForSitePerProcess"


@contextmanager
def chromium():
    """Yield a browser. Without Chromium the test is skipped, except in CI, where it fails."""
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        missing("no Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", f"--disable-features={_UNNEEDED}"]
        )
        try:
            yield browser
        finally:
            browser.close()
