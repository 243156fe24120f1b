"""Drive the HTML page in Chromium. `make browser` runs these."""

import os
import shlex
import shutil

import numpy as np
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


def test_the_page_opens_on_the_gravest_cause_and_maps_its_errors(show):
    def neg(x):
        if not x.ndim:
            raise ValueError("no scalars")
        return np.where(np.arange(x.shape[-1]) < 32, -x, 0)

    report = opgold.check({"neg": neg}, dtypes="f32", depth="quick")
    find = show(report)
    assert not find("#matrix")[0].is_displayed()
    assert [badge.text for badge in find("#list .badge")] == ["gross", "exception"]
    assert "an unwritten tail" in find("#cause h2")[0].text and "longer than 32" in find("#cause")[0].text
    heat = report.results[0].causes[0].heat
    assert len(find(".heat .hot")) == sum(digit != "0" for digit in "".join(heat.rows)) > 0
    assert min(cell.rect["x"] for cell in find(".heat .hot")[:3]) > find(".heat .cold")[0].rect["x"]
    assert find("#cause .totals tr")[1].text.endswith("0 100%")
    find("#list button")[1].click()
    assert "no scalars" in find("#cause")[0].text and not find("#cause .heat")


def test_search_and_filters_lead_to_a_failure(show, large):
    find = show(large)
    find("#tabs button")[1].click()
    assert find("#shown")[0].text == "360 of 360 ops"
    choose(find, "show", "New failures")
    assert len(find("tr.op")) == len({r.op for r in large.results if r.failures and r.backend == "first.py"})
    find("#search")[0].send_keys("OP13 ")
    assert [row.text for row in find("tr.op th")] == ["op13", "op131", "op138"]
    choose(find, "dtype", "f64")
    (cell,) = find("#matrix button")
    cell.click()
    smallest = large.results[0].smallest
    assert shlex.split(find("#detail .replay")[0].text) == ["opgold", "replay", smallest.case, "--backend", "first.py"]
    assert smallest.inputs in find("#detail")[0].text
    assert len(find("#detail .example")[0].find_elements("css selector", "circle.outside")) == smallest.plot.outside
    find("#detail .link")[0].click()
    assert find("#cause h2")[0].is_displayed() and "op13," in find("#cause")[0].text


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
    assert '<img src=x onerror="document.title=1"></script>' in find("#cause")[0].text
    find("#tabs button")[1].click()
    find("#matrix button")[0].click()
    assert '<img src=x onerror="document.title=1"></script>' in find("#detail")[0].text
    assert (find("img"), browser.title) == ([], "opgold: Failed")
    assert "simulated" in find("header")[0].text
