import shutil

import pytest

from tests.report.browser import Browser


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    tab = Browser(chromium, tmp_path_factory.mktemp("profile"))
    yield tab
    tab.close()
