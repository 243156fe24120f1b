"""Drive the HTML page in Chromium. `make browser` runs these."""

import os
import shlex
import shutil

import pytest

import opgold

pytestmark = pytest.mark.skipif(not os.environ.get("OPGOLD_TEST_BROWSER"), reason="`make browser` runs it")


@pytest.fixture(scope="module")
def browser():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("--headless", "--no-sandbox", "--window-size=1400,900", "--disable-background-networking"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    """Open a report, and give a function that finds elements. Its last look is left in the test's folder."""

    def open_page(report):
        report.write(html=tmp_path / "report.html")
        browser.get((tmp_path / "report.html").as_uri())
        return lambda selector: browser.find_elements("css selector", selector)

    yield open_page
    browser.save_screenshot(tmp_path / "page.png")
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def choose(find, name, text):
    next(option for option in find(f"#{name} option") if option.text == text).click()


def test_search_and_filters_lead_to_a_failure(show, large):
    find = show(large)
    assert find("#shown")[0].text == "360 of 360 ops"
    choose(find, "show", "New failures")
    assert len(find("tr.op")) == len({r.op for r in large.results if r.failures and r.backend == "first.py"})
    find("#search")[0].send_keys("OP13 ")
    assert [row.text for row in find("tr.op th")] == ["op13", "op131", "op138"]
    choose(find, "dtype", "f64")
    (cell,) = find("#matrix button")
    cell.click()
    smallest = large.results[0].smallest
    assert shlex.split(find("#replay")[0].text) == ["opgold", "replay", smallest.case, "--backend", "first.py"]
    assert smallest.inputs in find("#detail")[0].text
    assert len(find("#detail circle.outside")) == smallest.plot.outside


def test_every_row_can_be_reached_side_by_side(browser, show, large):
    from selenium.webdriver.support.wait import WebDriverWait

    def at_the_end(_):
        browser.execute_script("document.getElementById('scroller').scrollTop = 1e6")
        return len(find("tr.op")) == 360

    find = show(large)
    find("#tabs button")[-1].click()
    WebDriverWait(browser, 60, 0.1).until(at_the_end)
    assert browser.execute_script("return document.querySelectorAll('#matrix button').length") == 10_080
    choose(find, "show", "Differing")
    assert [row.text for row in find("tr.op th")[:3]] == ["op0", "op3", "op6"]


def test_backends_are_compared_by_their_worst_error(show, ranked):
    find = show(ranked)
    find("#tabs button")[-1].click()
    choose(find, "figure", "Show max ULP")
    assert [cell.text for cell in find("#matrix button")] == ["3", "0"]
    find("#matrix button")[0].click()
    assert ranked.results[0].accuracy.worst_case in find("#accuracy")[0].text


def test_a_report_with_no_results_says_so(show):
    assert show(opgold.Report({}, []))("#nothing")[0].text == "This report has no results."


def test_a_backends_words_stay_text(browser, show, odd):
    find = show(odd)
    find("#matrix button")[0].click()
    assert '<img src=x onerror="document.title=1"></script>' in find("#detail")[0].text
    assert (find("img"), browser.title) == ([], "opgold: Failed")
    assert "simulated" in find("header")[0].text
