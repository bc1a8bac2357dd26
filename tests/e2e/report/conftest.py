import pytest
from playwright.sync_api import sync_playwright

from tests.support.needs import program

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if the page logs an error, or asks for anything not under its own address."""
    yield from _watched_page(browser)


@pytest.fixture(scope="module")
def visit_once(browser):
    """As `visit`, for a page that the tests of a module share."""
    yield from _watched_page(browser)


def _watched_page(browser):
    page, faults = browser.new_page(), []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))

    def open_page(url):
        own = (url, "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(f"asked for {request.url}"))
        page.goto(url)
        return page

    yield open_page
    page.close()
    assert faults == []
