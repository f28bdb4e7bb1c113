"""The page and the notebook view in Chromium."""

import importlib
import os
import shutil

import numpy as np
import pytest

import flashmmd as fm

RESULTS = ["mixed", "alike", "images", "awkward"]


@pytest.fixture(scope="module")
def tab():
    # CI names its browser, and then nothing here may skip.
    if path := os.environ.get("FLASHMMD_BROWSER"):
        api = importlib.import_module("playwright.sync_api")
    else:
        path = shutil.which("chromium") or pytest.skip("needs chromium, or FLASHMMD_BROWSER")
        api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path).new_context(offline=True).new_page()


@pytest.fixture(scope="module")
def show(tab, tmp_path_factory):
    """Opens HTML from a file. Returns the page, and a list of its dialogs, messages and other requests."""
    file, events = tmp_path_factory.mktemp("browser") / "report.html", []
    own = (file.as_uri(), "data:")
    tab.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    tab.on("console", lambda message: events.append(message.text))
    tab.on("pageerror", lambda error: events.append(error.message))
    tab.on("request", lambda request: request.url.startswith(own) or events.append(request.url))

    def show(html, width=1200):
        events.clear()
        file.write_text(html, "utf-8")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(file.as_uri())
        return tab, events

    return show


@pytest.mark.parametrize("name", RESULTS)
def test_the_page_stands_alone_and_fits_a_phone(show, name, request):
    page, events = show(request.getfixturevalue(name).to_html(), width=320)
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert page.locator("header").evaluate("e => getComputedStyle(e).borderTopWidth") == "5px"  # styles apply
    clipped = """charts => charts.flatMap(chart => [...chart.querySelectorAll('text')].filter(text => {
        const inner = text.getBoundingClientRect(), outer = chart.getBoundingClientRect();
        return inner.left < outer.left - 1 || inner.right > outer.right + 1;
    })).map(text => text.textContent)"""
    assert page.locator("svg.chart").evaluate_all(clipped) == []
    assert page.get_by_role("img", name="Histogram of the statistic").count() == 1
    assert events == []


def test_images_decode(show, images):
    page, _ = show(images.to_html())
    decode = (
        "all => Promise.all(all.map(async i => (await i.decode(), [i.naturalWidth, i.naturalHeight, i.alt])))"
    )
    decoded = page.locator("img").evaluate_all(decode)
    assert len(decoded) == 3
    assert decoded[0][:2] == [9, 6]
    assert all(alt for _, _, alt in decoded)


@pytest.mark.parametrize("view", ["to_html", "_repr_html_"])
def test_markup_stays_text(show, awkward, markup, view):
    # The notebook's fragment has no policy to fall back on, so it shows that the escaping is enough.
    page, events = show('<meta charset="utf-8">' * (view == "_repr_html_") + getattr(awkward, view)())
    assert set(markup) <= set(page.get_by_role("rowheader").all_inner_texts())
    assert set(markup) <= set(page.locator(".warnings li").all_inner_texts())
    assert page.locator("script, img, [onerror]").count() == 0
    assert events == []


def test_the_policy_would_stop_a_script(show, alike):
    page, events = show(alike.to_html().replace("<main>", "<main><script>document.title = 'ran'</script>"))
    assert page.title() != "ran"
    assert any("Content Security Policy" in event for event in events)


def test_the_notebook_view_takes_the_theme_and_keeps_its_styles_to_itself(show, mixed):
    host = (
        "<body style='background: #111; color: rgb(230, 231, 232)'><table id=other><tr><td><p>other</table>"
    )
    styles = "all => all.map(e => [...getComputedStyle(e)].map(name => getComputedStyle(e)[name]))"
    before = show(host)[0].locator("#other, #other *").evaluate_all(styles)
    page, _ = show(host + mixed._repr_html_())
    assert page.locator("#other, #other *").evaluate_all(styles) == before
    colours = page.locator(".flashmmd-result *").evaluate_all(
        "all => all.map(e => getComputedStyle(e).color)"
    )
    assert set(colours) == {"rgb(230, 231, 232)"}


@pytest.mark.parametrize("view", ["to_html", "_repr_html_"])
def test_the_names_of_groups_stay_text_and_fit_a_phone(show, markup, view):
    by = np.repeat([*markup, "W" * 3000, "control"], 20)
    z = np.random.default_rng(0).normal(size=len(by)) + 3 * (by != "control")
    result = fm.compare_groups(z, by, "control", kernels=fm.Energy(), rng=0)
    page, events = show('<meta charset="utf-8">' * (view == "_repr_html_") + getattr(result, view)(), 320)
    assert set(markup) <= set(page.get_by_role("rowheader").all_inner_texts())
    assert (page.locator("script, img, [onerror]").count(), events) == (0, [])
    if view == "to_html":
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
        assert page.get_by_role("img", name="Heat map").locator("rect").count() == 81


@pytest.fixture(scope="module")
def monitor(markup):
    """Of its four checks, the second and the fourth are alarms. Markup is in its columns, cells and names."""
    rng = np.random.default_rng(0)

    def window(shift=0, levels=("a", "b")):
        numbers = {name: rng.normal(shift, size=60) for name in [*markup[1:], "W" * 3000]}
        return {markup[0]: rng.choice(levels, 60), **numbers}

    monitor = fm.Monitor.fit([window() for _ in range(19)])
    for name, cells in zip(markup[3:], (window(), window(3), window(), window(0, markup[1:2])), strict=True):
        monitor.check(cells, name=name)
    return monitor


@pytest.mark.parametrize("width", [320, 1200])
def test_a_monitors_timeline_puts_its_alarms_above_the_threshold(show, monitor, width):
    page, events = show(monitor.to_html(), width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.get_by_role("heading", level=1).inner_text() == "2 alarms in 4 checks"
    centres = (
        "all => all.map(e => e.getBoundingClientRect()).map(r => [r.x + r.width / 2, r.y + r.height / 2])"
    )
    dots, line = (np.array(page.locator(each).evaluate_all(centres)) for each in ("circle", ".threshold"))
    assert (len(dots), (np.diff(dots[:, 0]) > 0).all()) == (23, True)
    assert np.flatnonzero(dots[:, 1] < line[0, 1] - 1).tolist() == [20, 22]
    strip = page.get_by_role("img", name="Map of the scores").locator("g").first
    marked = strip.locator("rect[fill='#882255']").evaluate_all(centres)
    assert marked[-1][0] == pytest.approx(dots[22, 0], abs=1)
    assert events == []


def test_markup_stays_text_in_a_monitors_report(show, monitor, markup):
    page, events = show(monitor.to_html())
    assert page.get_by_role("rowheader").all_inner_texts() == [markup[6], markup[4]]
    assert set(markup) <= set(page.locator("svg text").all_text_contents())
    assert f"{markup[0]} (new values): '{markup[1]}' in 100%" in page.locator("tbody").inner_text()
    assert (page.locator("script, img, [onerror]").count(), events) == (0, [])
