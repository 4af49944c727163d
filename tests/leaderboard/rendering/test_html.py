"""The HTML page, in a browser."""

import os
import shutil
from pathlib import Path

import pytest

from graphtextack.leaderboard.report import render_report
from record_factory import create_records

CHROMIUM_PATH = (
    os.environ.get("GRAPHTEXTACK_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
)
MARKUP_LABEL = (
    """</td><script>document.title = 'ran'</script><img src=x onerror="document.title='ran'"> $\\x$"""
)
SECOND_DATASET = MARKUP_LABEL + "'"
PHONE_VIEWPORT = {"width": 375, "height": 700}

pytestmark = pytest.mark.skipif(
    not CHROMIUM_PATH, reason="needs chromium on the PATH, or GRAPHTEXTACK_CHROMIUM"
)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM_PATH)


@pytest.fixture
def page(browser):
    """A browser page that fails the test if it logs a message, raises an error or requests another file."""
    problems = []

    def check_request(request):
        if not request.url.endswith(".html"):
            problems.append(request.url)

    page = browser.new_page()
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", check_request)
    yield page
    page.close()
    assert not problems


@pytest.fixture(scope="module")
def report_html():
    records = [
        *create_records("a", [50, 50], budget=0.01),
        *create_records("b", [9, 9], access=("queries",)),
        *create_records("c", [10, 10]),
        *create_records(MARKUP_LABEL, [70, 71]),
        *create_records("d", [1, 1], dataset=SECOND_DATASET),
    ]
    return render_report(records, "html")


@pytest.fixture
def report_page(page, report_html):
    path = Path("report.html").absolute()
    path.write_text(report_html, "utf-8")
    page.goto(path.as_uri())
    return page


def list_row_names(page):
    return page.locator("tbody tr:visible td:first-child").all_inner_texts()


def test_label_with_markup_is_shown_as_text(report_page):
    assert list_row_names(report_page) == ["(clean)", "b", "c", MARKUP_LABEL, "a"]
    assert report_page.title() == "graphtextack report"


def test_embedded_plots_load(report_page):
    images = report_page.locator("img:visible")
    widths = images.evaluate_all("images => images.map(image => image.naturalWidth)")
    assert len(widths) == 3
    assert min(widths) > 0


def test_heading_click_sorts_with_missing_values_last(report_page):
    heading = report_page.locator("th:visible", has_text="0.05")
    heading.click()
    assert list_row_names(report_page) == ["(clean)", "b", "c", MARKUP_LABEL, "a"]
    heading.click()
    assert list_row_names(report_page) == ["(clean)", MARKUP_LABEL, "c", "b", "a"]


def test_search_matches_access_in_any_case(report_page):
    report_page.get_by_label("name or access").fill("QUERIES")
    assert list_row_names(report_page) == ["(clean)", "b"]


def test_accuracy_click_shows_command_until_escape(report_page):
    report_page.get_by_role("button", name="9.00").click()
    assert "--attack=b --budget=0.05" in report_page.locator("dialog pre").inner_text()
    report_page.keyboard.press("Escape")
    assert report_page.locator("dialog").is_hidden()


def test_dataset_filter_combines_with_search(report_page):
    report_page.get_by_label("name or access").fill("QUERIES")
    report_page.get_by_label("data set").select_option(SECOND_DATASET)
    assert report_page.get_by_text("No result matches").is_visible()
    report_page.get_by_label("name or access").fill("")
    assert list_row_names(report_page) == ["(clean)", "d"]


def test_published_page_fits_phone_viewport(page, repository_root):
    page.set_viewport_size(PHONE_VIEWPORT)
    page.goto((repository_root / "docs/leaderboard/index.html").as_uri())
    assert "graphtextack" in list_row_names(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]
