import base64
import hashlib
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genscore import render
from genscore.render import plots, scales
from genscore.render.sections.metrics import leading_error
from tests.support import showcase
from tests.support.browser import new_tab
from tests.support.measurements import classified, measured, regressed, reported, scored

MARKUP = "<script>alert(1)</script><img src=x>\"'&\x1b[2J\u202e"


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= dict(attributes).keys()

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    ("make", "headline"),
    [
        (showcase.passing, "Gate passed"),
        (showcase.failing, "Gate failed"),
        (showcase.inconclusive, "Gate inconclusive"),
        (lambda: reported(measured(scored(1200, 200))), "1,000 of 1,200 rows correct"),
    ],
)
def test_the_verdict_and_the_summary_are_on_a_phones_first_screen(browser, make, headline):
    report = make()
    with new_tab(browser, 360, 640) as tab:
        tab.page.set_content(render.html(report))
        summary = tab.page.get_by_text(report.summary).bounding_box()
        assert tab.page.locator("h1").inner_text().strip() == headline
        assert summary["y"] + summary["height"] < 640


@pytest.mark.parametrize("make", [*showcase.SHOWCASE, lambda: showcase.crowded(MARKUP, pad=3)])
def test_a_page_fits_a_phone_and_needs_nothing_but_its_stylesheets_hash(browser, make, tmp_path):
    digest = base64.b64encode(hashlib.sha256(render.STYLESHEET.encode()).digest()).decode()
    policy = (
        f"""<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{digest}'">"""
    )
    file = tmp_path / "report.html"
    file.write_text(
        render.html(make(), showcase.evidence(MARKUP)).replace("<head>", f"<head>{policy}"), encoding="utf-8"
    )
    with new_tab(browser, 340) as tab:
        tab.page.goto(file.as_uri())
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 340
        assert (tab.errors, tab.requests) == ([], [file.as_uri()])


def test_a_dark_screen_gets_a_dark_page_and_paper_a_light_one(browser):
    with new_tab(browser, color_scheme="dark") as tab:
        tab.page.set_content(render.html(showcase.passing()))
        redness_of_text = r"+getComputedStyle(document.body).color.match(/\d+/)[0]"
        assert tab.page.evaluate(redness_of_text) > 200
        tab.page.emulate_media(media="print")
        assert tab.page.evaluate(redness_of_text) < 50


def test_users_text_stays_text():
    page = Parsed(render.html(showcase.crowded(MARKUP), showcase.evidence(MARKUP)))
    assert not {"script", "img", "link"} & set(page.tags)
    assert not {"style", "src", "href"} & page.attributes
    assert page.tags.count("style") == 1
    assert "<script>alert(1)</script><img src=x>\"'&\\x1b[2J\\u202e" in page.text
    assert "\x1b" not in page.text


@pytest.mark.parametrize("classes", [12, 50, 1000])
@pytest.mark.parametrize(("text", "most_bytes"), [("some name ", 300_000), ("類", 300_000), ('"', 400_000)])
def test_a_crowded_page_stays_small(classes, text, most_bytes):
    """A quotation mark takes five bytes, in a name and again in its tooltip."""
    assert len(render.html(showcase.crowded(text, classes, pad=300)).encode()) < most_bytes


def test_the_check_that_failed_comes_first():
    text = Parsed(render.html(reported(max_error=0.5, max_mec=2))).text
    assert text.index("max_mec fail") < text.index("max_error pass")


def test_a_large_g_is_not_praised_when_the_model_only_guesses():
    text = Parsed(render.html(reported(measured(scored(10_000, 5_000))))).text
    assert "G is no evidence" in text
    assert "not above chance" in text


@pytest.mark.parametrize(
    ("measurement", "options"),
    [
        (measured(scored(2, 0)), {"max_error": 1e-9}),
        (measured(scored(2, 2)), {"min_g": 0}),
        (measured(mec_bits=0, parameters=0), {"min_g": 1e300}),
        (measured(scored(group_size=10)), {"group": "patient", "min_accuracy": 0.5}),
        (measured(classified({"": (5, 0), "unseen": (0, 0)})), {}),
        (measured(regressed(absolute=None, squared=None, non_finite=3)), {"tolerance": 0}),
    ],
    ids=["perfect", "all wrong", "nothing learned", "grouped", "empty class", "not finite"],
)
def test_every_view_copes_with_the_edges(measurement, options):
    report = reported(measurement, **options)
    for view in (render.html, render.markdown, render.junit):
        assert not {"None", "nan", "inf", "None%", "nan%"} & set(Parsed(view(report)).text.split())


def test_min_accuracy_is_drawn_as_a_limit_on_the_error():
    plot = leading_error(reported(min_accuracy=0.75, method="hoeffding")).blocks[0]
    assert (plot.limit.value, plot.limit.label) == (0.25, "limit 25%")
    assert plot.rows[0].interval.high == pytest.approx(0.2 + 0.038702, abs=1e-6)  # sqrt(ln(20) / 2000)


def test_a_narrow_interval_keeps_its_ends_apart():
    hoeffding = leading_error(reported(measured(scored(10**7, 3 * 10**6)))).blocks[0].rows[0]
    assert hoeffding.text == "29.957% to 30.043%"  # sqrt(ln(40) / 2e7) = 0.000429


def test_cells_are_shaded_by_their_share_of_the_row():
    assert dict(plots.ConfusionMatrix(["a", "b"], [[990, 10], [1, 1]], "actual", "").rows()) == {
        "a": [(990, "right s4"), (10, "wrong s0")],
        "b": [(1, "wrong s3"), (1, "right s3")],
    }


def test_the_histogram_counts_each_share_once():
    assert plots.Histogram("", [0, 1, 0.5], scales.shares([1])).bins() == [1, *[0] * 9, 1, *[0] * 8, 1]


def test_the_scatter_plot_puts_the_label_across_and_the_prediction_up():
    report = reported(measured(regressed()), tolerance=1)
    regression = report.regression.model_copy(update={"sample": [(0, 1), (10, 4)]})
    page = render.html(report.model_copy(update={"regression": regression}))
    dots = re.findall(r'<circle class="(right|wrong)" cx="(.*?)%" cy="(.*?)%"', page)
    assert dots == [("right", "0.0", "90.0"), ("wrong", "100.0", "60.0")]  # a page counts from its top
    assert 'points="-10.0,100 10.0,100 110.0,0 90.0,0"' in page


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4))
def test_a_scale_holds_any_numbers_in_order(values):
    scale = scales.linear(values)
    positions = [scale.at(value) for value in sorted(values)]
    assert 0 <= positions[0] <= positions[-1] <= 100
    assert positions == sorted(positions)
    assert 2 <= len(set(scale.ticks.values())) == len(scale.ticks) <= 6


@given(st.floats(1e-12, 1e12))
def test_one_is_in_the_middle_of_gs_scale(g):
    scale = scales.around_one([g])
    assert scale.at(1) == 50
    assert scale.low <= g * (1 + 1e-9)
    assert g <= scale.high * (1 + 1e-9)
